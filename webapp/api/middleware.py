"""What holds for every reply of the API, whichever view or middleware gave it."""

import json
from http import HTTPStatus
from typing import Any

from corsheaders.middleware import CorsMiddleware
from django.http import HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response, patch_vary_headers, set_response_etag
from django.utils.deprecation import MiddlewareMixin

from webapp.core.errors import error_body
from webapp.core.views import is_api

READS = ("GET", "HEAD")


class PublicReadsMiddleware(CorsMiddleware):
    """Other sites' scripts may read what a visitor may."""

    def is_enabled(self, request: HttpRequest) -> bool:
        method = request.method
        if method == "OPTIONS":
            method = request.headers.get("Access-Control-Request-Method")
        return is_api(request) and method in READS and "Authorization" not in request.headers


class RepliesMiddleware(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: Any) -> Any:
        if not is_api(request):
            return response
        is_read = request.method in READS and response.status_code == HTTPStatus.OK
        # Even one address can have a public reply and a private one, so no shared cache gets any.
        response.setdefault("Cache-Control", "private, no-cache" if is_read else "no-store")
        patch_vary_headers(response, ["Authorization"])
        if is_read and not response.streaming:
            # Of the body alone, so it tells nothing that the body does not.
            etag = set_response_etag(response).get("ETag")
            response = get_conditional_response(request, etag=etag, response=response)
        if response.status_code >= HTTPStatus.BAD_REQUEST and not response.streaming:
            _give_error_shape(response)
        return response


def _give_error_shape(response: HttpResponse) -> None:
    is_json = response.get("Content-Type", "").endswith("json")
    given = json.loads(response.content) if is_json and response.content else None
    fields = {"detail": f"{response.reason_phrase}.", **(given if isinstance(given, dict) else {})}
    if "code" not in fields:
        response.content = json.dumps(error_body(response.status_code, **fields))
        response["Content-Length"] = len(response.content)
    response["Content-Type"] = "application/json"
