"""The model endpoints, and how each API words an error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmark.sandbox.access import Api
from benchmark.sandbox.gateway import allowed_anthropic, allowed_openai, streams, tokens
from benchmark.sandbox.gateway.screening import Rule


@dataclass(frozen=True)
class Endpoint:
    path: str
    api: Api
    allowed: Rule
    assembly: type[streams.Assembly] = streams.ChatAssembly
    writes: bool = True
    free: bool = False

    @property
    def provider_path(self) -> str:
        """OpenAI's base URL ends in its version, and Anthropic's does not."""
        return self.path.removeprefix("/v1") if self.api == Api.OPENAI else self.path

    @property
    def read_usage(self) -> Callable[[Any], tokens.Tokens | None]:
        return tokens.from_openai if self.api == Api.OPENAI else tokens.from_anthropic


CHAT = Endpoint("/v1/chat/completions", Api.OPENAI, allowed_openai.CHAT)
RESPONSES = Endpoint(
    "/v1/responses", Api.OPENAI, allowed_openai.RESPONSES, streams.ResponseAssembly
)
EMBEDDINGS = Endpoint("/v1/embeddings", Api.OPENAI, allowed_openai.EMBEDDINGS, writes=False)
MESSAGES = Endpoint(
    "/v1/messages", Api.ANTHROPIC, allowed_anthropic.MESSAGES, streams.MessageAssembly
)
COUNT_TOKENS = Endpoint(
    "/v1/messages/count_tokens", Api.ANTHROPIC, allowed_anthropic.MESSAGES, writes=False, free=True
)
ENDPOINTS = {each.path: each for each in (CHAT, RESPONSES, EMBEDDINGS, MESSAGES, COUNT_TOKENS)}

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


def error_body(api: Api, status: int, message: str) -> streams.Json:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    if api == Api.ANTHROPIC:
        return {"type": "error", "error": {"type": kind, "message": message}}
    code = "insufficient_quota" if status == 402 else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
