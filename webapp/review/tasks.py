from webapp.celery import app
from webapp.core.steps import run_step
from webapp.review import checking
from webapp.review.models import Inspection


@app.task(name=Inspection.task_name)
def inspect_run(run_id: int) -> None:
    run_step(Inspection, run_id, checking.inspect, checking.give_up_inspection)
