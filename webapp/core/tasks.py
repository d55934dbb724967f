from webapp.celery import app
from webapp.core import leftovers
from webapp.core.models import PendingDeletion
from webapp.core.steps import run_step


@app.task(name=PendingDeletion.task_name)
def remove_leftover(leftover_id: int) -> None:
    run_step(PendingDeletion, leftover_id, leftovers.remove_leftover, leftovers.postpone_removal)
