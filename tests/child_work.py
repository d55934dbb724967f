"""Work for a child process, which has to be able to import it."""

import os
import signal
import time


def look_up(key, on_progress):
    return {"a": 1}[key]


def die(on_progress):
    os.kill(os.getpid(), signal.SIGKILL)


def wait(on_progress):
    on_progress("Waiting", os.getpid(), 0)
    time.sleep(600)


def grow(on_progress):
    held = b"x" * 300 * 1024**2
    wait(on_progress)
    return len(held)
