"""The Celery app. A message only says which row to look at; the database holds the state."""

import os
import sys
from pathlib import Path
from typing import Any

from celery import Celery, Task, signals
from celery.bootsteps import StartStopStep
from django.conf import settings
from django.db import close_old_connections
from kombu.transport import TRANSPORT_ALIASES

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

TRANSPORT_ALIASES["sqla"] = "webapp.core.tasks.sqlite_broker:Transport"

WORKER_ARGUMENTS = [
    "--quiet",
    "worker",
    "--pool=threads",  # steps wait on the engine or on a child process
    "--without-gossip",
    "--without-heartbeat",
    "--without-mingle",
]


HEALTH_SECONDS = 5


def touch_health_file() -> None:
    """Show a health check that this service works, since it has no port to ask."""
    Path(settings.HEALTH_FILE).touch()


class HealthFileStep(StartStopStep):
    """Keeps touching the health file for as long as Celery is connected to the broker."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, parent: Any) -> None:
        if settings.HEALTH_FILE:
            self._timer = parent.timer.call_repeatedly(HEALTH_SECONDS, touch_health_file)

    def stop(self, parent: Any) -> None:
        if self._timer:
            self._timer.cancel()


# Celery puts the working folder first on the path, where it could shadow the graders themselves.
_search_path = sys.path.copy()
app = Celery("medalboard")
sys.path[:] = _search_path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.steps["consumer"].add(HealthFileStep)


@signals.task_prerun.connect
def _check_connection(task: "Task[Any, Any]", **_: Any) -> None:
    """Close a broken or expired connection, as Django does before each request."""
    if not task.request.is_eager:
        close_old_connections()


def worker_arguments(threads: int, *queues: str) -> list[str]:
    return [*WORKER_ARGUMENTS, f"--queues={','.join(queues)}", f"--concurrency={threads}"]
