"""The models' APIs, for one sandbox."""

import json
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from benchmark.sandbox.access import Access, Api, Network, Route
from benchmark.sandbox.gateway import prices
from benchmark.sandbox.gateway.endpoints import Target, error_body
from benchmark.sandbox.gateway.http import Refusal, RequestHandler
from benchmark.sandbox.gateway.ledger import IssuedIds, Ledger, Record
from benchmark.sandbox.gateway.model_call import ModelCall, transcript_line
from benchmark.sandbox.gateway.model_request import MAX_REQUEST_BYTES, ModelRequest
from benchmark.sandbox.gateway.providers import ProviderClient, headers_for, redact_key
from benchmark.sandbox.gateway.routes import is_pattern, routes_for
from benchmark.sandbox.gateway.streams import Json

CONCURRENT_CALLS = 16  # further ones wait their turn
LIST_PATHS = ("/v1/models", "/v1beta/models")
MAX_PATH_CHARACTERS = 300


class ModelApi:
    def __init__(
        self, ledger: Ledger, providers: ProviderClient, access: Callable[[], Access]
    ) -> None:
        self._ledger = ledger
        self._providers = providers
        self._access = access
        self._issued_ids = IssuedIds(ledger.workspace)
        self._turns = threading.Semaphore(CONCURRENT_CALLS)

    def serve(self, handler: RequestHandler) -> None:
        try:
            if handler.command == "POST":
                with self._turns:
                    self._call(handler)
            elif "Upgrade" in handler.headers:  # on this status, Codex turns to HTTP at once
                raise Refusal(HTTPStatus.UPGRADE_REQUIRED, "The gateway has no WebSockets.")
            elif handler.command == "GET" and handler.path.partition("?")[0] in LIST_PATHS:
                handler.reply_json(HTTPStatus.OK, _listing(_granted(self._access())))
            else:
                message = f"There is GET {LIST_PATHS[0]}. A call to a model is a POST."
                raise Refusal(HTTPStatus.NOT_FOUND, message)
        except Refusal as refusal:
            refuse(handler, refusal)

    def _call(self, handler: RequestHandler) -> None:
        access, call = self._access(), None
        try:
            target = Target.of(handler.path, handler.headers)
            _granted(access)
            content = b"".join(handler.body(MAX_REQUEST_BYTES))
            request = ModelRequest.parse(target, content, access, self._issued_ids)
            headers = headers_for(request, handler.headers)
            call = ModelCall(request, access, self._ledger, self._issued_ids)
            call.make(handler, self._providers, headers)
        except Refusal as refusal:
            if not (call and call.is_recorded):
                self._record_refusal(handler, refusal, access)
            raise

    def _record_refusal(self, handler: RequestHandler, refusal: Refusal, access: Access) -> None:
        path = handler.path.partition("?")[0][:MAX_PATH_CHARACTERS]
        body = error_body(_api_of(handler), refusal.status, str(refusal))
        line = transcript_line(datetime.now(UTC), path, refusal.status, body)
        message = f"{refusal.status:d} {refusal}".encode(errors="replace")
        for key in {route.key for route in access.routes.values()}:
            line, message = redact_key(line, key), redact_key(message, key)
        self._ledger.record(Record(line, refusal=message.decode()))


def refuse(handler: RequestHandler, refusal: Refusal) -> None:
    body = error_body(_api_of(handler), refusal.status, str(refusal))
    handler.reply_json(refusal.status, body, {"x-should-retry": json.dumps(refusal.retry)})


def _api_of(handler: RequestHandler) -> Api:
    if handler.path.startswith("/v1/messages") or "anthropic-version" in handler.headers:
        return Api.ANTHROPIC
    is_googles = handler.path.startswith(("/v1alpha", "/v1beta")) and "/openai/" not in handler.path
    return Api.GEMINI if is_googles or "x-goog-api-key" in handler.headers else Api.OPENAI


def _granted(access: Access) -> Access:
    if access.network == Network.OFFLINE:
        raise Refusal(HTTPStatus.FORBIDDEN, "This run's track is offline, and has no models.")
    return access


def _named_routes(access: Access) -> dict[str, Route]:
    """Each pattern gives way to the price list's models that match it."""
    named = {name: route for name, route in access.routes.items() if not is_pattern(route)}
    for pattern in filter(is_pattern, access.routes.values()):
        for name in prices.listed_models(pattern):
            for route in routes_for(name, {"": pattern}, may_search=access.network == Network.OPEN):
                named.setdefault(name, route)
    return named


def _listing(access: Access) -> Json:
    """With the fields of all three APIs, so that each SDK reads it."""
    routes = _named_routes(access)
    names = list(routes)
    data = [
        {"id": name, "object": "model", "created": 0, "owned_by": route.api}
        | {"type": "model", "display_name": route.model, "created_at": "1970-01-01T00:00:00Z"}
        for name, route in routes.items()
    ]
    first, last = (names[0], names[-1]) if names else (None, None)
    page = {"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last}
    googles = [{"name": f"models/{name}"} for name in names if routes[name].api == Api.GEMINI]
    return page | {"models": googles}
