"""The model endpoints, the paths at which clients look for them, and the shapes of their errors."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from urllib.parse import unquote

from benchmark.sandbox.access import Api
from benchmark.sandbox.gateway import (
    anthropic_schema,
    gemini_schema,
    openai_schema,
    streams,
    tokens,
)
from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.schema import Rule
from benchmark.sandbox.gateway.streams import Json

MODEL_PATHS = ("/v1/", "/v1alpha/", "/v1beta/", "/v1beta1/", "/openai/")
FIRST_ANTHROPIC_VERSION = "2023-06-01"
_ERROR_TYPES = {
    401: ("authentication_error", "UNAUTHENTICATED"),
    402: ("billing_error", "FAILED_PRECONDITION"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    413: ("request_too_large", "INVALID_ARGUMENT"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
}
# OpenAI's API, as Azure and Google offer it.
_OPENAI_PREFIX = re.compile(r"^/(v1beta/openai|openai(/v1|/deployments/(?P<model>[^/]+))?)(?=/)")
_GEMINI_PATH = re.compile(
    r"/(?P<version>v1|v1alpha|v1beta1?)(/projects/[^/]+/locations/[^/]+)?(/publishers/google)?"
    r"/models/(?P<model>.+)(?P<method>:\w+)"
)


@dataclass(frozen=True)
class Endpoint:
    path: str  # for Gemini, what follows the model's name
    api: Api
    allowed: Rule
    accumulator: type[streams.Accumulator] = streams.ChatAccumulator
    writes: bool = True
    free: bool = False

    @property
    def read_usage(self) -> Callable[[Json], tokens.Tokens | None]:
        return {
            Api.OPENAI: tokens.from_openai,
            Api.ANTHROPIC: tokens.from_anthropic,
            Api.GEMINI: tokens.from_gemini,
        }[self.api]

    def is_served_by(self, api: Api) -> bool:
        """Google also takes chats and embeddings in OpenAI's form, with the same key."""
        return api == self.api or (api == Api.GEMINI and self in (CHAT, EMBEDDINGS))


CHAT = Endpoint("/v1/chat/completions", Api.OPENAI, openai_schema.CHAT)
COMPLETIONS = Endpoint("/v1/completions", Api.OPENAI, openai_schema.COMPLETIONS)
RESPONSES = Endpoint(
    "/v1/responses", Api.OPENAI, openai_schema.RESPONSES, streams.ResponseAccumulator
)
COMPACT = Endpoint("/v1/responses/compact", Api.OPENAI, openai_schema.RESPONSES)
EMBEDDINGS = Endpoint("/v1/embeddings", Api.OPENAI, openai_schema.EMBEDDINGS, writes=False)
MESSAGES = Endpoint(
    "/v1/messages", Api.ANTHROPIC, anthropic_schema.MESSAGES, streams.MessageAccumulator
)
COUNT_TOKENS = Endpoint(
    "/v1/messages/count_tokens", Api.ANTHROPIC, anthropic_schema.MESSAGES, writes=False, free=True
)
STREAM_CONTENT = Endpoint(
    ":streamGenerateContent", Api.GEMINI, gemini_schema.GENERATE, streams.ContentAccumulator
)
ENDPOINTS = {
    each.path: each
    for each in (
        *(CHAT, COMPLETIONS, RESPONSES, COMPACT, EMBEDDINGS, MESSAGES, COUNT_TOKENS),
        Endpoint(":generateContent", Api.GEMINI, gemini_schema.GENERATE),
        STREAM_CONTENT,
        Endpoint(":countTokens", Api.GEMINI, gemini_schema.COUNT_TOKENS, writes=False, free=True),
        Endpoint(":embedContent", Api.GEMINI, gemini_schema.EMBED, writes=False),
        Endpoint(":batchEmbedContents", Api.GEMINI, gemini_schema.BATCH_EMBED, writes=False),
        Endpoint(":predict", Api.GEMINI, gemini_schema.PREDICT, writes=False),
    )
}


@dataclass(frozen=True)
class Target:
    """What a request's URL asks for."""

    endpoint: Endpoint
    model: str | None = None  # if the path names it
    version: str = ""  # of Gemini's or Anthropic's API
    is_beta: bool = False

    @classmethod
    def of(cls, url: str, headers: Message) -> "Target":
        path, _, query = url.partition("?")
        path, parameters = unquote(path), query.split("&")
        if (gemini := _GEMINI_PATH.fullmatch(path)) and gemini["method"] in ENDPOINTS:
            endpoint = ENDPOINTS[gemini["method"]]
            if endpoint is STREAM_CONTENT and "alt=sse" not in parameters:
                raise Refusal(HTTPStatus.BAD_REQUEST, "A stream needs ?alt=sse.")
            return cls(endpoint, gemini["model"], gemini["version"])
        prefix = _OPENAI_PREFIX.match(path)
        if found := ENDPOINTS.get(_OPENAI_PREFIX.sub("/v1", path)):
            version = headers.get("anthropic-version", FIRST_ANTHROPIC_VERSION)
            return cls(found, prefix and prefix["model"], version, "beta=true" in parameters)
        paths = ", ".join(describe_paths(api) for api in Api)
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is GET /v1/models, and POST {paths}.")


def describe_paths(api: Api) -> str:
    paths = ", ".join(path for path, each in ENDPOINTS.items() if each.api == api)
    return f"/v1beta/models/NAME{paths}" if api == Api.GEMINI else paths


def error_body(api: Api, status: int, message: str) -> Json:
    usual = (
        ("invalid_request_error", "INVALID_ARGUMENT")
        if status < 500
        else ("api_error", "UNAVAILABLE")
    )
    kind, googles = _ERROR_TYPES.get(status, usual)
    if api == Api.ANTHROPIC:
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api == Api.GEMINI:
        return {"error": {"code": int(status), "message": message, "status": googles}}
    code = "insufficient_quota" if status == 402 else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
