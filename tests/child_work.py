"""Work for a child process, which has to be able to import it."""

import os
import signal
import time

from graders.process import WorkFailed
from graders.progress import ignore_progress


def call_in_this_process(work, *, refusals=(), on_progress=ignore_progress, **_caps):
    """In place of `call_in_child`, where a child for each call would only repeat its imports."""
    try:
        return work(on_progress)
    except refusals as refusal:
        raise WorkFailed(str(refusal)) from None


def look_up(key, on_progress):
    return {"a": 1}[key]


def die(on_progress):
    os.kill(os.getpid(), signal.SIGKILL)


def die_after_one_result(*arguments):
    yield "first"
    os.kill(os.getpid(), signal.SIGKILL)


def wait(on_progress):
    on_progress("Waiting", os.getpid(), 0)
    time.sleep(600)


def grow(on_progress):
    held = b"x" * 300 * 1024**2
    wait(on_progress)
    return len(held)
