import logging
from datetime import timedelta

from celery.schedules import crontab
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore

from webapp.celery import app
from webapp.operations.pruning import prune

logger = logging.getLogger(__name__)


@app.task(name="prune_site")
def prune_site() -> None:
    SessionStore.clear_expired()
    if settings.PRUNE_AFTER_DAYS:
        age = timedelta(days=settings.PRUNE_AFTER_DAYS)
        pruned = prune(older_than=age, submissions=settings.PRUNE_SUBMISSIONS)
        logger.info("Pruned %s files of %s bytes", pruned.files.total(), pruned.bytes.total())


app.conf.beat_schedule["prune_site"] = {"task": "prune_site", "schedule": crontab("43", "3")}
