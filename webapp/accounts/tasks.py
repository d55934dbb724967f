from webapp.accounts import delivery
from webapp.accounts.models import OutgoingEmail
from webapp.celery import app
from webapp.core.steps import run_step


@app.task(name=OutgoingEmail.task_name)
def send_letter(letter_id: int) -> None:
    run_step(OutgoingEmail, letter_id, delivery.send_letter, delivery.postpone_letter)
