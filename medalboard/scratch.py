"""Scratch folders for large files. They lie in the cache, since /tmp is often in memory."""

import hashlib
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from medalboard.folders import cache_folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It also clears away those of commands that were killed."""
    parent = cache_folder("scratch")
    for folder in parent.iterdir():
        if is_orphan(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
    with TemporaryDirectory(prefix=f"{owner_mark()}-", dir=parent) as name:
        yield Path(name)


def owner_mark() -> str:
    """Begins the name of what this process must clear away."""
    return f"{_machine()}-{os.getpid()}"


def is_orphan(name: str) -> bool:
    machine, _, rest = name.partition("-")
    pid = rest.partition("-")[0]
    return machine == _machine() and pid.isdecimal() and not psutil.pid_exists(int(pid))


def _machine() -> str:
    """A cluster's machines share one home folder, and containers share one engine."""
    pids = Path("/proc/self/ns/pid")
    namespace = pids.readlink() if pids.is_symlink() else ""
    return hashlib.sha256(f"{platform.node()} {namespace}".encode()).hexdigest()[:8]
