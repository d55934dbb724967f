"""How many requests a minute the API takes from one address, or one account."""

from typing import Any

from django.conf import settings
from django.utils import timezone
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from webapp.accounts.models import User
from webapp.accounts.throttles import client_address
from webapp.api.counters import WINDOW_SECONDS, counts_in


class RequestsAMinute(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        if refusal := count_request(request):
            raise refusal
        return True


def count_request(request: Request) -> Throttled | None:
    """Gives the refusal of a request that is one too many. Asking again counts nothing."""
    if getattr(request, "is_counted", False):
        return None
    request.is_counted = True  # type: ignore[attr-defined]
    if isinstance(user := request.user, User):
        sender, whose = f"user:{user.pk}", "each account"
        limit = settings.API_USER_RATE if user.is_limited else 0
    else:
        sender, whose = f"address:{client_address(request)}", "each address, without a valid token"
        limit = settings.API_VISITOR_RATE
    window, elapsed = divmod(int(timezone.now().timestamp()), WINDOW_SECONDS)
    if not limit or counts_in(settings.REDIS_URL).add(sender, window) <= limit:
        return None
    return Throttled(
        WINDOW_SECONDS - elapsed, f"The limit is {limit:,} requests a minute for {whose}."
    )
