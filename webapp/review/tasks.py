from webapp.celery import app
from webapp.core.tasks.steps import run_step
from webapp.review import inspector
from webapp.review.models import Inspection


@app.task(name=Inspection.task_name)
def inspect_run(run_id: int) -> None:
    run_step(Inspection, run_id, inspector.run_pending_checks, inspector.fail_pending_checks)
