from contextlib import nullcontext

from webapp.celery import app
from webapp.core.tasks.monitoring import timed_grading
from webapp.core.tasks.steps import run_step
from webapp.entries.models import Archive, ImageUpload, Run, RunState
from webapp.submissions import archives, grading, image_uploads


@app.task(name=Run.task_name)
def grade_run(run_id: int) -> None:
    run_step(Run, run_id, _grade_and_time, grading.fail_grading)


def _grade_and_time(run: Run) -> float | None:
    is_final_file = run.state == RunState.GRADING and run.submission
    with timed_grading() if is_final_file else nullcontext():
        return grading.grade_run(run)


@app.task(name=Archive.task_name)
def unpack_archive(archive_id: int) -> None:
    run_step(Archive, archive_id, archives.unpack_archive, archives.postpone_unpacking)


@app.task(name=ImageUpload.task_name)
def expire_upload(upload_id: int) -> None:
    run_step(ImageUpload, upload_id, image_uploads.expire_upload, image_uploads.postpone_expiry)
