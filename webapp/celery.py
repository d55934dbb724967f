"""The Celery app. A message only says which row to look at; the database holds the state."""

import os

from celery import Celery
from kombu.transport import sqlalchemy

from webapp.core.health import ShowHealth

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

# As a transport option this would be passed on to SQLAlchemy, which refuses it.
sqlalchemy.Transport.polling_interval = 0.2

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


def worker_arguments(threads: int, *queues: str) -> list[str]:
    return [*WORKER_ARGUMENTS, f"--queues={','.join(queues)}", f"--concurrency={threads}"]
