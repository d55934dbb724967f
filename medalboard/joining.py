"""A worker's first steps, which depend on whether it has the site's home or one of its own."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from medalboard.site import SETUP_LOCK, update_database
from webapp.operations import probes
from webapp.workers import membership
from webapp.workers.membership import CannotJoin

logger = logging.getLogger("webapp.workers")

RETRY_SECONDS = 3
REMIND_SECONDS = 60

Value = TypeVar("Value")


def join() -> bool:
    """Wait until this host can work. True if it has a home of its own."""
    if connection.vendor == "sqlite" or patiently("the database", _has_sites_home):
        update_database()
        return False
    membership.require_shared_services()
    patiently("the database", _require_membership)
    patiently("Redis", probes.touch_broker)
    patiently("the bucket", probes.touch_storage)
    return True


def confirm_membership() -> None:
    """While a worker runs, the site may be upgraded, or give its name away during an outage."""
    try:
        membership.require_sites_release()
        membership.require_name()
    except (InterfaceError, OperationalError):  # the heartbeat says so
        connection.close()


def patiently(service: str, call: Callable[[], Value]) -> Value:
    said, said_at = "", 0.0
    while True:
        try:
            return call()
        except CannotJoin:
            raise
        except Exception as error:  # noqa: BLE001 - each client library has its own kinds
            connection.close()
            cause = " ".join(str(error).split())
        if cause != said or time.monotonic() - said_at > REMIND_SECONDS:
            said, said_at = cause, time.monotonic()
            logger.warning("Waiting for %s: %s", service, cause)
        time.sleep(RETRY_SECONDS)


def _has_sites_home() -> bool:
    if mark := membership.site_mark():
        return mark.home_key == settings.SITE_KEY
    return bool((settings.HOME / SETUP_LOCK).exists())  # earlier releases left no mark


def _require_membership() -> None:
    membership.require_sites_release()
    if not (mark := membership.site_mark()):
        raise LookupError("the site is not set up yet. `medalboard setup` does that, at the site.")
    membership.require_sites_key(mark)
