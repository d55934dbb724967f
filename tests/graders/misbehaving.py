"""A metric that does to its process what its options say. Its score is the process's id."""

import ctypes
import os
import signal
import time
from pathlib import Path

from graders import Grader
from graders.registry import metric


@metric("misbehaving", lower_is_better=True, predicted="label", truth="label")
def misbehaving(rows, *, act: str = "", mebibytes: int = 0, signs: str = ""):
    """With `signs`, it leaves its id in that folder, and waits for a file named `go` there."""
    held = b"x" * mebibytes * 1024**2
    time.sleep(0.2 if held else 0)  # long enough to be seen
    if signs:
        Path(signs, str(os.getpid())).touch()
    if act == "crash" or (act == "crash if spoiled" and "SPOILED" in os.environ):
        print("Last words", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "raise if spoiled" and "SPOILED" in os.environ:
        raise MemoryError
    if act == "spoil":
        os.environ["SPOILED"] = "yes"
    if act == "leak":
        globals()["leaked"] = held
    if act == "hang":
        ctypes.PyDLL(None).sleep(600)  # this holds the interpreter's lock
    while signs and not Path(signs, "go").exists():
        time.sleep(0.01)
    return os.getpid()


def grader(**options):
    declared = {"key": ["PassengerId"], "targets": ["Transported"], "metric": "misbehaving"}
    return Grader.from_dict(declared | {"options": options})


def install(folder):
    """As a package with an entry point, for processes that have `folder` on their path."""
    metadata = folder / "misbehaving-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: misbehaving\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[medalboard.metrics]\nit = {__name__}\n")
