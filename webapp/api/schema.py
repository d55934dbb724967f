"""The OpenAPI schema, with the responses and headers that all operations share."""

import threading
from functools import cache
from typing import Any

from django.http import HttpRequest
from drf_spectacular import openapi
from drf_spectacular.generators import SchemaGenerator
from rest_framework.request import Request

from webapp.api.idempotency import HEADER, KEY_PATTERN, REPLAYED
from webapp.api.models import KEY_HOURS

TEXT = {"type": "string"}
ERROR = {
    "type": "object",
    "properties": {
        "detail": {**TEXT, "description": "What is wrong, for people."},
        "code": {**TEXT, "description": "What is wrong, for programs.", "example": "invalid"},
        "errors": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": TEXT},
            "description": "For a refused input, by field.",
            "example": {"name": ["This field is required."]},
        },
    },
    "required": ["detail", "code"],
}
ERROR_DESCRIPTIONS = {
    400: "The request was refused, and nothing was changed.",
    401: "The token is missing, unknown or revoked.",
    403: "You may not do this.",
    404: "There is no such thing or page, or it is not open to you.",
    406: "The Accept header rules out the reply's type.",
    409: f"Another request with this {HEADER} came first. Repeat this one for its reply.",
    411: "The body has no Content-Length.",
    413: "The body is too large.",
    415: "The body's type or charset is not accepted here.",
    422: f"This {HEADER} was used for another request.",
    429: "Too many requests (`throttled`), or a daily limit is used up (`try_later`).",
    503: "The database or the storage is out of reach.",
}
RETRYABLE = (409, 429, 503)
URI_TOO_LONG = {
    "description": "The address is over 8 kB. The web server says so itself, and not in JSON.",
    "content": {"text/html": {"schema": TEXT}},
}

RETRY_AFTER = {
    "Retry-After": {"description": "Seconds.", "required": True, "schema": {"type": "integer"}}
}
ETAG = {"ETag": {"description": "For If-None-Match.", "required": True, "schema": TEXT}}
REPLAYED_HEADER = {REPLAYED: {"description": "`true` if nothing new was made.", "schema": TEXT}}
NOT_MODIFIED = {"description": "The reply would have the ETag that you named.", "headers": ETAG}
KEY_PARAMETER = {
    "in": "header",
    "name": HEADER,
    "schema": {**TEXT, "pattern": KEY_PATTERN},
    "description": f"Such as a UUID. For {KEY_HOURS} hours, a repeat gets the first reply.",
}

_generator_lock = threading.Lock()  # drf-spectacular keeps its state on the views' classes


class AutoSchema(openapi.AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        if not (operation := super().get_operation(*args, **kwargs)):
            return None
        responses, errors = operation["responses"], [400, 401, 403, 404, 406, 429, 503]
        if "requestBody" in operation:
            errors += [411, 413, 415]
        if any(each["in"] == "query" for each in operation.get("parameters", [])):
            errors += [414]
        if getattr(getattr(self.view, self.method.lower()), "takes_key", False):
            errors += [409, 422]
            operation.setdefault("parameters", []).append(KEY_PARAMETER)
            responses["201"].setdefault("headers", {}).update(REPLAYED_HEADER)
        # Other types are downloads, which may be streamed.
        if self.method == "GET" and "application/json" in responses["200"].get("content", {}):
            responses["200"].setdefault("headers", {}).update(ETAG)
            responses["304"] = NOT_MODIFIED
        shared = {str(status): {"$ref": f"#/components/responses/{status}"} for status in errors}
        return {**operation, "responses": dict(sorted((shared | responses).items()))}

    def get_auth(self) -> list[Any]:
        """Ask the view's permissions whether they need a token, whatever their classes."""
        anonymous = HttpRequest()
        anonymous.method = self.method
        is_open = all(
            each.has_permission(Request(anonymous), self.view)
            for each in self.view.get_permissions()
        )
        return [way for way in super().get_auth() if way] + [{}] * is_open

    def _map_serializer_field(self, *args: Any, **kwargs: Any) -> Any:
        """Use anyOf, since a validator that ignores formats finds a blank URL in both forms."""
        field = super()._map_serializer_field(*args, **kwargs)  # type: ignore[no-untyped-call]
        if field and any(form.get("maxLength") == 0 for form in field.get("oneOf", [])):
            field["anyOf"] = field.pop("oneOf")
        return field


def add_shared_responses(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    components = result["components"]
    components["schemas"]["Error"] = ERROR
    components["responses"] = {str(each): _error_response(each) for each in ERROR_DESCRIPTIONS}
    components["responses"]["414"] = URI_TOO_LONG
    return result


def site_schema() -> dict[str, Any]:
    with _generator_lock:
        return _generate_schema()


def _error_response(status: int) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    headers = {"headers": RETRY_AFTER} if status in RETRYABLE else {}
    return {"description": ERROR_DESCRIPTIONS[status], "content": content, **headers}


@cache
def _generate_schema() -> dict[str, Any]:
    return dict(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]
