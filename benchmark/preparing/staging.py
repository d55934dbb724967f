"""Building a folder beside its place, and then putting it there in one step."""

import ctypes
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmark.preparing.errors import PreparationError

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@dataclass(frozen=True)
class Stage:
    result: Path  # becomes the destination
    scratch: Path


@contextmanager
def staged(destination: Path) -> Iterator[Stage]:
    """Replace `destination` with the stage's result, if the block ends without an error."""
    work = destination.with_name(f".{destination.name}.partial")
    earlier = work / "earlier"
    new_parents = [parent for parent in destination.parents if not parent.exists()]
    with _claimed(work, destination):
        _clear(work, earlier, destination)  # after a run that was killed
        stage = Stage(work / "result", work / "scratch")
        try:
            stage.result.mkdir()
            stage.scratch.mkdir()
            yield stage
            if not destination.exists():
                stage.result.rename(destination)
            elif not _exchange(stage.result, destination):
                destination.rename(earlier)
                stage.result.rename(destination)
        finally:
            _clear(work, earlier, destination)
            work.rmdir()
            with suppress(OSError):  # they stay if anything is in them
                for parent in new_parents:
                    parent.rmdir()


@contextmanager
def _claimed(work: Path, destination: Path) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so leftovers are told from a live run."""
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(work, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the folder between our opening and locking it.
            claimed = os.path.samestat(os.fstat(descriptor), work.stat())
        except (BlockingIOError, FileNotFoundError):
            claimed = False
        if not claimed:
            raise PreparationError(f"Another run is writing {destination}. Wait for it to end.")
        yield
    finally:
        os.close(descriptor)


def _clear(work: Path, earlier: Path, destination: Path) -> None:
    if earlier.exists() and not destination.exists():
        earlier.rename(destination)
    for folder in list(work.iterdir()):
        shutil.rmtree(folder)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders atomically. False where the system or the file system cannot."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None:
        return False
    return bool(rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0)
