from webapp.celery import app
from webapp.core import leftovers
from webapp.core.models import Leftover
from webapp.core.steps import run_step


@app.task(name=Leftover.task_name)
def remove_leftover(leftover_id: int) -> None:
    run_step(Leftover, leftover_id, leftovers.remove_leftover, leftovers.postpone_removal)
