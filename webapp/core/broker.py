"""Upkeep of the SQLite broker, which does neither of these things for itself."""

import sqlite3
from contextlib import closing

from django.conf import settings

from webapp.celery import app


def prepare_broker() -> None:
    """Create its tables and queue, which processes that start together would race to do."""
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database:
        database.execute("PRAGMA journal_mode=WAL")
    with app.connection_for_write() as connection:
        app.amqp.queues[app.conf.task_default_queue](connection.default_channel).declare()


def prune_broker() -> None:
    """Delete the messages that were delivered."""
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database, database:
        database.execute("DELETE FROM kombu_message WHERE NOT visible")
