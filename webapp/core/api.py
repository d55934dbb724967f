"""What the API's views have in common."""

import io
from collections.abc import Mapping
from typing import Any

from rest_framework import parsers
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from webapp.core.text import require_storable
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
    if isinstance(data, Mapping):  # the serializer refuses anything else
        require_storable(data)
    bound = serializer(data=data, context={"request": request})
    bound.is_valid(raise_exception=True)
    return dict(bound.validated_data)
