"""The connections to model providers. Only here is a key sent, and it is kept out of all replies.

We never search for arbitrary pieces of the key. An agent can make a provider quote it, and would
learn the key letter by letter from which of its guesses were hidden.
"""

import json
import logging
import re
import socket
from collections.abc import Iterator
from email.message import Message
from http import HTTPStatus
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection
from urllib3.exceptions import (
    ConnectTimeoutError,
    HTTPError,
    LocationValueError,
    ProxyError,
    SSLError,
)

from benchmark.outbound import Connections
from benchmark.sandbox.access import Api, Route
from benchmark.sandbox.gateway.endpoints import FIRST_ANTHROPIC_VERSION
from benchmark.sandbox.gateway.http import BLOCK_BYTES, Refusal
from benchmark.sandbox.gateway.model_request import ModelRequest
from graders.units import MIB

HIDDEN = "[hidden]"
# A shorter key is a placeholder such as `EMPTY`, and hiding that word would spoil replies.
SHORTEST_SECRET = 12
PREFIX_LENGTH = 4

_WORD = re.compile(r"[\w*.…•+/=-]+")
_MASK = re.compile(r"\*\*\*|•••|(\.\.\.|…)\w|\w{4}(\.\.\.|…)")
CONNECT_SECONDS = 15
SILENCE_SECONDS = 30 * 60
MAX_REPLY_BYTES = 256 * MIB
POOLED_CONNECTIONS = 64
_SENT_HEADERS = {
    # Codex's tell the provider how to read its request, and where its prompt is cached.
    Api.OPENAI: ("session-id", "x-codex-beta-features", "x-openai-internal-codex-responses-lite"),
    Api.ANTHROPIC: ("anthropic-version", "anthropic-beta"),
    Api.GEMINI: (),
}
_UNREACHED = (ConnectTimeoutError, LocationValueError, ProxyError, SSLError)
_RETURNED_HEADERS = re.compile(
    r"content-type|(x-)?request-id|retry-after(-ms)?|x-should-retry|(x|anthropic)-ratelimit-[a-z-]+"
)
_HEADER_VALUE = re.compile(r"[ -~]{0,8192}")


def redact_key(content: bytes, key: str) -> bytes:
    if len(key) >= SHORTEST_SECRET:
        escaped = json.dumps(key)[1:-1]
        for form in {key, escaped, escaped.replace("/", r"\/")}:
            content = content.replace(form.encode(errors="replace"), HIDDEN.encode())
    return content


def redact_error(error: Any, key: str) -> Any:
    """An error without the key, whether whole, cut short or masked as in `sk-ab***yz`."""
    if isinstance(error, dict):
        return {name: redact_error(value, key) for name, value in error.items()}
    if isinstance(error, list):
        return [redact_error(value, key) for value in error]
    if not (key and isinstance(error, str)):
        return error

    def hide(match: re.Match[str]) -> str:
        word = match[0]
        if len(key) < SHORTEST_SECRET:
            return HIDDEN if word.strip(".") == key else word
        return HIDDEN if key[:PREFIX_LENGTH] in word or _MASK.search(word) else word

    return _WORD.sub(hide, error.replace(key, HIDDEN) if len(key) >= SHORTEST_SECRET else error)


# It quotes a provider's headers when they are malformed, and they can hold the key.
logging.getLogger("urllib3.connection").setLevel(logging.ERROR)


class ProviderFailure(Refusal):
    """No whole answer came. The library's own message is left out: it can quote a header."""

    def __init__(self, route: Route, cause: Exception) -> None:
        self.reached = not isinstance(cause, _UNREACHED)
        what = "broke off" if self.reached else "cannot be reached"
        message = f"The provider of {route.model} {what} ({type(cause).__name__})."
        super().__init__(HTTPStatus.BAD_GATEWAY, message, retry=True)


class ProviderResponse:
    def __init__(self, request: ModelRequest, response: urllib3.BaseHTTPResponse) -> None:
        key = request.addressed.secret
        self._route = request.route
        self._response = response
        self.status = response.status
        self.headers: dict[str, str] = {
            name.lower(): redact_error(value, key) if key in value else value
            for name, value in response.headers.items()
            if _RETURNED_HEADERS.fullmatch(name.lower()) and _HEADER_VALUE.fullmatch(value)
        }
        self.is_stream = self.headers.get("content-type", "").startswith("text/event-stream")

    def blocks(self) -> Iterator[bytes]:
        """The body, as it arrives."""
        size = 0
        try:
            while block := self._response.read1(BLOCK_BYTES, decode_content=True):
                size += len(block)
                if size > MAX_REPLY_BYTES:
                    message = f"The provider's reply is larger than {MAX_REPLY_BYTES:,} bytes."
                    raise Refusal(HTTPStatus.BAD_GATEWAY, message)
                yield block
        except (HTTPError, OSError) as error:
            raise ProviderFailure(self._route, error) from None

    def close(self) -> None:
        """Hang up on an unfinished body, which makes the provider stop writing it."""
        self._response.close()
        self._response.release_conn()


class ProviderClient:
    def __init__(self) -> None:
        self._pool = Connections(
            num_pools=32,
            maxsize=POOLED_CONNECTIONS,
            retries=False,  # the agent's SDK decides, and each try is metered
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=SILENCE_SECONDS),
            socket_options=[
                *HTTPConnection.default_socket_options,
                # Routers forget a connection that is silent while a model thinks.
                (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
                (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60),
            ],
        )

    def post(self, request: ModelRequest, headers: dict[str, str]) -> ProviderResponse:
        try:
            response = self._pool.post(request.addressed.url, request.content, headers)
        except (HTTPError, OSError) as error:
            raise ProviderFailure(request.route, error) from None
        return ProviderResponse(request, response)

    def close(self) -> None:
        self._pool.close()


def headers_for(request: ModelRequest, given: Message) -> dict[str, str]:
    headers = {"content-type": "application/json", "user-agent": "medalboard-gateway"}
    if request.endpoint.api == Api.ANTHROPIC:
        headers["anthropic-version"] = FIRST_ANTHROPIC_VERSION
    for name in _SENT_HEADERS[request.endpoint.api]:
        if value := ",".join(given.get_all(name, [])):
            if not _HEADER_VALUE.fullmatch(value):
                raise Refusal(HTTPStatus.BAD_REQUEST, f"The header {name} is malformed.")
            headers[name] = value
    if not _HEADER_VALUE.fullmatch(request.addressed.secret):
        message = f"The owner's key for {request.route.model} has a character that no key has."
        raise Refusal(HTTPStatus.UNAUTHORIZED, message)
    return headers | request.addressed.headers
