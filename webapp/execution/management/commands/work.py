from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from webapp.celery import app, worker_arguments
from webapp.core.tasks.threads import repeat_in_background
from webapp.execution.jobs import maintain_data_cache
from webapp.execution.worker import HEARTBEAT_SECONDS, clean_up, send_heartbeat, watch_exits
from webapp.workers.models import celery_queue

TIDY_SECONDS = 60


class Command(BaseCommand):
    help = "Run agents on this host, and keep the site told about it."

    def handle(self, *args: Any, **options: Any) -> None:
        # In the process that takes the steps, so that the heartbeats stop when those do.
        repeat_in_background(send_heartbeat, HEARTBEAT_SECONDS)
        repeat_in_background(clean_up, TIDY_SECONDS)
        repeat_in_background(maintain_data_cache, TIDY_SECONDS)
        repeat_in_background(watch_exits, HEARTBEAT_SECONDS)
        # A site can have many workers, so they hold no database connection between steps.
        app.conf["CELERY_DB_REUSE_MAX"] = None
        queues = (celery_queue(settings.WORKER_NAME), settings.IMAGE_QUEUE)
        app.worker_main(worker_arguments(settings.WORKER_THREADS, *queues))
