"""One call to a provider: passed on, charged and written down."""

import json
import time
from contextlib import closing, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from benchmark.sandbox.access import Access
from benchmark.sandbox.gateway.endpoints import EMBEDDINGS, RESPONSES, error_body
from benchmark.sandbox.gateway.exchange import Exchange, Refusal
from benchmark.sandbox.gateway.ledger import Ledger, OpenCall
from benchmark.sandbox.gateway.model_request import ModelRequest
from benchmark.sandbox.gateway.providers import Answer, ProviderFailure, Providers
from benchmark.sandbox.gateway.redaction import scrubbed, without_key
from benchmark.sandbox.gateway.streams import Assembly, Json, event_data, parse_object, split_events
from benchmark.sandbox.gateway.tokens import Tokens, estimate
from benchmark.sandbox.gateway.transcript import IssuedIds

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
        self, exchange: Exchange, providers: Providers, query: str, headers: dict[str, str]
    ) -> None:
        request = self._request
        self._ledger.open_call(self._open, self._access)
        try:
            path = request.endpoint.provider_path + query
            with closing(providers.post(request.route, path, request.content, headers)) as answer:
                if answer.status >= 300:
                    self._pass_error(exchange, answer)
                elif answer.is_stream:
                    self._pass_stream(exchange, answer)
                else:
                    self._pass_whole(exchange, answer)
        except Refusal as refusal:
            unsent = isinstance(refusal, ProviderFailure) and not refusal.reached
            body = error_body(request.endpoint.api, refusal.status, str(refusal))
            self._settle(refusal.status, body, None if unsent else request.deposit)
            raise
        finally:
            self._settle(HTTPStatus.SERVICE_UNAVAILABLE, None, request.deposit)

    def _pass_error(self, exchange: Exchange, answer: Answer) -> None:
        api, status, headers = self._request.endpoint.api, answer.status, answer.headers
        content = b""
        with suppress(Refusal):
            content = b"".join(answer.blocks())
        given = parse_object(content) or {}
        if status < 400:
            status, headers = HTTPStatus.BAD_GATEWAY, {"x-should-retry": "false"}
            body = error_body(api, status, "The provider redirected the call. We do not follow.")
        elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            # These quote the key in too many ways to be passed on.
            message = f"The provider refused the owner's key for {self._request.route.model}."
            body = error_body(api, status, message)
        elif isinstance(given.get("error"), dict):
            body = scrubbed(given, self._key)
        else:
            text = scrubbed(without_key(content, self._key).decode(errors="replace"), self._key)
            body = error_body(api, status, f"The provider said: {text[:MAX_ERROR_CHARACTERS]}")
        self._settle(status, body, None)
        exchange.reply_json(status, body, headers)

    def _pass_whole(self, exchange: Exchange, answer: Answer) -> None:
        content = without_key(b"".join(answer.blocks()), self._key)
        reply = parse_object(content)
        if reply is None:
            message = "The provider's reply is not a JSON object."
            raise Refusal(HTTPStatus.BAD_GATEWAY, message, retry=True)
        if reply.get("error"):
            reply["error"] = scrubbed(reply["error"], self._key)
            content = json.dumps(reply).encode()
        if self._request.endpoint is EMBEDDINGS:
            reply.pop("data", None)  # large, and of no use to a reader
        self._settle(answer.status, reply, self._tokens(reply, counted=True))
        exchange.reply(answer.status, content, answer.headers)

    def _pass_stream(self, exchange: Exchange, answer: Answer) -> None:
        assembly = self._request.endpoint.assembly()
        left_at: float | None = None

        def send(content: bytes, *, last: bool = False) -> None:
            nonlocal left_at
            if left_at is None:
                try:
                    exchange.stream(content, last=last)
                except OSError:
                    left_at = time.monotonic()

        def settle() -> None:
            if not self.is_recorded:
                tokens = self._tokens(assembly.reply, counted=assembly.counted)
                self._settle(answer.status, assembly.reply, tokens)

        whole = False
        with suppress(Refusal, OSError):
            exchange.start_stream(answer.status, answer.headers)
            for events in split_events(answer.blocks()):
                content = b"".join(self._read_event(event, assembly) for event in events)
                if assembly.ended:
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
            exchange.close_connection = True  # without the last chunk, the client sees the break

    def _read_event(self, event: bytes, assembly: Assembly) -> bytes:
        """Add the event to the reply, and return what the agent gets of it."""
        event = without_key(event, self._key)
        data = event_data(event)
        if data == b"[DONE]":
            assembly.ended = assembly.counted = True
        fields = parse_object(data)
        if fields is None:
            return event
        if fields.get("error") or fields.get("type") in ("error", "response.failed"):
            fields = scrubbed(fields, self._key)
            names = [line for line in event.splitlines() if line.startswith(b"event:")]
            event = b"\n".join([*names, b"data: " + json.dumps(fields).encode(), b"\n"])
        elif self._request.hides_usage and fields.get("usage") and not fields.get("choices"):
            event = b""  # a client that did not ask for it reads `choices[0]` of every chunk
        assembly.add(fields)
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
        self._ledger.close_call(self._open, self._access, tokens, without_key(line, self._key))


def _stored_ids(response: Json) -> list[str]:
    output = response.get("output")
    items = [response, *(output if isinstance(output, list) else [])]
    ids = [item.get(name) for item in items if isinstance(item, dict) for name in ("id", "call_id")]
    return [each for each in ids if isinstance(each, str) and each.isascii()]
