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
UNKNOWN_ADDRESS = "127.0.0.1"


def client_address(request: HttpRequest) -> str:
    """Return the address that our outermost proxy saw. Earlier ones in the header can be forged."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR")]
    try:
        address = _parse_address(str(hops[-settings.PROXIES - 1]).strip())
    except (IndexError, ValueError):
        return UNKNOWN_ADDRESS
    if isinstance(address, ipaddress.IPv6Address):  # a household has a whole /64
        address = address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64)
    return UNKNOWN_ADDRESS if address.is_loopback or address.is_unspecified else str(address)


def consume_rate_limit(request: HttpRequest, action: str, **options: object) -> None:
    """Count the action, and end the request with a 429 page once its rate is used up."""
    if not ratelimit.consume(request, action=action, **options):
        raise ImmediateHttpResponse(_too_many_requests(request))


@contextmanager
def throttle_password_guess(request: HttpRequest, username: str) -> Iterator[None]:
    """Limit password guesses. A ValidationError from the block counts as a wrong one.

    One address gets too few guesses to use up an account's, so no one stranger can lock its owner
    out. An unknown address may be everyone's, so it has no limit of its own.
    """
    stored = User.objects.filter(username=username).values_list("password", flat=True).first()
    account = f"{username.lower()}:{stored}"  # a new password starts a new count
    address = client_address(request)
    wider = {"guess_at_account": account}
    if address != UNKNOWN_ADDRESS:
        wider["guess_from_address"] = address
    for action, key in wider.items():
        consume_rate_limit(request, action, key=key, dry_run=True)
    consume_rate_limit(
        request, "guess", key=f"{account}:{address}"
    )  # first, or guesses could come at once
    try:
        yield
    except ValidationError:
        for action, key in wider.items():
            ratelimit.consume(request, action=action, key=key)
        raise
    ratelimit.clear(request, action="guess", key=f"{account}:{address}")


def with_site_429_page(view: AnyView) -> AnyView:
    """Replace allauth's bare 429 page with the site's."""

    @wraps(view)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        response = view(request, **arguments)
        is_throttled = response.status_code == HTTPStatus.TOO_MANY_REQUESTS
        return _too_many_requests(request) if is_throttled else response

    return wrapped


def _parse_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Parse an IP address, without the port that some proxies add."""
    if text.startswith("["):
        return ipaddress.ip_address(text[1:].partition("]")[0])
    return ipaddress.ip_address(text.partition(":")[0] if text.count(":") == 1 else text)


def _too_many_requests(request: HttpRequest) -> HttpResponse:
    message = "That was tried too often. Wait five minutes, or at most an hour, and try again."
    return error_response(request, HTTPStatus.TOO_MANY_REQUESTS, message)
