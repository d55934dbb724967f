"""Reading an agent's HTTP request and writing our answer."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from graders.units import KIB

BLOCK_BYTES = 256 * KIB


class Refusal(Exception):
    """Its message is for the agent. Each service puts it in the shape that its clients read."""

    def __init__(self, status: HTTPStatus, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.retry = retry


def unavailable() -> Refusal:
    message = "The gateway cannot serve this now. That is our fault; try again."
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message, retry=True)


def printable(text: str) -> str:
    """Fit for a header, whatever the agent or an operator put in it."""
    return "".join(each if " " <= each <= "~" else ascii(each)[1:-1] for each in text)


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # for keep-alive, and curl's `Expect: 100-continue`
    timeout = 60
    _unread: int | None = 0  # of the body; None when its length is not known

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        length = ",".join(self.headers.get_all("Content-Length", ["0"]))
        known = length.isascii() and length.isdigit() and len(length) < 20
        self._unread = int(length) if known and "Transfer-Encoding" not in self.headers else None
        return True

    def body(self, limit: int) -> Iterator[bytes]:
        if self._unread is None:
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "The request needs a Content-Length.")
        if self._unread > limit:
            message = f"The request is larger than {limit:,} bytes."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        return self._blocks()

    def _blocks(self) -> Iterator[bytes]:
        while self._unread:
            try:
                block = self.rfile.read(min(self._unread, BLOCK_BYTES))
            except OSError:
                block = b""
            if not block:
                self._unread = None
                raise Refusal(HTTPStatus.BAD_REQUEST, "The upload was cut short.")
            self._unread -= len(block)
            yield block

    def reply_json(
        self, status: int, body: object, headers: Mapping[str, str] | None = None, phrase: str = ""
    ) -> None:
        content = json.dumps(body).encode() + b"\n"
        self.reply(status, content, {**(headers or {}), "content-type": "application/json"}, phrase)

    def reply(
        self, status: int, content: bytes, headers: Mapping[str, str], phrase: str = ""
    ) -> None:
        """`phrase` follows the status, and is all that some clients show of an error."""
        if self._unread != 0:
            self.close_connection = True
        head = self._head(status, {**headers, "content-length": str(len(content))}, phrase)
        self.wfile.write(head if self.command == "HEAD" else head + content)
        # Most clients read no answer until their upload is taken.
        with suppress(Refusal):
            for _ in self._blocks():
                pass

    def start_reply(self, status: int, length: int, headers: Mapping[str, str]) -> None:
        """The caller writes the body."""
        if self._unread != 0:
            self.close_connection = True
        self.wfile.write(self._head(status, {**headers, "content-length": str(length)}))

    def start_stream(self, status: int, headers: Mapping[str, str]) -> None:
        self._chunked = self.request_version == "HTTP/1.1"
        if not self._chunked:
            self.close_connection = True
        framing = {"transfer-encoding": "chunked"} if self._chunked else {}
        self.wfile.write(self._head(status, {**headers, **framing}))

    def stream(self, content: bytes, *, last: bool = False) -> None:
        if self._chunked:
            content = b"%x\r\n%b\r\n" % (len(content), content) if content else b""
            content += b"0\r\n\r\n" if last else b""
        self.wfile.write(content)

    def _head(self, status: int, headers: Mapping[str, str], phrase: str = "") -> bytes:
        self.log_request(status)
        phrase = printable(phrase) or self.responses.get(status, ("",))[0]
        lines = [f"HTTP/1.1 {status:d} {phrase}", *(f"{k}: {v}" for k, v in headers.items())]
        if self.close_connection:
            lines.append("connection: close")
        return "\r\n".join([*lines, "", ""]).encode("latin-1")
