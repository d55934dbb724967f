"""For the API's routes that answer with a file."""

from typing import Any

from django.http.response import HttpResponseBase
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer, JSONRenderer

BYTES = "application/octet-stream"


class ErrorsAsJson(DefaultContentNegotiation):
    """For a view that answers with a file, whatever the client says that it accepts."""

    def select_renderer(self, *args: Any, **kwargs: Any) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


def as_bytes(response: HttpResponseBase) -> HttpResponseBase:
    """One content type for a route, whatever the file holds. Its name tells the format."""
    response["Content-Type"] = BYTES
    return response
