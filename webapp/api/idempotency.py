"""Making it safe to send a request again: with an Idempotency-Key header, or from a form.

A key is not reserved beforehand. Its receipt is inserted in the transaction that makes the run, so
a request that is refused or killed leaves nothing to wait for, one that commits can always be
replayed, and of two at once the unique index lets one commit.
"""

import hashlib
import json
import re
from collections.abc import Callable
from functools import partial, wraps
from http import HTTPStatus
from typing import Any, TypeVar, cast

from django.contrib import messages
from django.core.exceptions import ValidationError as DjangoValidationError
from django.core.files.uploadhandler import FileUploadHandler
from django.db import IntegrityError, transaction
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac
from django.utils.datastructures import MultiValueDict
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from webapp.accounts.models import User
from webapp.accounts.services import current_user
from webapp.api.models import MAX_KEY_CHARACTERS, Receipt
from webapp.core.receipts import receipts_written_by
from webapp.core.validation import MAX_PLAIN_BODY_BYTES, declared_length
from webapp.core.views import is_api

HEADER, REPLAYED = "Idempotency-Key", "Idempotent-Replayed"
KEY_PATTERN = f"^[!-~]{{1,{MAX_KEY_CHARACTERS}}}$"
CSRF_FIELD = "csrfmiddlewaretoken"
FINGERPRINT_SALT = "webapp.api.fingerprints"  # stored receipts depend on it

Post = TypeVar("Post", bound=Callable[..., Response])
VisibleRows = Callable[[User], QuerySet[Any]]


class KeyInUse(APIException):
    status_code = HTTPStatus.CONFLICT
    default_code = "idempotency_key_in_use"
    default_detail = f"Another request with this {HEADER} came first. Repeat this for its reply."
    wait = 1  # DRF makes it the Retry-After


class KeyReused(APIException):
    status_code = HTTPStatus.UNPROCESSABLE_ENTITY
    default_code = "idempotency_key_reused"
    default_detail = f"This {HEADER} was used for another request. Give each request its own."


class RequestFingerprinter(FileUploadHandler):
    """Tells whether two requests ask the same, whatever their multipart boundaries and spacing.

    Make it before the body is read. It hashes files as they arrive, to spare a second pass.
    """

    def __init__(self, request: Request | HttpRequest) -> None:
        super().__init__()
        self.source = request
        self.files: list[tuple[str, str, Any]] = []
        request.upload_handlers.insert(0, self)

    def new_file(self, field_name: str, file_name: str, *args: Any, **kwargs: Any) -> None:
        self.files.append((field_name, file_name, hashlib.sha256()))

    def receive_data_chunk(self, raw_data: bytes, start: int) -> bytes:
        self.files[-1][2].update(raw_data)
        return raw_data

    def file_complete(self, file_size: int) -> None:
        """The next handler keeps the file."""

    def fingerprint(self, *, without: str | None = None) -> str:
        """Hash the request with a secret key, since a body can hold an agent's secrets."""
        fields: Any = self.source.data if isinstance(self.source, Request) else self.source.POST
        if isinstance(fields, MultiValueDict):
            fields = {name: values for name, values in self.source.POST.lists() if name != without}
        in_order = sorted(self.files, key=lambda file: file[0])
        files = [(field, name, digest.hexdigest()) for field, name, digest in in_order]
        whole = json.dumps([self.source.path_info, fields, files], sort_keys=True)
        return salted_hmac(FINGERPRINT_SALT, whole, algorithm="sha256").hexdigest()


def idempotent(
    *, among: VisibleRows | None = None, reply: type[Serializer[Any]] | None = None
) -> Callable[[Post], Post]:
    """Let a view's `post` take a key. A replay needs the reply's `id` to be `among` the user's.

    The view then runs in one transaction. One that stores a file must not: it names the serializer
    of its `reply`, and its service calls `issue_receipt`.
    """

    def decorate(post: Post) -> Post:
        @wraps(post)
        def with_key(view: APIView, request: Request, *args: Any, **kwargs: Any) -> Response:
            def make() -> Response:
                return post(view, request, *args, **kwargs)

            if HEADER not in request.headers:
                return make()
            keyed = KeyedRequest(request)
            return keyed.replay(among) or keyed.make_once(make, reply)

        with_key.takes_key = True  # type: ignore[attr-defined]  # for the schema
        return cast(Post, with_key)

    return decorate


class KeyedRequest:
    def __init__(self, request: Request) -> None:
        self.request, self.user, self.key = request, current_user(request), request.headers[HEADER]
        if not re.fullmatch(KEY_PATTERN, self.key):
            advice = f"Give 1 to {MAX_KEY_CHARACTERS} ASCII characters, and no spaces."
            raise ValidationError({HEADER: advice})
        self.receipts = Receipt.objects.filter(user=self.user, key=self.key)
        self.body = RequestFingerprinter(request)

    def replay(self, among: VisibleRows | None) -> Response | None:
        """Repeat the first reply, if any. It predates any grading, so it reveals no score."""
        receipt = self.receipts.current().first()
        if receipt is None:
            return None
        # No quota has been asked here, so a body that is plainly another is left unread.
        is_larger = declared_length(self.request) > receipt.request_bytes + MAX_PLAIN_BODY_BYTES
        if is_larger or self.body.fingerprint() != receipt.fingerprint:
            raise KeyReused
        reply = json.loads(receipt.reply)
        if among and not among(self.user).filter(pk=reply["id"]).exists():
            raise Http404("What this request made is gone, or is no longer open to you.")
        return Response(reply, HTTPStatus.CREATED, headers={REPLAYED: "true"})

    def make_once(
        self, make: Callable[[], Response], reply: type[Serializer[Any]] | None
    ) -> Response:
        try:
            if reply:
                context = {"request": self.request}
                with receipts_written_by(
                    lambda row: self._write_receipt(reply(row, context=context).data)
                ):
                    make()
            else:
                self.body.fingerprint()  # a slow sender must not hold the transaction open
                with transaction.atomic():
                    self._write_receipt(make().data)
        except (APIException, DjangoValidationError, IntegrityError):
            # Besides the key, a twin may have taken the last of a quota, or the image upload.
            if self.receipts.current().exists():
                raise KeyInUse from None
            raise
        return Response(json.loads(self.receipt.reply), HTTPStatus.CREATED)

    def _write_receipt(self, reply: Any) -> None:
        self.receipts.expired().delete()
        self.receipt = Receipt.objects.create(
            user=self.user,
            key=self.key,
            fingerprint=self.body.fingerprint(),
            request_bytes=declared_length(self.request),
            reply=JSONRenderer().render(reply).decode(),
        )


class FormAlreadySent(Exception):
    def __init__(self, address: str) -> None:
        self.address = address


class ResentFormsMiddleware:
    """Keeps a form that is sent again, by Back, a reload or a double click, from acting twice.

    The same values from the same visit to a page count as the same request. site.js names the
    visit; without it, the CSRF token does, which differs each time a form is drawn.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or is_api(request):
            return self.get_response(request)
        with receipts_written_by(
            partial(_write_form_receipt, request, RequestFingerprinter(request))
        ):
            return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, FormAlreadySent):
            return None
        messages.info(request, "That form had been sent already, so nothing new was made.")
        return redirect(error.address)


def _write_form_receipt(request: HttpRequest, body: RequestFingerprinter, made: Model) -> None:
    if CSRF_FIELD not in request.POST:
        return
    key = body.fingerprint(without=CSRF_FIELD if "visit" in request.POST else None)
    address = made.get_absolute_url() if hasattr(made, "get_absolute_url") else request.path
    try:
        with transaction.atomic():
            Receipt.objects.create(
                user=current_user(request), key=key, fingerprint=key, request_bytes=0, reply=address
            )
    except IntegrityError:
        raise FormAlreadySent(
            Receipt.objects.get(user=current_user(request), key=key).reply
        ) from None
