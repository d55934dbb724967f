import threading
import time
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from webapp.celery import WORKER_ARGUMENTS, app
from webapp.core.chores import survive
from webapp.workers.hosting import HEARTBEAT_SECONDS, send_heartbeat, tidy_up
from webapp.workers.models.worker import queue_of

TIDY_SECONDS = 60
THREADS = 16  # steps wait on the engine, and loading an image takes minutes


class Command(BaseCommand):
    help = "Run agents on this host, and keep the site told about it."

    def handle(self, *args: Any, **options: Any) -> None:
        # In the process that takes the steps, so that the heartbeats stop when those do.
        for chore, seconds in ((send_heartbeat, HEARTBEAT_SECONDS), (tidy_up, TIDY_SECONDS)):
            threading.Thread(target=_repeat, args=(chore, seconds), daemon=True).start()
        queues = f"{queue_of(settings.WORKER_NAME)},{settings.IMAGE_QUEUE}"
        own = [f"--queues={queues}", f"--concurrency={THREADS}"]
        app.worker_main([*WORKER_ARGUMENTS, *own])


def _repeat(chore: Callable[[], object], seconds: float) -> None:
    while True:
        survive(chore)
        time.sleep(seconds)
