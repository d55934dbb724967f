"""The process that `graders.isolated` starts: one request in, one reply out."""

import dataclasses
import json
import math
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from graders import Evaluation, Grader, GradingFault, evaluate, validate
from graders.digest import Digest, digest_predictions
from graders.process import become_expendable, short_lived

_ALARM_MARGIN_SECONDS = 5
_TASKS: dict[str, Callable[[Grader, Path, Path], Evaluation | Digest | None]] = {
    "evaluate": evaluate,
    "validate": validate,
    "digest": digest_predictions,
}


def main(request_path: Path, reply_path: Path) -> None:
    become_expendable(lambda: os.read(sys.stdin.fileno(), 1))
    request = json.loads(request_path.read_text())
    # While C code holds the interpreter, no thread sees the parent go. An alarm ends us anyway.
    signal.alarm(math.ceil(request["seconds"]) + _ALARM_MARGIN_SECONDS)
    task = _TASKS[request["task"]]
    grader = Grader.from_dict(request["grader"])
    try:
        result = task(grader, Path(request["submission"]), Path(request["answers"]))
        reply = dataclasses.asdict(result) if result else {}
    except GradingFault as fault:
        reply = {"fault": str(fault)}
    reply_path.write_text(json.dumps(reply))


if __name__ == "__main__":
    with short_lived():
        main(Path(sys.argv[1]), Path(sys.argv[2]))
        os._exit(0)  # the reply is written, and taking the interpreter apart is slow
