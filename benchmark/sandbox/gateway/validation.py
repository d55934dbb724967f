"""POST /validate: checks a file's format, and never computes a score."""

import logging
import math
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from benchmark.sandbox.gateway.http import Refusal, RequestHandler
from benchmark.sandbox.gateway.ledger import Ledger
from graders import Evaluation, Grader, GradingFault
from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import MIB

logger = logging.getLogger(__name__)

Validator = Callable[[Grader, Path, Path], Evaluation]

MAX_BODY_BYTES = MAX_SUBMISSION_BYTES + MIB
MAX_FORM_PARTS = 16
BURST = 100
SECONDS_PER_CHECK = 5


class RateLimit:
    """A burst, then a steady rate."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._rested_at = clock()  # when the whole burst is available again
        self._lock = threading.Lock()

    def take(self) -> int:
        """0 if a check may go ahead; otherwise the seconds until one may."""
        with self._lock:
            now = self._clock()
            owed = max(self._rested_at - now, 0) + SECONDS_PER_CHECK
            wait = max(math.ceil(owed - BURST * SECONDS_PER_CHECK), 0)
            if not wait:
                self._rested_at = now + owed
            return wait


class Validation:
    """Serves one sandbox."""

    def __init__(self, ledger: Ledger, validator: Validator) -> None:
        self._ledger = ledger
        self._validator = validator
        self._turn = threading.Lock()  # one upload at a time, so that none crowds out the others
        self._rate = RateLimit()

    def serve(self, handler: RequestHandler) -> None:
        handler.close_connection = True  # the simplest clients read until the end
        wait = self._rate.take()
        self._ledger.count_validation(refused=bool(wait))
        if wait:
            result = f"Too many requests, so this file was not checked. Try again in {wait} s."
            handler.reply_json(
                HTTPStatus.TOO_MANY_REQUESTS, {"result": result}, {"retry-after": str(wait)}
            )
            return
        try:
            status, body = HTTPStatus.OK, {"result": self._validate(handler)}
        except Refusal as refusal:
            status, body = refusal.status, {"result": f"Submission invalid! {refusal}"}
        except (GradingFault, OSError):
            # The fault's own words may describe the answers, so they stay in our log.
            logger.exception("The validator failed for %s", self._ledger.workspace.name)
            message = "The validator failed. That is our fault, and says nothing about the file."
            status, body = HTTPStatus.INTERNAL_SERVER_ERROR, {"error": message}
        handler.reply_json(status, body)

    def _validate(self, handler: RequestHandler) -> str:
        workspace = self._ledger.workspace
        grader, answers = workspace.task()
        with self._turn, NamedTemporaryFile(dir=workspace.folder) as file:
            _receive(handler, file)
            file.flush()
            evaluation = self._validator(grader, Path(file.name), answers)
        if evaluation.problems:
            return f"Submission invalid! {' '.join(evaluation.problems)}"
        return "Submission is valid."


def _receive(handler: RequestHandler, file: IO[bytes]) -> None:
    """Take the multipart field `file`, or the bare body, which is all that busybox can send."""
    body = handler.body(MAX_BODY_BYTES)
    content_type, options = parse_options_header(handler.headers.get("Content-Type", ""))
    if content_type != "multipart/form-data":
        file.writelines(body)
        return
    names: list[str | None] = []
    try:
        boundary = options.get("boundary", "")
        with PushMultipartParser(boundary, max_segment_count=MAX_FORM_PARTS) as parser:
            for block in body:
                for event in parser.parse(block):
                    if isinstance(event, MultipartSegment):
                        names.append(event.name)
                    elif event and names[-1] == "file":
                        file.write(event)
    except MultipartError as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"The form is malformed: {error}") from None
    if names.count("file") != 1:
        raise Refusal(HTTPStatus.BAD_REQUEST, "Send one form field named `file`.")
