"""One call to a provider: passed on, charged and written down."""

import json
import time
from contextlib import closing, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from benchmark.sandbox.access import Access
from benchmark.sandbox.gateway.http import Refusal, RequestHandler
from benchmark.sandbox.gateway.ledger import IssuedIds, Ledger, OpenCall
from benchmark.sandbox.gateway.model_request import EMBEDDINGS, RESPONSES, ModelRequest, error_body
from benchmark.sandbox.gateway.providers import (
    ProviderClient,
    ProviderFailure,
    ProviderResponse,
    redact_error,
    redact_key,
)
from benchmark.sandbox.gateway.streams import (
    Accumulator,
    Json,
    event_data,
    parse_object,
    split_events,
)
from benchmark.sandbox.gateway.tokens import Tokens, estimate

# A client that hangs up at the last word leaves just before the provider's count arrives.
LINGER_SECONDS = 1.0
MAX_ERROR_CHARACTERS = 2_000


def transcript_line(
    began: datetime, path: str, status: int, response: object, request: bytes = b"null", **more: Any
) -> bytes:
    fields: Json = {"time": began.isoformat(), "path": path, "model": None, "status": status}
    fields |= {"tokens": None, "cost_usd": None, **more, "response": response}
    return b'%b, "request": %b}' % (json.dumps(fields).encode()[:-1], request)


class ModelCall:
    """Each way of ending settles before the agent hears of it, as the agent may exit at once."""

    def __init__(
        self, request: ModelRequest, access: Access, ledger: Ledger, issued_ids: IssuedIds
    ) -> None:
        self._request = request
        self._access = access
        self._ledger = ledger
        self._issued_ids = issued_ids
        self._key = request.route.key
        self._open = OpenCall(request.route, request.deposit, request.ceiling)
        self._began = datetime.now(UTC)
        self.is_recorded = False

    def make(
        self,
        handler: RequestHandler,
        providers: ProviderClient,
        query: str,
        headers: dict[str, str],
    ) -> None:
        request = self._request
        self._ledger.open_call(self._open, self._access)
        try:
            path = request.endpoint.provider_path + query
            with closing(providers.post(request.route, path, request.content, headers)) as response:
                if response.status >= 300:
                    self._pass_error(handler, response)
                elif response.is_stream:
                    self._pass_stream(handler, response)
                else:
                    self._pass_whole(handler, response)
        except Refusal as refusal:
            unsent = isinstance(refusal, ProviderFailure) and not refusal.reached
            body = error_body(request.endpoint.api, refusal.status, str(refusal))
            self._settle(refusal.status, body, None if unsent else request.deposit)
            raise
        finally:
            self._settle(HTTPStatus.SERVICE_UNAVAILABLE, None, request.deposit)

    def _pass_error(self, handler: RequestHandler, response: ProviderResponse) -> None:
        api, status, headers = self._request.endpoint.api, response.status, response.headers
        content = b""
        with suppress(Refusal):
            content = b"".join(response.blocks())
        given = parse_object(content) or {}
        if status < 400:
            status, headers = HTTPStatus.BAD_GATEWAY, {"x-should-retry": "false"}
            body = error_body(api, status, "The provider redirected the call. We do not follow.")
        elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            # These quote the key in too many ways to be passed on.
            message = f"The provider refused the owner's key for {self._request.route.model}."
            body = error_body(api, status, message)
        elif isinstance(given.get("error"), dict):
            body = redact_error(given, self._key)
        else:
            text = redact_error(redact_key(content, self._key).decode(errors="replace"), self._key)
            body = error_body(api, status, f"The provider said: {text[:MAX_ERROR_CHARACTERS]}")
        self._settle(status, body, None)
        handler.reply_json(status, body, headers)

    def _pass_whole(self, handler: RequestHandler, response: ProviderResponse) -> None:
        content = redact_key(b"".join(response.blocks()), self._key)
        reply = parse_object(content)
        if reply is None:
            message = "The provider's reply is not a JSON object."
            raise Refusal(HTTPStatus.BAD_GATEWAY, message, retry=True)
        if reply.get("error"):
            reply["error"] = redact_error(reply["error"], self._key)
            content = json.dumps(reply).encode()
        if self._request.endpoint is EMBEDDINGS:
            reply.pop("data", None)  # large, and of no use to a reader
        self._settle(response.status, reply, self._tokens(reply, counted=True))
        handler.reply(response.status, content, response.headers)

    def _pass_stream(self, handler: RequestHandler, response: ProviderResponse) -> None:
        accumulator = self._request.endpoint.accumulator()
        left_at: float | None = None

        def send(content: bytes, *, last: bool = False) -> None:
            nonlocal left_at
            if left_at is None:
                try:
                    handler.stream(content, last=last)
                except OSError:
                    left_at = time.monotonic()

        def settle() -> None:
            if not self.is_recorded:
                tokens = self._tokens(accumulator.reply, counted=accumulator.counted)
                self._settle(response.status, accumulator.reply, tokens)

        whole = False
        with suppress(Refusal, OSError):
            handler.start_stream(response.status, response.headers)
            for events in split_events(response.blocks()):
                content = b"".join(self._read_event(event, accumulator) for event in events)
                if accumulator.ended:
                    settle()
                send(content)
                if left_at is not None and time.monotonic() - left_at > LINGER_SECONDS:
                    break
            else:
                whole = True
        settle()
        if whole:
            send(b"", last=True)
        if left_at is not None or not whole:
            handler.close_connection = True  # without the last chunk, the client sees the break

    def _read_event(self, event: bytes, accumulator: Accumulator) -> bytes:
        """Add the event to the reply, and return what the agent gets of it."""
        event = redact_key(event, self._key)
        data = event_data(event)
        if data == b"[DONE]":
            accumulator.ended = accumulator.counted = True
        fields = parse_object(data)
        if fields is None:
            return event
        if fields.get("error") or fields.get("type") in ("error", "response.failed"):
            fields = redact_error(fields, self._key)
            names = [line for line in event.splitlines() if line.startswith(b"event:")]
            event = b"\n".join([*names, b"data: " + json.dumps(fields).encode(), b"\n"])
        elif self._request.hides_usage and fields.get("usage") and not fields.get("choices"):
            event = b""  # a client that did not ask for it reads `choices[0]` of every chunk
        accumulator.add(fields)
        return event

    def _tokens(self, reply: Json, *, counted: bool) -> Tokens | None:
        if self._request.endpoint.free:
            return None
        reported = self._request.endpoint.read_usage(reply.get("usage"))
        if reported and counted:
            return reported
        known = reported or self._request.deposit
        written = [reply.get(name) for name in ("choices", "output", "content") if reply.get(name)]
        output = estimate(len(json.dumps(written))) if written else 0
        return replace(known, output=max(known.output, output), estimated=True)

    def _settle(self, status: int, reply: Json | None, tokens: Tokens | None) -> None:
        if self.is_recorded:
            return
        request = self._request
        if request.endpoint is RESPONSES and reply:
            self._issued_ids.add(_stored_ids(reply))
        line = transcript_line(
            self._began,
            request.endpoint.path,
            status,
            reply,
            request.content,
            model=request.route.model,
            tokens=tokens and asdict(tokens),
            cost_usd=tokens and tokens.cost(request.route.price),
        )
        self.is_recorded = True
        self._ledger.close_call(self._open, self._access, tokens, redact_key(line, self._key))


def _stored_ids(response: Json) -> list[str]:
    output = response.get("output")
    items = [response, *(output if isinstance(output, list) else [])]
    ids = [item.get(name) for item in items if isinstance(item, dict) for name in ("id", "call_id")]
    return [each for each in ids if isinstance(each, str) and each.isascii()]
