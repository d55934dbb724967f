"""The Celery app. A message only says which row to look at; the database holds the state."""

import os
from typing import Any

from celery import Celery, Task, signals
from django.db import close_old_connections
from kombu.transport import TRANSPORT_ALIASES

from webapp.core.health import ShowHealth

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

TRANSPORT_ALIASES["sqla"] = "webapp.core.sqlite_broker:Transport"

WORKER_ARGUMENTS = [
    "--quiet",
    "worker",
    "--pool=threads",  # steps wait on the engine or on a child process
    "--without-gossip",
    "--without-heartbeat",
    "--without-mingle",
]

app = Celery("medalboard")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.steps["consumer"].add(ShowHealth)


@signals.task_prerun.connect
def _check_connection(task: "Task[Any, Any]", **_: Any) -> None:
    """As Django does before each request."""
    if not task.request.is_eager:
        close_old_connections()


def worker_arguments(threads: int, *queues: str) -> list[str]:
    return [*WORKER_ARGUMENTS, f"--queues={','.join(queues)}", f"--concurrency={threads}"]
