from webapp.celery import app
from webapp.core.steps import run_step
from webapp.entries import archives, grading, image_uploads
from webapp.entries.models import Archive, ImageUpload, Run


@app.task(name=Run.task_name)
def grade_run(run_id: int) -> None:
    run_step(Run, run_id, grading.grade_run, grading.fail_grading)


@app.task(name=Archive.task_name)
def unpack_archive(archive_id: int) -> None:
    run_step(Archive, archive_id, archives.unpack_archive, archives.postpone_unpacking)


@app.task(name=ImageUpload.task_name)
def expire_upload(upload_id: int) -> None:
    run_step(ImageUpload, upload_id, image_uploads.expire_upload, image_uploads.postpone_expiry)
