"""Limits on guessing and on sending mail. The rates are ACCOUNT_RATE_LIMITS, in the settings."""

import ipaddress
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from http import HTTPStatus
from typing import Any

from allauth.core import ratelimit
from allauth.core.exceptions import ImmediateHttpResponse
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from webapp.accounts.models import User
from webapp.core.views import error_response

AnyView = Callable[..., HttpResponseBase]
UNKNOWN = "127.0.0.1"


def client_address(request: HttpRequest) -> str:
    """As our outermost proxy saw it: whatever stands before that in the header is hearsay."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR")]
    try:
        address = _parse(str(hops[-settings.PROXIES - 1]).strip())
    except (IndexError, ValueError):
        return UNKNOWN
    if isinstance(address, ipaddress.IPv6Address):  # a household has a whole /64
        address = address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64)
    return UNKNOWN if address.is_loopback or address.is_unspecified else str(address)


def spend(request: HttpRequest, action: str, **whose: object) -> None:
    """Ends the request with a 429 page once the action's rate is used up."""
    if not ratelimit.consume(request, action=action, **whose):
        raise ImmediateHttpResponse(_too_many(request))


@contextmanager
def guessing_password(request: HttpRequest, username: str) -> Iterator[None]:
    """A ValidationError from the block counts as a wrong guess.

    One address gets too few guesses to use up an account's, so no one stranger can lock its owner
    out. An unknown address may be everyone's, so it has no limit of its own.
    """
    stored = User.objects.filter(username=username).values_list("password", flat=True).first()
    account = f"{username}:{stored}"  # a new password starts a new count
    address = client_address(request)
    wider = {"guess_at_account": account}
    if address != UNKNOWN:
        wider["guess_from_address"] = address
    for action, key in wider.items():
        spend(request, action, key=key, dry_run=True)
    spend(request, "guess", key=f"{account}:{address}")  # first, or guesses could come at once
    try:
        yield
    except ValidationError:
        for action, key in wider.items():
            ratelimit.consume(request, action=action, key=key)
        raise
    ratelimit.clear(request, action="guess", key=f"{account}:{address}")


def with_our_429(view: AnyView) -> AnyView:
    """allauth's own is a bare page."""

    @wraps(view)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        response = view(request, **arguments)
        is_throttled = response.status_code == HTTPStatus.TOO_MANY_REQUESTS
        return _too_many(request) if is_throttled else response

    return wrapped


def _parse(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Some proxies add the port."""
    if text.startswith("["):
        return ipaddress.ip_address(text[1:].partition("]")[0])
    return ipaddress.ip_address(text.partition(":")[0] if text.count(":") == 1 else text)


def _too_many(request: HttpRequest) -> HttpResponse:
    message = "That was tried too often. Wait five minutes, or at most an hour, and try again."
    return error_response(request, HTTPStatus.TOO_MANY_REQUESTS, message)
