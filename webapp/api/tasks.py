from celery.schedules import crontab

from webapp.api.models import Receipt
from webapp.celery import app


@app.task(name="drop_expired_receipts")
def drop_expired_receipts() -> None:
    Receipt.objects.expired().delete()


app.conf.beat_schedule["drop_expired_receipts"] = {
    "task": "drop_expired_receipts",
    "schedule": crontab(minute="17"),
}
