"""The errors that apps share, the shape of the API's errors, and recognising an outage."""

import errno
import sys
from typing import Any

import kombu.exceptions
from django.core.exceptions import ValidationError
from django.db import InterfaceError, InternalError, OperationalError
from django.http import Http404

CODES = {
    400: "bad_request",
    401: "not_authenticated",
    403: "permission_denied",
    404: "not_found",
    405: "method_not_allowed",
    406: "not_acceptable",
    409: "conflict",
    411: "length_required",
    412: "precondition_failed",
    413: "too_large",
    415: "unsupported_media_type",
    429: "throttled",
    500: "server_error",
    503: "unavailable",
    507: "insufficient_storage",
}
# From PostgreSQL: connection, sign-in, deadlock, resources, lock, shutdown, disk, read-only.
TRANSIENT_SQL_STATES = ("08", "28", "40", "53", "55P03", "57", "58", "25006")
POSTGRESQL_DISK_FULL = "53100"
SQLITE_FULL_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")  # the second, if its index cannot grow


def error_body(status: int, detail: str, code: str = "", **more: Any) -> dict[str, Any]:
    """Build an API error, which has a `detail` for people and a `code` for programs."""
    return {"detail": detail, "code": code or CODES.get(status, "error"), **more}


class NotFoundWithReason(Http404):
    """A 404 whose message is shown on pages too. Raise it only after checking who asks."""


class TryLater(ValidationError):
    """A refusal that time will lift. The API answers it with 429 and Retry-After."""

    def __init__(self, message: str | dict[str, str], *, retry_after_s: int) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class StorageOutage(Exception):
    """Stored files are out of reach. It is the site's fault, and it is temporary.

    It is not an `OSError`, which zipfile and tarfile would report as a damaged archive. Its message
    may name the endpoint, so it is for operators; `sentence` is for everyone.
    """

    sentence = "Waiting for the site's storage to answer. Nothing is lost meanwhile."


class NoRoomForCopy(StorageOutage):
    sentence = "Waiting for an operator to free disk space. Nothing is lost meanwhile."


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_out_of_space(error: BaseException | None) -> bool:
    """Whether it comes of a full disk: this host's or the database's."""
    while error is not None:
        if (
            isinstance(error, NoRoomForCopy)
            or (isinstance(error, OSError) and is_disk_full(error))
            or getattr(error, "sqlite_errorname", None) in SQLITE_FULL_ERRORS
            or getattr(error, "sqlstate", None) == POSTGRESQL_DISK_FULL
        ):
            return True
        error = error.__cause__
    return False


def is_outage(error: BaseException | None) -> bool:
    """Whether the database, Redis or storage was out of reach, so that the work should wait."""
    while error is not None:
        if (
            isinstance(error, StorageOutage)
            or _is_database_outage(error)
            or _is_broker_outage(error)
        ):
            return True
        error = error.__cause__
    return False


def _is_database_outage(error: BaseException) -> bool:
    if not isinstance(error, OperationalError | InterfaceError | InternalError):
        return False
    if state := getattr(error.__cause__, "sqlstate", None):
        return bool(state.startswith(TRANSIENT_SQL_STATES))
    is_bad_statement = getattr(error.__cause__, "sqlite_errorname", None) == "SQLITE_ERROR"
    return not is_bad_statement and not isinstance(error, InternalError)


def _is_broker_outage(error: BaseException) -> bool:
    if isinstance(error, kombu.exceptions.OperationalError):
        return True
    redis = sys.modules.get("redis")  # it is optional, and cannot raise unless it was imported
    return bool(redis and isinstance(error, redis.ConnectionError | redis.TimeoutError))
