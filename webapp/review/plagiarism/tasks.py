from webapp.celery import app
from webapp.core.tasks.steps import run_step
from webapp.review.plagiarism import references
from webapp.review.plagiarism.models import Fetch


@app.task(name=Fetch.task_name)
def fetch_notebooks(fetch_id: int) -> None:
    run_step(Fetch, fetch_id, references.run_fetch, references.fail_fetch)
