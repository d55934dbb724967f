import logging
import re
import time
from collections.abc import Callable
from uuid import uuid4

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.functional import SimpleLazyObject

from webapp.operations import logs, views

logger = logging.getLogger("webapp.requests")

ID_HEADER = "X-Request-ID"
MAX_ID_CHARACTERS = 64
MAX_PATH_CHARACTERS = 300
PROBES = {"/metrics": views.metrics, "/readyz": views.readyz}
ROUTINE_PATHS = {"/healthz", *PROBES}

Handler = Callable[[HttpRequest], HttpResponseBase]


class RequestLogMiddleware:
    """Gives each request an id, for its reply and for all that is logged about it."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request_id, start = _get_request_id(request), time.monotonic()
        before = logs.context.set({"request_id": request_id})
        try:
            response = self.get_response(request)
            response[ID_HEADER] = request_id
            _log_request(request, response.status_code, time.monotonic() - start)
        finally:
            logs.context.reset(before)
        return response


class ProbeMiddleware:
    """Answers probes before the host and HTTPS checks: monitors call each process directly."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return PROBES.get(request.path_info, self.get_response)(request)


def _get_request_id(request: HttpRequest) -> str:
    given = re.sub(r"[^A-Za-z0-9._-]", "", request.headers.get(ID_HEADER, ""))
    return logs.redact_secrets(given)[:MAX_ID_CHARACTERS] or uuid4().hex


def _log_request(request: HttpRequest, status: int, seconds: float) -> None:
    level = logging.DEBUG if request.path_info in ROUTINE_PATHS and status == 200 else logging.INFO
    if not logger.isEnabledFor(level):
        return
    user = getattr(request, "user", None)
    if type(user) is SimpleLazyObject:  # asking who it is would cost queries
        user = getattr(request, "_cached_user", None)
    facts = {
        "method": (request.method or "")[:16],
        "path": logs.redact_secrets(request.path)[:MAX_PATH_CHARACTERS],  # never the query
        "status": status,
        "duration_ms": round(seconds * 1000, 1),
        "user": getattr(user, "pk", None),
    }
    logger.log(level, "%s %s %s", facts["method"], facts["path"], status, extra={"facts": facts})
