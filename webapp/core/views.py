"""Responses that belong to no app."""

import sys
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import (
    DisallowedHost,
    RequestDataTooBig,
    TooManyFieldsSent,
    TooManyFilesSent,
)
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views import defaults
from django.views.decorators.http import require_safe

from webapp.core.errors import error_body
from webapp.core.files import is_disk_full
from webapp.core.outages import is_outage
from webapp.core.refusals import Absent

OUTAGE_RETRY_SECONDS = 5


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return JsonResponse({"status": "ok"})


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    why = str(exception) if isinstance(exception, Absent) else "There is nothing at this address."
    return error_response(request, HTTPStatus.NOT_FOUND, why)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    match exception:
        case TooManyFilesSent():
            message = f"Send at most {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files at a time."
        case TooManyFieldsSent():
            message = f"Send at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS} fields at a time."
        case RequestDataTooBig():
            message = "The fields beside the file are too large."
        case DisallowedHost():
            message = "The site does not answer to this name. Its operator sets MEDALBOARD_HOSTS."
        case _:
            message = "The server could not make sense of that request."
    return _unsigned_error(request, HTTPStatus.BAD_REQUEST, message)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if is_outage(error) or (isinstance(error, OSError) and is_disk_full(error)):
        message = "The site cannot use its database or its storage just now. Try again shortly."
        response = _unsigned_error(request, HTTPStatus.SERVICE_UNAVAILABLE, message)
        response["Retry-After"] = OUTAGE_RETRY_SECONDS
        return response
    if is_api(request):
        message = "That is our fault, and it is in the server's log."
        return error_response(request, HTTPStatus.INTERNAL_SERVER_ERROR, message)
    return defaults.server_error(request)


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def error_response(request: HttpRequest, status: HTTPStatus, message: str) -> HttpResponse:
    if is_api(request):
        return JsonResponse(error_body(status, message), status=status)
    context = {"heading": status.phrase, "message": message}
    return render(request, "error.html", context, status=status)


def _unsigned_error(request: HttpRequest, status: HTTPStatus, message: str) -> HttpResponse:
    """Its page does not ask who is signed in, since the request or the database is broken."""
    if is_api(request):
        return error_response(request, status, message)
    context = {"heading": status.phrase, "message": message}
    return HttpResponse(render_to_string("error.html", context), status=status)
