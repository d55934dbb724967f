from datetime import timedelta
from typing import Any

from celery.beat import Service
from django.conf import settings
from django.utils import timezone

from webapp.celery import HEALTH_SECONDS, app, touch_health_file
from webapp.core.models import Heartbeat
from webapp.core.storage.scratch import clear_abandoned_scratch
from webapp.core.tasks.monitoring import SWEEP, SWEEP_HEARTBEAT_SECONDS
from webapp.core.tasks.threads import repeat_in_background
from webapp.execution.management.commands import sweep

RESTART_SECONDS = 5
CLEARING_SECONDS = 3600


class Command(sweep.Command):
    help = "Run the sweep, and send the periodic tasks when they are due."

    def handle(self, *args: Any, **options: Any) -> None:
        app.loader.import_default_modules()  # each app's tasks.py adds to the schedule
        app.finalize()
        # In a thread, where it can wait for the broker while the sweep goes on.
        repeat_in_background(lambda: Service(app).start(), RESTART_SECONDS)
        repeat_in_background(clear_abandoned_scratch, CLEARING_SECONDS)
        if settings.HEALTH_FILE:
            repeat_in_background(_show_health_while_sweeping, HEALTH_SECONDS)
        super().handle(*args, **options)


def _show_health_while_sweeping() -> None:
    lately = timezone.now() - timedelta(seconds=3 * SWEEP_HEARTBEAT_SECONDS)
    if Heartbeat.objects.filter(service=SWEEP, seen_at__gte=lately).exists():
        touch_health_file()
