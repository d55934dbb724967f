"""The Idempotency-Key header, with which a request that makes runs is safe to send again.

A key is not reserved beforehand. Its receipt is inserted in the transaction that makes the run, so
a request that is refused or killed leaves nothing to wait for, one that commits can always be
replayed, and of two at once the unique index lets one commit.
"""

import json
import re
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any, TypeVar, cast

from django.core.exceptions import ValidationError as DjangoValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.http import Http404
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from webapp.accounts.models import User
from webapp.accounts.services import signed_in
from webapp.api.fingerprints import Fingerprinter
from webapp.api.models import MAX_KEY_CHARACTERS, Receipt
from webapp.core.receipts import receipts_written_by
from webapp.core.uploads import MAX_PLAIN_BODY_BYTES, declared_length

HEADER, REPLAYED = "Idempotency-Key", "Idempotent-Replayed"
KEY_PATTERN = f"^[!-~]{{1,{MAX_KEY_CHARACTERS}}}$"

Post = TypeVar("Post", bound=Callable[..., Response])
Visible = Callable[[User], QuerySet[Any]]


class KeyInUse(APIException):
    status_code = HTTPStatus.CONFLICT
    default_code = "idempotency_key_in_use"
    default_detail = f"Another request with this {HEADER} came first. Repeat this for its reply."
    wait = 1  # DRF makes it the Retry-After


class KeyReused(APIException):
    status_code = HTTPStatus.UNPROCESSABLE_ENTITY
    default_code = "idempotency_key_reused"
    default_detail = f"This {HEADER} was used for another request. Give each request its own."


def idempotent(
    *, among: Visible | None = None, reply: type[Serializer[Any]] | None = None
) -> Callable[[Post], Post]:
    """Lets a view's `post` take a key. A replay needs the reply's `id` to be `among` the user's.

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
        self.request, self.user, self.key = request, signed_in(request), request.headers[HEADER]
        if not re.fullmatch(KEY_PATTERN, self.key):
            advice = f"Give 1 to {MAX_KEY_CHARACTERS} ASCII characters, and no spaces."
            raise ValidationError({HEADER: advice})
        self.receipts = Receipt.objects.filter(user=self.user, key=self.key)
        self.body = Fingerprinter(request)

    def replay(self, among: Visible | None) -> Response | None:
        """The first reply dates from before any grading, so it has no score to give away."""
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
                with receipts_written_by(lambda row: self._write(reply(row, context=context).data)):
                    make()
            else:
                self.body.fingerprint()  # a slow sender must not hold the transaction open
                with transaction.atomic():
                    self._write(make().data)
        except (APIException, DjangoValidationError, IntegrityError):
            # Besides the key, a twin may have taken the last of a quota, or the image upload.
            if self.receipts.current().exists():
                raise KeyInUse from None
            raise
        return Response(json.loads(self.written.reply), HTTPStatus.CREATED)

    def _write(self, reply: Any) -> None:
        self.receipts.expired().delete()
        self.written = Receipt.objects.create(
            user=self.user,
            key=self.key,
            fingerprint=self.body.fingerprint(),
            request_bytes=declared_length(self.request),
            reply=JSONRenderer().render(reply).decode(),
        )
