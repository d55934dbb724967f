"""The one service that agents can reach. It checks a file's format, and never computes a score."""

import json
import logging
import os
import socketserver
import threading
import weakref
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from benchmark.sandbox.access import Access
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace, gateway_dir
from graders import Evaluation, Grader, GradingFault
from graders.limits import MAX_SUBMISSION_BYTES

logger = logging.getLogger(__name__)

Validator = Callable[[Grader, Path, Path], Evaluation]

MAX_BODY_BYTES = MAX_SUBMISSION_BYTES + 1024**2
MAX_FORM_PARTS = 16
CONCURRENT_CHECKS = 2
BLOCK_BYTES = 256 * 1024


class Gateway(socketserver.ThreadingUnixStreamServer):
    """Serves every sandbox under `root`. It keeps no state, so it can restart at any time."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, root: Path, validator: Validator, access: Callable[[str], Access] = lambda _: Access()
    ) -> None:
        self.access = access
        self.root = root
        self.validator = validator
        self.checks = threading.Semaphore(CONCURRENT_CHECKS)
        self._turns: weakref.WeakValueDictionary[str, threading.Semaphore]
        self._turns = weakref.WeakValueDictionary()
        self._turns_lock = threading.Lock()

        path = gateway_dir(root) / protocol.SOCKET
        path.unlink(missing_ok=True)
        # A socket's path may have 107 bytes at most, so it is bound through its open folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            super().__init__(f"/proc/self/fd/{folder}/{path.name}", _Handler)
        finally:
            os.close(folder)
        path.chmod(0o666)

    def turn(self, sandbox_name: str) -> threading.Semaphore:
        """One upload at a time for each agent, so that none can crowd out the others."""
        with self._turns_lock:
            return self._turns.setdefault(sandbox_name, threading.Semaphore())


class _BadRequest(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: Gateway
    protocol_version = "HTTP/1.1"  # so that curl's `Expect: 100-continue` is answered
    timeout = 60

    def handle(self) -> None:
        try:
            name = self.rfile.readline(200).decode().strip()  # the sidecar's first line
            self.space = Workspace(self.server.root, name)
            super().handle()
        except (OSError, ValueError) as error:
            logger.debug("Dropped a connection: %s", error)

    def do_GET(self) -> None:
        if self.path == "/health":
            self._reply(HTTPStatus.OK, {"status": "running"})
        else:
            self._not_found()

    def do_POST(self) -> None:
        if self.path != "/validate":
            self._not_found()
            return
        try:
            self._reply(HTTPStatus.OK, {"result": self._validate()})
        except _BadRequest as error:
            self._reply(error.status, {"result": f"Submission invalid! {error}"})
        except GradingFault:
            # The fault's own words may describe the answers, so they stay in our log.
            logger.exception("The validator failed for %s", self.space.name)
            message = "The validator failed. That is our fault, and says nothing about the file."
            self._reply(HTTPStatus.INTERNAL_SERVER_ERROR, {"error": message})

    def _validate(self) -> str:
        grader, answers = self.space.task()
        turn = self.server.turn(self.space.name)
        with turn, NamedTemporaryFile(dir=self.space.folder) as file:
            self._receive(file)
            file.flush()
            with self.server.checks:
                evaluation = self.server.validator(grader, Path(file.name), answers)
        if evaluation.problems:
            return f"Submission invalid! {' '.join(evaluation.problems)}"
        return "Submission is valid."

    def _receive(self, file: IO[bytes]) -> None:
        """Take the multipart field `file`, or the bare body, which is all that busybox can send."""
        content_type, options = parse_options_header(self.headers.get("Content-Type", ""))
        if content_type != "multipart/form-data":
            file.writelines(self._body())
            return
        names: list[str | None] = []
        try:
            boundary = options.get("boundary", "")
            with PushMultipartParser(boundary, max_segment_count=MAX_FORM_PARTS) as parser:
                for block in self._body():
                    for event in parser.parse(block):
                        if isinstance(event, MultipartSegment):
                            names.append(event.name)
                        elif event and names[-1] == "file":
                            file.write(event)
        except MultipartError as error:
            raise _BadRequest(HTTPStatus.BAD_REQUEST, f"The form is malformed: {error}") from None
        if names.count("file") != 1:
            raise _BadRequest(HTTPStatus.BAD_REQUEST, "Send one form field named `file`.")

    def _body(self) -> Iterator[bytes]:
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit() and len(length) < 20):
            raise _BadRequest(HTTPStatus.LENGTH_REQUIRED, "The request needs a Content-Length.")
        left = int(length)
        if left > MAX_BODY_BYTES:
            message = f"The file is larger than {MAX_SUBMISSION_BYTES:,} bytes."
            raise _BadRequest(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        while left:
            block = self.rfile.read(min(left, BLOCK_BYTES))
            if not block:
                raise _BadRequest(HTTPStatus.BAD_REQUEST, "The upload was cut short.")
            left -= len(block)
            yield block

    def _not_found(self) -> None:
        self._reply(HTTPStatus.NOT_FOUND, {"error": "There is GET /health and POST /validate."})

    def _reply(self, status: HTTPStatus, body: dict[str, str]) -> None:
        content = json.dumps(body).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug("%s: %r", self.space.name, format % args)
