"""Middleware for the API's responses, and for refusing input that no view can use."""

import json
import logging
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from corsheaders.middleware import CorsMiddleware
from django.core.exceptions import TooManyFieldsSent, ValidationError
from django.core.handlers.wsgi import WSGIRequest
from django.db import DataError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.urls import is_valid_path
from django.utils.cache import get_conditional_response, patch_vary_headers, set_response_etag
from django.utils.deprecation import MiddlewareMixin

from webapp.api.errors import validation_error_response
from webapp.core.errors import error_body
from webapp.core.validation import MAX_ID, UNSTORABLE, UNSTORABLE_MESSAGE, require_storable
from webapp.core.views import error_response, is_api

logger = logging.getLogger(__name__)

READ_METHODS = ("GET", "HEAD")


class PublicCorsMiddleware(CorsMiddleware):
    """Lets other sites' scripts read what a visitor may."""

    def is_enabled(self, request: HttpRequest) -> bool:
        method = request.method
        if method == "OPTIONS":
            method = request.headers.get("Access-Control-Request-Method")
        return is_api(request) and method in READ_METHODS and "Authorization" not in request.headers


class ApiResponseMiddleware(MiddlewareMixin):
    """Adds caching headers and shapes errors, whichever view or middleware responded."""

    def process_response(self, request: HttpRequest, response: Any) -> Any:
        if not is_api(request):
            return response
        is_read = request.method in READ_METHODS and response.status_code == HTTPStatus.OK
        # Even one address can have a public reply and a private one, so no shared cache gets any.
        response.setdefault("Cache-Control", "private, no-cache" if is_read else "no-store")
        patch_vary_headers(response, ["Authorization"])
        if is_read and not response.streaming:
            # Of the body alone, so it tells nothing that the body does not.
            etag = set_response_etag(response).get("ETag")
            response = get_conditional_response(request, etag=etag, response=response)
        if response.status_code >= HTTPStatus.BAD_REQUEST and not response.streaming:
            _normalize_error(response)
        return response


def _normalize_error(response: HttpResponse) -> None:
    is_json = response.get("Content-Type", "").endswith("json")
    given = json.loads(response.content) if is_json and response.content else None
    fields = {"detail": f"{response.reason_phrase}.", **(given if isinstance(given, dict) else {})}
    if "code" not in fields:
        response.content = json.dumps(error_body(response.status_code, **fields))
        response["Content-Length"] = len(response.content)
    response["Content-Type"] = "application/json"


class AnyCharsetRequest(WSGIRequest):
    """Given a charset, Django parses the query at once, where no handler would catch its errors."""

    def _set_content_type_params(self, meta: dict[str, Any]) -> None:
        with suppress(LookupError, UnicodeError, TooManyFieldsSent):
            super()._set_content_type_params(meta)  # type: ignore[misc]


class BadInputMiddleware(MiddlewareMixin):
    """Refuses input that would otherwise end as a server error, on pages too."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.encoding and not _is_text_encoding(request.encoding):
            request.encoding = "utf-8"
            message = "The Content-Type names a charset that cannot be read. Use UTF-8."
            return error_response(request, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
        if not is_api(request):
            return None
        path = request.path_info
        # A client would follow the usual redirect with a GET, and take that for success.
        if (
            request.method not in READ_METHODS
            and not path.endswith("/")
            and is_valid_path(f"{path}/")
        ):
            return error_response(request, HTTPStatus.NOT_FOUND, "End this address with a slash.")
        try:
            require_storable(request.GET)
        except ValidationError as error:
            return JsonResponse(
                validation_error_response(error).data, status=HTTPStatus.BAD_REQUEST
            )
        return None

    def process_view(self, request: HttpRequest, view: Any, _: Any, kwargs: dict[str, Any]) -> None:
        if any(isinstance(part, int) and part > MAX_ID for part in kwargs.values()):
            raise Http404
        if UNSTORABLE.search(request.path_info):
            raise Http404

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Handle a body that broke off, or an input that got as far as the database's driver."""
        if advice := _explain_input_error(error):
            logger.warning("An input to %r was refused: %s", request.path, advice)
            return error_response(request, HTTPStatus.BAD_REQUEST, advice)
        return None


def _is_text_encoding(encoding: str) -> bool:
    """Whether it decodes to text. Python also has codecs such as `hex` and `idna`."""
    try:
        b"\xff".decode(encoding, "replace")
    except (LookupError, UnicodeError):
        return False
    return True


def _explain_input_error(error: Exception) -> str | None:
    """Recognise such errors by their messages, since the drivers give them no classes."""
    match error:
        case UnreadablePostError():
            return "The request's body was cut short. Send it again."
        case DataError() if "cannot contain NUL" in str(error):
            return UNSTORABLE_MESSAGE
        case OverflowError() if "SQLite INTEGER" in str(error):
            return f"A number is too large. No id is over {MAX_ID}."
    return None
