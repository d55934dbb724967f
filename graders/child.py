"""The process that `graders.isolated` starts: one request in, one reply out."""

import contextlib
import dataclasses
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from graders import Evaluation, Grader, GradingFault, evaluate, validate
from graders.digest import Digest, digest_predictions

_ALARM_MARGIN_SECONDS = 5
_TASKS: dict[str, Callable[[Grader, Path, Path], Evaluation | Digest | None]] = {
    "evaluate": evaluate,
    "validate": validate,
    "digest": digest_predictions,
}


def main(request_path: Path, reply_path: Path) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    request = json.loads(request_path.read_text())
    # The thread cannot run while C code holds the interpreter; an alarm ends the process anyway.
    signal.alarm(math.ceil(request["seconds"]) + _ALARM_MARGIN_SECONDS)
    # When the machine runs short of memory, Linux should end this process and not the site.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    task = _TASKS[request["task"]]
    grader = Grader.from_dict(request["grader"])
    try:
        result = task(grader, Path(request["submission"]), Path(request["answers"]))
        reply = dataclasses.asdict(result) if result else {}
    except GradingFault as fault:
        reply = {"fault": str(fault)}
    reply_path.write_text(json.dumps(reply))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
