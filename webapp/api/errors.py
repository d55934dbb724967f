"""Turning whatever an API view raises into a response."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from django.core.exceptions import ValidationError as DjangoValidationError
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.serializers import as_serializer_error
from rest_framework.views import exception_handler

from webapp.api.throttles import count_request
from webapp.core.errors import TryLater, error_body


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, DjangoValidationError | ValidationError):
        return validation_error_response(error)
    response = exception_handler(error, context)
    if response is None:
        return None
    # DRF turns these away before it asks the throttle.
    is_turned_away = response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    if is_turned_away and (too_many := count_request(context["request"])):
        return handle_exception(too_many, context)
    if isinstance(response.data, dict) and "detail" in response.data:
        code = getattr(response.data["detail"], "code", "")
        response.data = error_body(response.status_code, **{"code": code, **response.data})
    return response


def validation_error_response(error: DjangoValidationError | ValidationError) -> Response:
    errors = {
        field: list(_flatten_messages(found)) for field, found in as_serializer_error(error).items()
    }
    detail = " ".join(
        message if field == "non_field_errors" else f"{field}: {message}"
        for field, messages in errors.items()
        for message in messages
    )
    if isinstance(error, TryLater):
        body = error_body(429, detail, "try_later", errors=errors)
        return Response(body, status=429, headers={"Retry-After": str(error.retry_after_s)})
    return Response(error_body(400, detail, "invalid", errors=errors), status=400)


def _flatten_messages(found: Any) -> Iterator[str]:
    if isinstance(found, dict | list):
        for inner in found.values() if isinstance(found, dict) else found:
            yield from _flatten_messages(inner)
    else:
        yield str(found)
