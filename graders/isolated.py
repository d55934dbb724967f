"""Grade in a fresh process under a memory and a time cap.

The child is spawned, never forked, not even from an idle process that has the libraries loaded:
polars starts threads as it is imported, and they do not survive a fork.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO, Any

from graders.declaration import Grader
from graders.digest import Digest
from graders.errors import GradingFault
from graders.evaluation import Evaluation
from graders.limits import describe_bytes
from graders.process import resident_bytes

_POLL_SECONDS = 0.01
_CRASH_DETAIL_BYTES = 2_000


def evaluate_isolated(
    grader: Grader, submission: Path, answers: Path, *, memory_bytes: int, seconds: float
) -> Evaluation:
    return _evaluation(_run("evaluate", grader, submission, answers, memory_bytes, seconds))


def validate_isolated(
    grader: Grader, submission: Path, answers: Path, *, memory_bytes: int, seconds: float
) -> Evaluation:
    return _evaluation(_run("validate", grader, submission, answers, memory_bytes, seconds))


def digest_isolated(
    grader: Grader, submission: Path, answers: Path, *, memory_bytes: int, seconds: float
) -> Digest | None:
    reply = _run("digest", grader, submission, answers, memory_bytes, seconds)
    return Digest(**reply) if reply else None


def _evaluation(reply: dict[str, Any]) -> Evaluation:
    return Evaluation(reply["score"], tuple(reply["problems"]), tuple(reply["notices"]))


def _run(
    task: str, grader: Grader, submission: Path, answers: Path, memory_bytes: int, seconds: float
) -> dict[str, Any]:
    request = {
        "task": task,
        "grader": grader.to_dict(),
        "submission": str(submission),
        "answers": str(answers),
        "seconds": seconds,
    }
    with tempfile.TemporaryDirectory(prefix="medalboard-grading-") as folder:
        request_path, reply_path = Path(folder, "request.json"), Path(folder, "reply.json")
        request_path.write_text(json.dumps(request))
        with Path(folder, "output").open("w+b") as output:
            with _spawn(request_path, reply_path, output) as child:
                try:
                    _watch(child, memory_bytes, seconds)
                finally:
                    child.kill()
            if child.returncode != 0:
                raise GradingFault(_describe_crash(child.returncode, output))
        reply: dict[str, Any] = json.loads(reply_path.read_text())
    if "fault" in reply:
        raise GradingFault(reply["fault"])
    return reply


def _spawn(request: Path, reply: Path, output: IO[bytes]) -> subprocess.Popen[bytes]:
    search_path = [*filter(None, sys.path), str(Path(__file__).parent.parent)]
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "graders.child", str(request), str(reply)],
            stdin=subprocess.PIPE,  # never written: its closing tells the child that we are gone
            stdout=output,
            stderr=output,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
        )
    except OSError as error:
        raise GradingFault(f"The grading process could not start: {error}") from error


def _watch(child: subprocess.Popen[bytes], memory_bytes: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while child.poll() is None:
        if time.monotonic() > deadline:
            raise GradingFault(f"Grading passed its time cap of {seconds:g} seconds.")
        if resident_bytes(child.pid) > memory_bytes:
            raise GradingFault(f"Grading passed its memory cap of {describe_bytes(memory_bytes)}.")
        time.sleep(_POLL_SECONDS)


def _describe_crash(status: int, output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _CRASH_DETAIL_BYTES))
    detail = output.read().decode(errors="replace").strip()
    cause = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"status {status}"
    return f"The grading process crashed ({cause}). {detail}".strip()
