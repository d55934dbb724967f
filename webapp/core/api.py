"""What the API's views have in common."""

import io
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError as DjangoValidationError
from rest_framework import parsers
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer, as_serializer_error

from webapp.core.refusals import TryLater
from webapp.core.uploads import MAX_PLAIN_BODY_BYTES


class JSONParser(parsers.JSONParser):
    def parse(self, stream: Any, *args: Any, **kwargs: Any) -> Any:
        body = stream.read(MAX_PLAIN_BODY_BYTES + 1)  # a route for uploads lets far more in
        if len(body) > MAX_PLAIN_BODY_BYTES:
            raise ParseError("The JSON is over 1 MiB.")
        try:
            return super().parse(io.BytesIO(body), *args, **kwargs)
        except RecursionError:
            raise ParseError("The JSON is nested too deeply.") from None


def valid_data(serializer: type[Serializer[Any]], data: Any, request: Request) -> dict[str, Any]:
    bound = serializer(data=data, context={"request": request})
    bound.is_valid(raise_exception=True)
    return dict(bound.validated_data)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every error has a `detail` sentence; a refused input also has `errors`, by field."""
    # Importing DRF's views reads its settings, which name this module's parser.
    from rest_framework.views import exception_handler

    if isinstance(error, DjangoValidationError | ValidationError):
        errors = {
            field: list(_messages(found)) for field, found in as_serializer_error(error).items()
        }
        detail = " ".join(
            message if field == "non_field_errors" else f"{field}: {message}"
            for field, messages in errors.items()
            for message in messages
        )
        body = {"detail": detail, "errors": errors}
        if isinstance(error, TryLater):
            return Response(body, status=429, headers={"Retry-After": str(error.retry_after_s)})
        return Response(body, status=400)
    return exception_handler(error, context)


def _messages(found: Any) -> Iterator[str]:
    if isinstance(found, dict | list):
        for inner in found.values() if isinstance(found, dict) else found:
            yield from _messages(inner)
    else:
        yield str(found)
