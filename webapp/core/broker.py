"""Sending messages, and the upkeep that the SQLite broker does not do for itself."""

import fcntl
import logging
import sqlite3
import time
from contextlib import closing
from typing import Any

from django.conf import settings
from kombu.exceptions import OperationalError

from webapp.celery import app

logger = logging.getLogger(__name__)

REST_SECONDS = 5
_resting_until = 0.0


def send(task_name: str, *arguments: object, **route: Any) -> bool:
    """False when the broker is down.

    After a failure this process tries no more for a moment, so that a request or a sweep with
    a thousand messages waits for one timeout, not for a thousand.
    """
    global _resting_until
    if time.monotonic() < _resting_until:
        return False
    try:
        app.send_task(task_name, list(arguments), **route)
    except OperationalError as error:
        _resting_until = time.monotonic() + REST_SECONDS
        logger.warning("The broker does not answer, so work waits for the sweep: %s", error)
        return False
    return True


def prepare_broker(*queues: str) -> None:
    """Create its tables and queues, which processes that start together would race to do."""
    if settings.REDIS_URL:
        return
    with settings.BROKER_FILE.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database:
            database.execute("PRAGMA journal_mode=WAL")
        with app.connection_for_write() as connection:
            for name in (*settings.SHARED_QUEUES, *queues):
                queue = app.amqp.queues[name](connection.default_channel)
                queue.declare()


def prune_broker() -> None:
    """Delete the messages that were delivered."""
    if settings.REDIS_URL:
        return
    with closing(sqlite3.connect(settings.BROKER_FILE, timeout=30)) as database, database:
        database.execute("DELETE FROM kombu_message WHERE NOT visible")
