from webapp.celery import app
from webapp.core.steps import run_step
from webapp.review.plagiarism import fetching
from webapp.review.plagiarism.models import Fetch


@app.task(name=Fetch.task_name)
def fetch_notebooks(fetch_id: int) -> None:
    run_step(Fetch, fetch_id, fetching.do_fetch, fetching.fail_fetch)
