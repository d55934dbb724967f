"""Building a folder beside its destination and swapping it in, if the disk can hold it."""

import ctypes
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmark.disk import room_in
from benchmark.preparing.errors import PreparationError
from graders.units import MIB, describe_bytes

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
RESERVE_BYTES = 256 * MIB
FILE_OVERHEAD_BYTES = 4096


@dataclass(frozen=True)
class StagingArea:
    result: Path  # becomes the destination
    scratch: Path


@contextmanager
def staging_area(destination: Path) -> Iterator[StagingArea]:
    """Replace `destination` with the area's `result`, if the block ends without an error."""
    work, previous = _work_folders(destination)
    new_parents = [parent for parent in destination.parents if not parent.exists()]
    with lock_folder(work, destination):
        _clean_up(work, previous, destination)  # after a run that was killed
        staging = StagingArea(work / "result", work / "scratch")
        try:
            staging.result.mkdir()
            staging.scratch.mkdir()
            yield staging
            if not destination.exists():
                staging.result.rename(destination)
            elif not _exchange(staging.result, destination):
                destination.rename(previous)
                staging.result.rename(destination)
        finally:
            _clean_up(work, previous, destination)
            work.rmdir()
            with suppress(OSError):  # they stay if anything is in them
                for parent in new_parents:
                    parent.rmdir()


def clear_leftovers(destination: Path) -> None:
    """Remove what a killed run left, unless another is at work there."""
    work, previous = _work_folders(destination)
    if work.is_dir():
        with suppress(PreparationError), lock_folder(work, destination):
            _clean_up(work, previous, destination)
            work.rmdir()


def _work_folders(destination: Path) -> tuple[Path, Path]:
    work = destination.with_name(f".{destination.name}.partial")
    return work, work / "earlier"


@contextmanager
def lock_folder(work: Path, destination: Path) -> Iterator[None]:
    """Lock `work`. The kernel drops a dead holder's lock, which tells leftovers from live work."""
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(work, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the folder between our opening and locking it.
            is_locked = os.path.samestat(os.fstat(descriptor), work.stat())
        except (BlockingIOError, FileNotFoundError):
            is_locked = False
        if not is_locked:
            raise PreparationError(f"Another run is writing {destination}. Wait for it to end.")
        yield
    finally:
        os.close(descriptor)


def _clean_up(work: Path, previous: Path, destination: Path) -> None:
    if previous.exists() and not destination.exists():
        previous.rename(destination)
    for folder in list(work.iterdir()):
        shutil.rmtree(folder)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders atomically. False where the system or the file system cannot."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None:
        return False
    return bool(rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0)


def usable_disk_bytes(folder: Path) -> int:
    return max(room_in(folder, spare_bytes=RESERVE_BYTES), 0)


def require_disk(size: int, usable: int, *, subject: str) -> None:
    if size > usable:
        raise PreparationError(
            f"{subject} needs at least {describe_bytes(size)} of disk, but only "
            f"{describe_bytes(usable)} can be spared. Free some space and try again."
        )
