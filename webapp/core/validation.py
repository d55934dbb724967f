"""Checks on what a request holds: its ids, text that a database cannot store, and its size."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.files import File
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils.datastructures import MultiValueDict
from django.utils.deprecation import MiddlewareMixin

from graders.units import MIB
from webapp.core.views import error_response, is_api

MAX_ID = 2**63 - 1  # the largest that a database can hold, or be asked for
MAX_DEPTH = 32
MAX_PLAIN_BODY_BYTES = MIB
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
UNSTORABLE_MESSAGE = "Null characters and lone surrogates are not allowed."

View = TypeVar("View")


def is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < len(str(MAX_ID))


def require_storable(fields: Mapping[str, Any]) -> None:
    """Refuse the fields if any name or value inside them cannot be stored."""
    for name, value in fields.lists() if isinstance(fields, MultiValueDict) else fields.items():
        if UNSTORABLE.search(name):
            raise ValidationError(UNSTORABLE_MESSAGE)
        if problem := _find_problem(value, depth=1):
            raise ValidationError({name: problem})


def _find_problem(value: Any, *, depth: int) -> str | None:
    if isinstance(value, str):
        return UNSTORABLE_MESSAGE if UNSTORABLE.search(value) else None
    if not isinstance(value, dict | list):
        return None
    if depth > MAX_DEPTH:
        return f"This is nested more than {MAX_DEPTH} deep."
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (_find_problem(part, depth=depth + 1) for part in parts)), None)


def accepts_upload(max_bytes: int, *, operators_only: bool = False) -> Callable[[View], View]:
    """Let a view, or a view class, receive a file of this size from a signed-in user."""

    def mark(view: View) -> View:
        view.max_upload_bytes = max_bytes  # type: ignore[attr-defined]
        view.operators_upload = operators_only  # type: ignore[attr-defined]
        return view

    return mark


class BodyLimitMiddleware(MiddlewareMixin):
    """Refuses a body that is too large for its view, before a byte of it is read."""

    def process_view(self, request: HttpRequest, view: Any, *_: object) -> HttpResponse | None:
        if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
            # Django would read such a body as empty.
            message = "Send a Content-Length: chunked requests are not supported."
            return error_response(request, HTTPStatus.LENGTH_REQUIRED, message)
        upload_bytes = getattr(getattr(view, "view_class", view), "max_upload_bytes", 0)
        if upload_bytes and not is_api(request) and not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        if getattr(view, "operators_upload", False) and not request.user.is_staff:
            raise PermissionDenied
        if declared_length(request) > upload_bytes + MAX_PLAIN_BODY_BYTES:
            message = _too_large_message(upload_bytes or MAX_PLAIN_BODY_BYTES)
            return error_response(request, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        return None


def declared_length(request: HttpRequest) -> int:
    length = str(request.META.get("CONTENT_LENGTH"))
    return int(length) if length.isdecimal() else 0


def check_size(file: File[Any], max_bytes: int, *, field: str) -> None:
    if file.size > max_bytes:
        raise ValidationError({field: _too_large_message(max_bytes)})


def _too_large_message(max_bytes: int) -> str:
    return f"That is too large. The limit here is {filesizeformat(max_bytes)}."
