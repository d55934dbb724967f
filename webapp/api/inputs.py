"""Refusing what no view can use, on pages too, so that it does not end as a server error."""

import logging
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from django.core.exceptions import TooManyFieldsSent, ValidationError
from django.core.handlers.wsgi import WSGIRequest
from django.db import DataError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.urls import is_valid_path
from django.utils.deprecation import MiddlewareMixin

from webapp.api.errors import refusal_of_input
from webapp.api.middleware import READS
from webapp.core.ids import MAX_ID
from webapp.core.text import ADVICE, UNSTORABLE, require_storable
from webapp.core.views import error_response, is_api

logger = logging.getLogger(__name__)


class AnyCharsetRequest(WSGIRequest):
    """Given a charset, Django parses the query at once, where no handler would catch its errors."""

    def _set_content_type_params(self, meta: dict[str, Any]) -> None:
        with suppress(LookupError, UnicodeError, TooManyFieldsSent):
            super()._set_content_type_params(meta)  # type: ignore[misc]


class InputsMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.encoding and not _is_for_text(request.encoding):
            request.encoding = "utf-8"
            message = "The Content-Type names a charset that cannot be read. Use UTF-8."
            return error_response(request, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
        if not is_api(request):
            return None
        path = request.path_info
        # A client would follow the usual redirect with a GET, and take that for success.
        if request.method not in READS and not path.endswith("/") and is_valid_path(f"{path}/"):
            return error_response(request, HTTPStatus.NOT_FOUND, "End this address with a slash.")
        try:
            require_storable(request.GET)
        except ValidationError as error:
            return JsonResponse(refusal_of_input(error).data, status=HTTPStatus.BAD_REQUEST)
        return None

    def process_view(self, request: HttpRequest, view: Any, _: Any, named: dict[str, Any]) -> None:
        if any(isinstance(part, int) and part > MAX_ID for part in named.values()):
            raise Http404
        if UNSTORABLE.search(request.path_info):
            raise Http404

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """For a body that broke off, or an input that got as far as the database's driver."""
        if advice := _advice_on(error):
            logger.warning("An input to %r was refused: %s", request.path, advice)
            return error_response(request, HTTPStatus.BAD_REQUEST, advice)
        return None


def _is_for_text(encoding: str) -> bool:
    """Python also has codecs such as `hex` and `idna`."""
    try:
        b"\xff".decode(encoding, "replace")
    except (LookupError, UnicodeError):
        return False
    return True


def _advice_on(error: Exception) -> str | None:
    """The drivers give theirs no classes of their own."""
    match error:
        case UnreadablePostError():
            return "The request's body was cut short. Send it again."
        case DataError() if "cannot contain NUL" in str(error):
            return ADVICE
        case OverflowError() if "SQLite INTEGER" in str(error):
            return f"A number is too large. No id is over {MAX_ID}."
    return None
