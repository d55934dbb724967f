"""The user's config, cache and scratch folders, which are separate from any site's home."""

import hashlib
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def config_folder() -> Path:
    return _xdg_folder("XDG_CONFIG_HOME", ".config") / "medalboard"


def cache_folder(name: str) -> Path:
    cache = _xdg_folder("XDG_CACHE_HOME", ".cache") / "medalboard"
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    (cache / name).mkdir(exist_ok=True)
    return cache / name


def _xdg_folder(variable: str, default: str) -> Path:
    given = Path(os.environ.get(variable, ""))
    return given if given.is_absolute() else Path.home() / default


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for large files. It is in the cache, since /tmp is often in memory.

    The folders of commands that were killed are removed first.
    """
    parent = cache_folder("scratch")
    for folder in parent.iterdir():
        if is_orphan(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
    with TemporaryDirectory(prefix=f"{process_prefix()}-", dir=parent) as name:
        yield Path(name)


def process_prefix() -> str:
    """A prefix for the names of the folders and containers that this process must remove."""
    return f"{_machine_id()}-{os.getpid()}"


def is_orphan(name: str) -> bool:
    """Whether the name has the `process_prefix` of a process on this machine that has ended."""
    import psutil

    machine, _, rest = name.partition("-")
    pid = rest.partition("-")[0]
    return machine == _machine_id() and pid.isdecimal() and not psutil.pid_exists(int(pid))


def _machine_id() -> str:
    """Tells apart machines that share a home folder, and containers that share an engine."""
    pids = Path("/proc/self/ns/pid")
    namespace = pids.readlink() if pids.is_symlink() else ""
    return hashlib.sha256(f"{platform.node()} {namespace}".encode()).hexdigest()[:8]
