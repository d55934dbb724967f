"""Clearing what a crash left in the scratch folder, which several processes share."""

import fcntl
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings

ABANDONED_SECONDS = 24 * 3600


def share_scratch(*, clear_if_alone: bool = False) -> None:
    """Count this process among the folder's users until it ends, also if it becomes another."""
    lock = os.open(Path(settings.HOME) / "tmp.lock", os.O_CREAT | os.O_RDWR, 0o600)
    os.set_inheritable(lock, True)
    if clear_if_alone:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in Path(settings.SCRATCH_DIR).iterdir():
                _remove(path)
    fcntl.flock(lock, fcntl.LOCK_SH)


def clear_abandoned_scratch() -> None:
    """For a site that never stops all of its services at once."""
    for path in Path(settings.SCRATCH_DIR).iterdir():
        with suppress(FileNotFoundError):  # so it is in use
            inside = [] if path.is_symlink() else path.rglob("*")
            # Not mtime, which unpacking an archive sets to any date.
            changed = max(each.lstat().st_ctime for each in (path, *inside))
            if time.time() - changed > ABANDONED_SECONDS:
                _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
