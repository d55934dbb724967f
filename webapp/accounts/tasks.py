from webapp.accounts import mail
from webapp.accounts.models import OutgoingEmail
from webapp.celery import app
from webapp.core.tasks.steps import run_step


@app.task(name=OutgoingEmail.task_name)
def send_letter(email_id: int) -> None:
    run_step(OutgoingEmail, email_id, mail.deliver_email, mail.postpone_email)
