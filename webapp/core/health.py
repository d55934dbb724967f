"""How a service without a port shows a health check that it works: it keeps touching a file."""

from pathlib import Path
from typing import Any

from celery.bootsteps import StartStopStep
from django.conf import settings

HEALTH_SECONDS = 5


def show_health() -> None:
    Path(settings.HEALTH_FILE).touch()


class ShowHealth(StartStopStep):
    """Celery starts it once it is connected to the broker, and stops it when that is lost."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _repeating: Any = None

    def start(self, parent: Any) -> None:
        if settings.HEALTH_FILE:
            self._repeating = parent.timer.call_repeatedly(HEALTH_SECONDS, show_health)

    def stop(self, parent: Any) -> None:
        if self._repeating:
            self._repeating.cancel()
