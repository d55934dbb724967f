"""One call to an OpenAI-compatible model. No error repeats what the provider or a library said,
since either can quote the key."""

import json
import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError

from benchmark.outbound import Connections
from benchmark.sandbox.gateway.providers import redact_key
from graders.units import KIB, MIB

CONNECT_SECONDS = 15
REPLY_SECONDS = 300
MAX_REPLY_BYTES = MIB
MAX_REPLY_TOKENS = 8192  # a reasoning model's thinking counts too
BLOCK_BYTES = 64 * KIB
PATH = "/chat/completions"
# Each is left out when the model refuses it.
OPTIONAL_PARAMETERS: dict[str, Any] = {
    "temperature": 0,
    "response_format": {"type": "json_object"},
    "max_completion_tokens": MAX_REPLY_TOKENS,
}
BAD_REQUESTS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
MODERATED = re.compile(rb"moderat|flagged|guardrail|content.?(policy|filter)", re.IGNORECASE)
TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class UnusableReply(Exception):
    """There is no answer for this chunk, though there may be for others."""


class JudgeRefused(Exception):
    """No chunk will be answered until the settings change."""


class JudgeUnavailable(Exception):
    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Judge:
    url: str  # as OpenAI's SDK would be given it
    model: str
    key: str = field(default="", repr=False)

    def ask(self, messages: list[dict[str, str]]) -> str:
        optional = OPTIONAL_PARAMETERS
        while True:
            status, body = self._post({"model": self.model, "messages": messages, **optional})
            if status == HTTPStatus.OK:
                return _reply_text(body)
            if status == HTTPStatus.FORBIDDEN and MODERATED.search(body):
                raise UnusableReply("its provider's moderation refused the text")
            if status not in BAD_REQUESTS:
                raise JudgeRefused(f"it answered HTTP {status}, so check its URL, model and key")
            if not optional:
                raise UnusableReply(f"it answered HTTP {status}, so chunks may be too long for it")
            not_refused = {
                name: value for name, value in optional.items() if name.encode() not in body
            }
            optional = not_refused if not_refused != optional else {}

    def _post(self, request: dict[str, Any]) -> tuple[int, bytes]:
        if not re.fullmatch(r"[!-~]*", self.key):
            raise JudgeRefused("its key has a character that no key has")
        headers = {"authorization": f"Bearer {self.key}"} if self.key else {}
        headers["content-type"] = "application/json"
        url = self.url.rstrip("/").removesuffix(PATH) + PATH
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=REPLY_SECONDS)
        try:
            with (
                closing(Connections(retries=False, timeout=timeout)) as connections,
                connections.post(url, json.dumps(request).encode(), headers) as response,
            ):
                status = response.status
                asked = re.fullmatch(r"[0-9]{1,9}", response.headers.get("retry-after", ""))
                is_transient = status in TRANSIENT_STATUSES or (status >= 400 and asked)
                if is_transient or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise JudgeUnavailable(
                        f"it answered HTTP {status}", int(asked[0]) if asked else 0
                    )
                return status, redact_key(_read_body(response), self.key)
        except (HTTPError, OSError) as error:
            raise JudgeUnavailable(f"it could not be reached ({type(error).__name__})") from None


def _read_body(response: urllib3.BaseHTTPResponse) -> bytes:
    body, deadline = bytearray(), time.monotonic() + REPLY_SECONDS
    while block := response.read1(BLOCK_BYTES, decode_content=True):
        body += block
        if len(body) > MAX_REPLY_BYTES:
            raise UnusableReply(f"its reply was over {MAX_REPLY_BYTES:,} bytes")
        if time.monotonic() > deadline:
            raise JudgeUnavailable(f"its reply took over {REPLY_SECONDS} seconds")
    return bytes(body)


def _reply_text(body: bytes) -> str:
    try:
        content = json.loads(body)["choices"][0]["message"]["content"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UnusableReply("its reply was not a chat completion") from None
    if not isinstance(content, str):
        raise UnusableReply("its reply had no text")
    return content
