"""The model endpoints, and an agent's request to one, checked and rewritten for the provider."""

import json
from collections.abc import Callable, Container
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Self

from benchmark.sandbox.access import Access, Api, Route
from benchmark.sandbox.gateway import anthropic_schema, openai_schema, streams, tokens
from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.schema import Context, Rule
from benchmark.sandbox.gateway.streams import Json, parse_object
from benchmark.sandbox.gateway.tokens import Tokens, count, estimate
from graders.units import MIB

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}
MAX_REQUEST_BYTES = 32 * MIB
MAX_JSON_MARKS = 1_000_000  # commas and opening brackets, which bound the memory of parsing
ATTACHMENT_TOKENS = 2_000
USUAL_OUTPUT_LIMIT = 32_000


@dataclass(frozen=True)
class Endpoint:
    path: str
    api: Api
    allowed: Rule
    accumulator: type[streams.Accumulator] = streams.ChatAccumulator
    writes: bool = True
    free: bool = False

    @property
    def provider_path(self) -> str:
        """OpenAI's base URL ends in its version, and Anthropic's does not."""
        return self.path.removeprefix("/v1") if self.api == Api.OPENAI else self.path

    @property
    def read_usage(self) -> Callable[[Any], tokens.Tokens | None]:
        return tokens.from_openai if self.api == Api.OPENAI else tokens.from_anthropic


CHAT = Endpoint("/v1/chat/completions", Api.OPENAI, openai_schema.CHAT)
RESPONSES = Endpoint(
    "/v1/responses", Api.OPENAI, openai_schema.RESPONSES, streams.ResponseAccumulator
)
EMBEDDINGS = Endpoint("/v1/embeddings", Api.OPENAI, openai_schema.EMBEDDINGS, writes=False)
MESSAGES = Endpoint(
    "/v1/messages", Api.ANTHROPIC, anthropic_schema.MESSAGES, streams.MessageAccumulator
)
COUNT_TOKENS = Endpoint(
    "/v1/messages/count_tokens", Api.ANTHROPIC, anthropic_schema.MESSAGES, writes=False, free=True
)
ENDPOINTS = {each.path: each for each in (CHAT, RESPONSES, EMBEDDINGS, MESSAGES, COUNT_TOKENS)}


def error_body(api: Api, status: int, message: str) -> streams.Json:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    if api == Api.ANTHROPIC:
        return {"type": "error", "error": {"type": kind, "message": message}}
    code = "insufficient_quota" if status == 402 else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


@dataclass(frozen=True)
class ModelRequest:
    endpoint: Endpoint
    route: Route
    content: bytes
    input_estimate: int
    output_limit: int
    hides_usage: bool  # we asked for a stream's usage, and the agent did not

    @classmethod
    def parse(
        cls, endpoint: Endpoint, content: bytes, access: Access, issued_ids: Container[object]
    ) -> Self:
        if len(content) > MAX_JSON_MARKS and sum(map(content.count, b",[{")) > MAX_JSON_MARKS:
            message = f"The request has more than {MAX_JSON_MARKS:,} commas and brackets."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        given = parse_object(content)
        if given is None:
            raise Refusal(HTTPStatus.BAD_REQUEST, "The request must be a JSON object.")
        route = _route(endpoint, given.get("model"), access)
        context = Context(issued_ids)
        body = endpoint.allowed(given, "", context) | {"model": route.model}

        hides_usage = False
        if endpoint is CHAT and body.get("stream"):
            options = body.get("stream_options") or {}
            hides_usage = not options.get("include_usage")
            body["stream_options"] = options | {"include_usage": True}

        # The provider gets what we understood, so it cannot read the same bytes another way.
        try:
            content = json.dumps(body, allow_nan=False, separators=(",", ":")).encode()
        except (ValueError, RecursionError):
            message = "The request has a number that is not finite, or is nested too deeply."
            raise Refusal(HTTPStatus.BAD_REQUEST, message) from None
        text = estimate(len(content) - context.attachment_characters)
        read = text + context.attachments * ATTACHMENT_TOKENS
        written = _output_limit(body) if endpoint.writes else 0
        return cls(endpoint, route, content, read, written, hides_usage)

    @property
    def deposit(self) -> Tokens:
        return Tokens() if self.endpoint.free else Tokens(self.input_estimate, estimated=True)

    @property
    def ceiling(self) -> Tokens:
        return Tokens(self.deposit.input, self.output_limit)


def _route(endpoint: Endpoint, name: object, access: Access) -> Route:
    if not isinstance(name, str):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The request must name a `model`.")
    route = access.routes.get(name)
    if route is None:
        names = ", ".join(access.routes) or "none"
        message = f"This run has no model {name[:100]!r}. Its models: {names}."
        raise Refusal(HTTPStatus.NOT_FOUND, message)
    if route.api != endpoint.api:
        paths = ", ".join(path for path, each in ENDPOINTS.items() if each.api == route.api)
        message = f"{name!r} speaks the {route.api} API, and the gateway does not translate."
        raise Refusal(HTTPStatus.BAD_REQUEST, f"{message} Use {paths}.")
    return route


def _output_limit(body: Json) -> int:
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    limit = max(count(body, name) for name in names) or USUAL_OUTPUT_LIMIT
    return limit * max(count(body, "n"), 1)
