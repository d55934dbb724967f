"""A form that is sent again, by Back, a reload or a double click, makes nothing the second time.

The same values from the same visit to a page are the same intention. site.js names the visit;
without it, the CSRF token does, which differs each time a form is drawn. The receipt is written in
the transaction that makes the row, as the API's are.
"""

from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.db import IntegrityError, transaction
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webapp.accounts.services import signed_in
from webapp.api.fingerprints import Fingerprinter
from webapp.api.models import Receipt
from webapp.core.receipts import receipts_written_by
from webapp.core.views import is_api

CSRF_FIELD = "csrfmiddlewaretoken"


class SentBefore(Exception):
    def __init__(self, address: str) -> None:
        self.address = address


class ResentFormsMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or is_api(request):
            return self.get_response(request)
        with receipts_written_by(partial(_write, request, Fingerprinter(request))):
            return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, SentBefore):
            return None
        messages.info(request, "That form had been sent already, so nothing new was made.")
        return redirect(error.address)


def _write(request: HttpRequest, body: Fingerprinter, made: Model) -> None:
    if CSRF_FIELD not in request.POST:
        return
    key = body.fingerprint(without=CSRF_FIELD if "visit" in request.POST else None)
    address = made.get_absolute_url() if hasattr(made, "get_absolute_url") else request.path
    try:
        with transaction.atomic():
            Receipt.objects.create(
                user=signed_in(request), key=key, fingerprint=key, request_bytes=0, reply=address
            )
    except IntegrityError:
        raise SentBefore(Receipt.objects.get(user=signed_in(request), key=key).reply) from None
