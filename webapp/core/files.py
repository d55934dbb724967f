"""Stored files as paths, whether they are in the home or in a bucket."""

from __future__ import annotations

import errno
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, TYPE_CHECKING

from django.conf import settings
from django.core.files import locks
from django.core.files.storage import FileSystemStorage, default_storage, storages
from django.db.models.fields.files import FieldFile

from benchmark.disk import NoRoom, require_room
from graders.units import MIB
from webapp.core.parallel import for_each

if TYPE_CHECKING:
    from webapp.core.bucket import BucketStorage

RANGE_BYTES = 8 * MIB
COPY_PREFIX = "stored-copy-"
LOCKED_WITHIN_SECONDS = 60


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    written_at: datetime


class StorageOutage(Exception):
    """Stored files are out of reach. It is our fault, and it passes.

    Not an `OSError`, which zipfile and tarfile would report as a damaged archive. Its words may
    name the endpoint, so they are for operators; `sentence` is for everyone.
    """

    sentence = "Waiting for the site's storage to answer. Nothing is lost meanwhile."


class NoRoomForCopy(StorageOutage):
    sentence = "Waiting for an operator to free disk space. Nothing is lost meanwhile."


def is_storage_outage(error: BaseException) -> bool:
    cause: BaseException | None = error
    while cause and not isinstance(cause, StorageOutage):
        cause = cause.__cause__
    return cause is not None


def has_bucket() -> bool:
    return not isinstance(storages["default"], FileSystemStorage)


def bucket() -> BucketStorage:
    assert has_bucket()
    return storages["default"]  # type: ignore[return-value]


def local_copy(file: FieldFile | str) -> AbstractContextManager[Path]:
    """A path to read a stored file at, until the block ends. A local file is not copied.

    Raises `FileNotFoundError` for a lost one, which its reader would take for its sender's fault.
    """
    name = str(file)
    size = default_storage.size(name)
    return joined_copy([(name, size)]) if has_bucket() else _in_place(name)


@contextmanager
def joined_copy(parts: Sequence[tuple[str, int]]) -> Iterator[Path]:
    """One scratch file made of several stored ones: of each name, that many bytes."""
    _remove_abandoned_copies()
    total = sum(size for _, size in parts)
    with NamedTemporaryFile(dir=settings.SCRATCH_DIR, prefix=COPY_PREFIX) as copy:
        locks.lock(copy, locks.LOCK_SH)
        try:
            require_room(settings.SCRATCH_DIR, total)
            (_download if has_bucket() else _concatenate)(parts, copy)
        except (NoRoom, OSError) as error:
            if isinstance(error, OSError) and not is_disk_full(error):
                raise
            message = f"{settings.SCRATCH_DIR} has no room for a copy of {total:,} bytes."
            raise NoRoomForCopy(message) from error
        yield Path(copy.name)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def write_at(file: IO[bytes], offset: int, block: bytes) -> None:
    """Safe for threads that share the file."""
    left = memoryview(block)
    while left:
        written = os.pwrite(file.fileno(), left, offset)
        left, offset = left[written:], offset + written


@contextmanager
def _in_place(name: str) -> Iterator[Path]:
    yield Path(default_storage.path(name))


def _download(parts: Sequence[tuple[str, int]], copy: IO[bytes]) -> None:
    ranges, offset = [], 0
    for name, size in parts:
        for start in range(0, size, RANGE_BYTES):
            ranges.append((name, start, min(RANGE_BYTES, size - start), offset + start))
        offset += size

    def fetch(wanted: tuple[str, int, int, int]) -> None:
        name, start, length, at = wanted
        block, _ = bucket().read_range(name, start, length)
        if len(block) != length:
            raise FileNotFoundError(f"The end of {name} is missing from the bucket.")
        write_at(copy, at, block)

    if len(ranges) == 1:
        fetch(ranges[0])
    else:
        for_each(ranges, fetch)


def _concatenate(parts: Sequence[tuple[str, int]], copy: IO[bytes]) -> None:
    for name, size in parts:
        end = copy.tell() + size
        with default_storage.open(name) as part:
            shutil.copyfileobj(part, copy)
        copy.truncate(end)
        copy.seek(end)


def _remove_abandoned_copies() -> None:
    """A killed process leaves its copy behind, but not its lock."""
    for path in Path(settings.SCRATCH_DIR).glob(f"{COPY_PREFIX}*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > LOCKED_WITHIN_SECONDS:
                with path.open("rb") as copy:
                    if locks.lock(copy, locks.LOCK_EX | locks.LOCK_NB):
                        path.unlink()
