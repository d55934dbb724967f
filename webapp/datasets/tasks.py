from webapp.celery import app
from webapp.core.tasks.steps import run_step
from webapp.datasets import mirror
from webapp.datasets.models import Dataset


@app.task(name=Dataset.task_name)
def publish_dataset(dataset_id: int) -> None:
    run_step(Dataset, dataset_id, mirror.publish_dataset, mirror.postpone_publishing)
