from webapp.celery import app
from webapp.core.steps import run_step
from webapp.entries import archives, grading
from webapp.entries.models import Archive, Run


@app.task(name=Run.task_name)
def grade_run(run_id: int) -> None:
    run_step(Run, run_id, grading.grade_run, grading.fail_grading)


@app.task(name=Archive.task_name)
def unpack_archive(archive_id: int) -> None:
    run_step(Archive, archive_id, archives.unpack_archive, archives.postpone_unpacking)
