from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from webapp.celery import app, worker_arguments
from webapp.core.chores import repeat_in_background
from webapp.execution.data_cache import tend_data
from webapp.execution.hosting import HEARTBEAT_SECONDS, notice_endings, send_heartbeat, tidy_up
from webapp.workers.models.worker import queue_of

TIDY_SECONDS = 60


class Command(BaseCommand):
    help = "Run agents on this host, and keep the site told about it."

    def handle(self, *args: Any, **options: Any) -> None:
        # In the process that takes the steps, so that the heartbeats stop when those do.
        repeat_in_background(send_heartbeat, HEARTBEAT_SECONDS)
        repeat_in_background(tidy_up, TIDY_SECONDS)
        repeat_in_background(tend_data, TIDY_SECONDS)
        repeat_in_background(notice_endings, HEARTBEAT_SECONDS)
        # A site can have many workers, so they hold no database connection between steps.
        app.conf["CELERY_DB_REUSE_MAX"] = None
        queues = (queue_of(settings.WORKER_NAME), settings.IMAGE_QUEUE)
        app.worker_main(worker_arguments(settings.WORKER_THREADS, *queues))
