from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from webapp.celery import WORKER_ARGUMENTS, app
from webapp.core.chores import repeat_in_background
from webapp.workers.hosting import HEARTBEAT_SECONDS, notice_endings, send_heartbeat, tidy_up
from webapp.workers.models.worker import queue_of

TIDY_SECONDS = 60
THREADS = 16  # steps wait on the engine, and loading an image takes minutes


class Command(BaseCommand):
    help = "Run agents on this host, and keep the site told about it."

    def handle(self, *args: Any, **options: Any) -> None:
        # In the process that takes the steps, so that the heartbeats stop when those do.
        repeat_in_background(send_heartbeat, HEARTBEAT_SECONDS)
        repeat_in_background(tidy_up, TIDY_SECONDS)
        repeat_in_background(notice_endings, HEARTBEAT_SECONDS)
        queues = f"{queue_of(settings.WORKER_NAME)},{settings.IMAGE_QUEUE}"
        own = [f"--queues={queues}", f"--concurrency={THREADS}"]
        app.worker_main([*WORKER_ARGUMENTS, *own])
