"""Limits on request bodies, checked before a byte of them is read, and where uploads are kept."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypeVar
from uuid import uuid4

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils.deprecation import MiddlewareMixin

from graders.units import MIB
from webapp.core.leftovers import remove_stored
from webapp.core.views import error_response, is_api

MAX_PLAIN_BODY_BYTES = MIB
View = TypeVar("View")


def accepts_upload(max_bytes: int, *, operators_only: bool = False) -> Callable[[View], View]:
    """Lets a view, or a view class, receive a file of this size from a signed-in user."""

    def mark(view: View) -> View:
        view.max_upload_bytes = max_bytes  # type: ignore[attr-defined]
        view.operators_upload = operators_only  # type: ignore[attr-defined]
        return view

    return mark


class BodyLimitMiddleware(MiddlewareMixin):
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
            message = _too_large(upload_bytes or MAX_PLAIN_BODY_BYTES)
            return error_response(request, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        return None


def declared_length(request: HttpRequest) -> int:
    length = str(request.META.get("CONTENT_LENGTH"))
    return int(length) if length.isdecimal() else 0


def check_size(file: File[Any], max_bytes: int, *, field: str) -> None:
    if file.size > max_bytes:
        raise ValidationError({field: _too_large(max_bytes)})


def sha256_of(file: File[Any]) -> str:
    digest = hashlib.sha256()
    for block in file.chunks(MIB):
        digest.update(block)
    return digest.hexdigest()


@contextmanager
def stored(file: File[Any], folder: str) -> Iterator[str]:
    """Store a file under a name of ours, and take it out again if the block fails.

    Enter this before the transaction that records the name: copying can take minutes.
    """
    name = f"{folder}/{uuid4().hex}"
    try:
        name = default_storage.save(name, file)
    except OSError:  # on a full disk, each try would leave a part that takes the last room
        remove_stored(name)
        raise
    try:
        yield name
    except (InterfaceError, OperationalError):
        raise  # the database may have committed the name before it went. Pruning finds a stray.
    except BaseException:
        remove_stored(name)
        raise


def _too_large(max_bytes: int) -> str:
    return f"That is too large. The limit here is {filesizeformat(max_bytes)}."
