from webapp.celery import app
from webapp.core.steps import run_step
from webapp.entries import grading
from webapp.entries.models import Run


@app.task(name=Run.task_name)
def grade_run(run_id: int) -> None:
    run_step(Run, run_id, grading.grade_run, grading.fail_grading)
