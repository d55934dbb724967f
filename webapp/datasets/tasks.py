from webapp.celery import app
from webapp.core.steps import run_step
from webapp.datasets import publishing
from webapp.datasets.models import Dataset


@app.task(name=Dataset.task_name)
def publish_dataset(dataset_id: int) -> None:
    run_step(Dataset, dataset_id, publishing.publish_dataset, publishing.postpone_publishing)
