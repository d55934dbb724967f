"""Upkeep of the SQLite broker, which does neither of these things for itself."""

import fcntl
import sqlite3
from contextlib import closing

from django.conf import settings

from webapp.celery import app


def prepare_broker(*queues: str) -> None:
    """Create its tables and queues, which processes that start together would race to do."""
    with settings.BROKER_FILE.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database:
            database.execute("PRAGMA journal_mode=WAL")
        with app.connection_for_write() as connection:
            shared = (app.conf.task_default_queue, settings.IMAGE_QUEUE, settings.REVIEW_QUEUE)
            for name in (*shared, *queues):
                queue = app.amqp.queues[name](connection.default_channel)
                queue.declare()


def prune_broker() -> None:
    """Delete the messages that were delivered."""
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database, database:
        database.execute("DELETE FROM kombu_message WHERE NOT visible")
