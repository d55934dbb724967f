"""One call to a provider: passed on, charged and written down."""

import json
import re
import time
from contextlib import closing, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from benchmark.sandbox.access import Access, Api, Network
from benchmark.sandbox.gateway.citations import StreamWatch, cites_web
from benchmark.sandbox.gateway.endpoints import COMPACT, RESPONSES, error_body
from benchmark.sandbox.gateway.http import Refusal, RequestHandler
from benchmark.sandbox.gateway.ledger import Charge, IssuedIds, Ledger, OpenCall, Record
from benchmark.sandbox.gateway.model_request import ModelRequest
from benchmark.sandbox.gateway.providers import (
    ProviderClient,
    ProviderFailure,
    ProviderResponse,
    redact_error,
    redact_key,
)
from benchmark.sandbox.gateway.schema import digest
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
WITHHELD = (
    "The reply was withheld, as this run's track is closed and the reply cites the web, or came "
    "through a key that you gave OpenRouter. Turn off both in the provider's account."
)
_ABOUT_KEY = re.compile(r"key\b|credential|bearer|(access|auth|api)\w*.token", re.IGNORECASE)
_MODEL_OUTPUT = ("choices", "output", "content", "candidates")
_VECTORS = ("data", "embedding", "embeddings", "predictions")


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
        self._key = request.addressed.secret
        self._is_closed = access.network != Network.OPEN
        route = request.route
        self._open = OpenCall(
            route, Charge.of(route, request.deposit), Charge.of(route, request.ceiling)
        )
        self._began = datetime.now(UTC)
        self.is_recorded = False

    def make(
        self, handler: RequestHandler, providers: ProviderClient, headers: dict[str, str]
    ) -> None:
        request = self._request
        self._ledger.open_call(self._open, self._access)
        try:
            with closing(providers.post(request, headers)) as response:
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
        text = redact_key(content, self._key).decode(errors="replace")
        said = redact_error(_error_message(given) or text, self._key)[:MAX_ERROR_CHARACTERS]
        if status < 400:
            status, headers = HTTPStatus.BAD_GATEWAY, {"x-should-retry": "false"}
            body = error_body(api, status, "The provider redirected the call. We do not follow.")
        elif status == HTTPStatus.PAYMENT_REQUIRED and "retry-after" in headers:
            # An agent takes 402 for its spent budget and stops, and no SDK retries it.
            status, headers = HTTPStatus.TOO_MANY_REQUESTS, headers | {"x-should-retry": "true"}
            body = error_body(api, status, f"The provider answered 402, for now: {said}")
        elif status == HTTPStatus.UNAUTHORIZED or (
            status == HTTPStatus.FORBIDDEN and _ABOUT_KEY.search(_error_message(given) or text)
        ):
            # These quote the key in too many ways to be passed on.
            message = f"The provider refused the owner's key for {self._request.route.model}."
            body = error_body(api, status, message)
        elif isinstance(given.get("error"), dict):
            body = redact_error(given, self._key)
        else:
            body = error_body(api, status, f"The provider said: {said}")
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
        tokens = self._tokens(reply, counted=True)
        if self._is_closed and cites_web(reply):
            self._settle(HTTPStatus.FORBIDDEN, reply, tokens, cited_web=True)
            raise Refusal(HTTPStatus.FORBIDDEN, WITHHELD)
        if not self._request.endpoint.writes:  # vectors are large, and of no use to a reader
            reply = {name: value for name, value in reply.items() if name not in _VECTORS}
        self._settle(response.status, reply, tokens)
        handler.reply(response.status, content, response.headers)

    def _pass_stream(self, handler: RequestHandler, response: ProviderResponse) -> None:
        """Pass events on as they come, unless a citation at the end could still bar them."""
        accumulator = self._request.endpoint.accumulator()
        left_at: float | None = None
        held: list[bytes] = []
        watch = StreamWatch(self._request.route.base_url, is_suspect=self._ledger.has_cited_web)
        # Google's SDK cannot read a comment.
        keep_alive = b"" if self._request.endpoint.api == Api.GEMINI else b":\n"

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
                cited_web = watch.cited_web
                if not cited_web:  # a provider can encrypt the same reasoning anew at the end
                    self._issued_ids.add(_stored_ids({"output": accumulator.earlier_items}))
                status = HTTPStatus.FORBIDDEN if cited_web else response.status
                self._settle(status, accumulator.reply, tokens, cited_web=cited_web)

        whole = False
        with suppress(Refusal, OSError):
            handler.start_stream(response.status, response.headers)
            for events in split_events(response.blocks()):
                content = b"".join(self._read_event(event, accumulator) for event in events)
                if self._is_closed:
                    watch.see(content, accumulator.reply)
                if accumulator.ended:
                    settle()
                if self._is_closed and watch.holds:
                    held.append(content)
                    content = keep_alive
                send(content)
                if left_at is not None and time.monotonic() - left_at > LINGER_SECONDS:
                    break
            else:
                whole = True
        settle()
        if watch.cited_web:
            send(self._withheld_event, last=True)
        elif whole:
            send(b"".join(held), last=True)
        if left_at is not None or not whole:
            handler.close_connection = True  # without the last chunk, the client sees the break

    @property
    def _withheld_event(self) -> bytes:
        api = self._request.endpoint.api
        body = json.dumps(error_body(api, HTTPStatus.FORBIDDEN, WITHHELD)).encode()
        return b"%bdata: %b\n\n" % (b"event: error\n" * (api == Api.ANTHROPIC), body)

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
        reported = self._request.endpoint.read_usage(reply)
        if reported and not reported.service_tier:
            reported = replace(reported, service_tier=self._request.service_tier)
        if reported and counted:
            return reported
        known = reported or self._request.deposit
        written = [reply[name] for name in _MODEL_OUTPUT if reply.get(name)]
        output = estimate(len(json.dumps(written))) if written else 0
        return replace(known, output=max(known.output, output), estimated=True, reported_usd=None)

    def _settle(
        self, status: int, reply: Json | None, tokens: Tokens | None, *, cited_web: bool = False
    ) -> None:
        if self.is_recorded:
            return
        request = self._request
        # The ids of a withheld reply would let a later call have the provider recall it.
        if request.endpoint in (RESPONSES, COMPACT) and reply and not cited_web:
            self._issued_ids.add(_stored_ids(reply))
        charge = Charge.of(request.route, tokens) if tokens else None
        line = transcript_line(
            self._began,
            request.path,
            status,
            reply,
            request.content,
            model=request.route.model,
            tokens=tokens and asdict(tokens),
            cost_usd=charge and charge.cost_usd,
            changes=request.changes + ["withheld the reply"] * cited_web,
        )
        reason = WITHHELD if cited_web else _error_message(reply or {})
        refusal = f"{status:d} {reason}" if reason or status >= 400 else ""
        record = Record(redact_key(line, self._key), refusal, request.left_out, cited_web)
        self.is_recorded = True
        self._ledger.close_call(self._open, self._access, charge, record)


def _error_message(body: Json) -> str:
    error = body.get("error")
    message = error.get("message") if isinstance(error, dict) else error
    return message if isinstance(message, str) else ""


def _stored_ids(response: Json) -> list[str]:
    output = response.get("output")
    items = [response, *(output if isinstance(output, list) else [])]
    ids = []
    for item in (each for each in items if isinstance(each, dict)):
        ids += [item.get("id"), item.get("call_id")]
        if encrypted := item.get("encrypted_content"):
            ids.append(digest(str(encrypted)))
    return [each for each in ids if isinstance(each, str) and each.isascii()]
