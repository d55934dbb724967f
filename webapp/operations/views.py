from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from webapp.accounts.services import find_token
from webapp.operations import readiness
from webapp.operations.metrics import SiteCollector


@require_safe
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    parts = readiness.service_states()
    if set(parts.values()) == {readiness.OK}:
        return JsonResponse({"status": "ok", "parts": parts})
    unready = {"status": "unavailable", "parts": parts}
    return JsonResponse(unready, status=HTTPStatus.SERVICE_UNAVAILABLE)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    token = token.strip() if scheme.lower() == "bearer" else ""
    if not (token and constant_time_compare(token, settings.METRICS_TOKEN)):
        found = find_token(token) if token else None
        user = found.user if found else None
        if user is None or not user.is_staff:
            return HttpResponse(
                "Send MEDALBOARD_METRICS_TOKEN, or an operator's token, as a bearer token.\n",
                content_type="text/plain",
                status=HTTPStatus.FORBIDDEN if user else HTTPStatus.UNAUTHORIZED,
                headers={"WWW-Authenticate": "Bearer"},
            )
    return HttpResponse(generate_latest(SiteCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
