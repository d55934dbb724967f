"""The scratch folder, which several processes share, and clearing what a crash left in it."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from django.conf import settings
from django.core.files import locks

ABANDONED_SECONDS = 24 * 3600
COPY_PREFIX = "stored-copy-"
LOCKED_WITHIN_SECONDS = 60


def share_scratch(*, clear_if_alone: bool = False) -> None:
    """Count this process among the folder's users until it ends, even across an exec."""
    lock = os.open(Path(settings.HOME) / "tmp.lock", os.O_CREAT | os.O_RDWR, 0o600)
    os.set_inheritable(lock, True)
    if clear_if_alone:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in Path(settings.SCRATCH_DIR).iterdir():
                _remove(path)
    fcntl.flock(lock, fcntl.LOCK_SH)


def clear_abandoned_scratch() -> None:
    """Remove what has not changed for a day, since a site may never stop all its services."""
    for path in Path(settings.SCRATCH_DIR).iterdir():
        with suppress(FileNotFoundError):  # so it is in use
            inside = [] if path.is_symlink() else path.rglob("*")
            # Not mtime, which unpacking an archive sets to any date.
            changed = max(each.lstat().st_ctime for each in (path, *inside))
            if time.time() - changed > ABANDONED_SECONDS:
                _remove(path)


@contextmanager
def locked_scratch_file() -> Iterator[IO[bytes]]:
    """Make a file for a large copy, after removing those that killed processes left unlocked."""
    for path in Path(settings.SCRATCH_DIR).glob(f"{COPY_PREFIX}*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > LOCKED_WITHIN_SECONDS:
                with path.open("rb") as earlier:
                    if locks.lock(earlier, locks.LOCK_EX | locks.LOCK_NB):
                        path.unlink()
    with NamedTemporaryFile(dir=settings.SCRATCH_DIR, prefix=COPY_PREFIX) as file:
        locks.lock(file, locks.LOCK_SH)
        yield file


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
