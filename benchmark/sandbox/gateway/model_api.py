"""Everything under /v1/, for one sandbox."""

import json
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from benchmark.sandbox.access import Access, Api, Network
from benchmark.sandbox.gateway.http import Refusal, RequestHandler
from benchmark.sandbox.gateway.ledger import IssuedIds, Ledger
from benchmark.sandbox.gateway.model_call import ModelCall, transcript_line
from benchmark.sandbox.gateway.model_request import (
    ENDPOINTS,
    MAX_REQUEST_BYTES,
    Endpoint,
    ModelRequest,
    error_body,
)
from benchmark.sandbox.gateway.providers import ProviderClient, headers_for, redact_key
from benchmark.sandbox.gateway.streams import Json

CONCURRENT_CALLS = 16  # further ones wait their turn
LIST_PATH = "/v1/models"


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
        path, _, query = handler.path.partition("?")
        try:
            if handler.command == "POST" and path in ENDPOINTS:
                with self._turns:
                    self._call(handler, ENDPOINTS[path], query)
            elif handler.command == "GET" and path == LIST_PATH:
                handler.reply_json(HTTPStatus.OK, _listing(self._granted()))
            else:
                message = f"There is GET {LIST_PATH}, and POST {', '.join(ENDPOINTS)}."
                raise Refusal(HTTPStatus.NOT_FOUND, message)
        except Refusal as refusal:
            refuse(handler, refusal)

    def _granted(self) -> Access:
        access = self._access()
        if access.network == Network.OFFLINE:
            raise Refusal(HTTPStatus.FORBIDDEN, "This run's track is offline, and has no models.")
        return access

    def _call(self, handler: RequestHandler, endpoint: Endpoint, query: str) -> None:
        access = self._granted()
        call = None
        try:
            content = b"".join(handler.body(MAX_REQUEST_BYTES))
            request = ModelRequest.parse(endpoint, content, access, self._issued_ids)
            headers = headers_for(request.route, handler.headers)
            beta = endpoint.api == Api.ANTHROPIC and "beta=true" in query.split("&")
            call = ModelCall(request, access, self._ledger, self._issued_ids)
            call.make(handler, self._providers, "?beta=true" if beta else "", headers)
        except Refusal as refusal:
            if not (call and call.is_recorded):
                body = error_body(endpoint.api, refusal.status, str(refusal))
                line = transcript_line(datetime.now(UTC), endpoint.path, refusal.status, body)
                for route in access.routes.values():
                    line = redact_key(line, route.key)
                self._ledger.record(line)
            raise


def refuse(handler: RequestHandler, refusal: Refusal) -> None:
    anthropic = handler.path.startswith("/v1/messages") or "anthropic-version" in handler.headers
    body = error_body(Api.ANTHROPIC if anthropic else Api.OPENAI, refusal.status, str(refusal))
    handler.reply_json(refusal.status, body, {"x-should-retry": json.dumps(refusal.retry)})


def _listing(access: Access) -> Json:
    """With the fields of both APIs, so that either SDK reads it."""
    names = list(access.routes)
    data = [
        {"id": name, "object": "model", "created": 0, "owned_by": route.api}
        | {"type": "model", "display_name": route.model, "created_at": "1970-01-01T00:00:00Z"}
        for name, route in access.routes.items()
    ]
    first, last = (names[0], names[-1]) if names else (None, None)
    return {"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last}
