"""Adds to each operation of the OpenAPI schema what holds for them all."""

import threading
from functools import cache
from typing import Any

from django.http import HttpRequest
from drf_spectacular import openapi
from drf_spectacular.generators import SchemaGenerator
from rest_framework.request import Request

from webapp.api import replies

_generating = threading.Lock()  # drf-spectacular keeps its state on the views' classes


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
            operation.setdefault("parameters", []).append(replies.KEY)
            responses["201"].setdefault("headers", {}).update(replies.WAS_REPLAYED)
        # Other types are downloads, which may be streamed.
        if self.method == "GET" and "application/json" in responses["200"].get("content", {}):
            responses["200"].setdefault("headers", {}).update(replies.ETAG)
            responses["304"] = replies.NOT_MODIFIED
        shared = {str(status): {"$ref": f"#/components/responses/{status}"} for status in errors}
        return {**operation, "responses": dict(sorted((shared | responses).items()))}

    def get_auth(self) -> list[Any]:
        """Asks the view's permissions whether they need a token, whatever their classes."""
        visit = HttpRequest()
        visit.method = self.method
        is_open = all(
            each.has_permission(Request(visit), self.view) for each in self.view.get_permissions()
        )
        return [way for way in super().get_auth() if way] + [{}] * is_open

    def _map_serializer_field(self, *args: Any, **kwargs: Any) -> Any:
        """A blank URL is both of its forms to a validator that ignores formats."""
        field = super()._map_serializer_field(*args, **kwargs)  # type: ignore[no-untyped-call]
        if field and any(form.get("maxLength") == 0 for form in field.get("oneOf", [])):
            field["anyOf"] = field.pop("oneOf")
        return field


def add_shared_replies(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    components = result["components"]
    components["schemas"]["Error"] = replies.ERROR
    components["responses"] = {str(each): replies.error_reply(each) for each in replies.MEANINGS}
    components["responses"]["414"] = replies.TOO_LONG
    return result


def site_schema() -> dict[str, Any]:
    with _generating:
        return _generated()


@cache
def _generated() -> dict[str, Any]:
    return dict(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]
