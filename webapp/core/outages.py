"""Telling a service that is down, which passes, from a fault in the work itself."""

import sys

import kombu.exceptions
from django.db import InterfaceError, InternalError, OperationalError

from webapp.core.files import is_storage_outage

# From PostgreSQL: connection, sign-in, deadlock, resources, lock, shutdown, disk, read-only.
PASSING_SQL_STATES = ("08", "28", "40", "53", "55P03", "57", "58", "25006")


def is_outage(error: BaseException | None) -> bool:
    """Whether the database, Redis or storage was out of reach, so that waiting is the cure."""
    while error is not None:
        if _is_database_outage(error) or _is_broker_outage(error) or is_storage_outage(error):
            return True
        error = error.__cause__
    return False


def _is_database_outage(error: BaseException) -> bool:
    if not isinstance(error, OperationalError | InterfaceError | InternalError):
        return False
    if state := getattr(error.__cause__, "sqlstate", None):
        return bool(state.startswith(PASSING_SQL_STATES))
    is_bad_statement = getattr(error.__cause__, "sqlite_errorname", None) == "SQLITE_ERROR"
    return not is_bad_statement and not isinstance(error, InternalError)


def _is_broker_outage(error: BaseException) -> bool:
    if isinstance(error, kombu.exceptions.OperationalError):
        return True
    redis = sys.modules.get("redis")  # it is optional, and cannot raise unless it was imported
    return bool(redis and isinstance(error, redis.ConnectionError | redis.TimeoutError))
