"""What the site needs of a storage beyond Django's interface, and the storage in the home.

The other one is `bucket.BucketStorage`, which is apart because its libraries are optional.
"""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage, storages

from benchmark.disk import NoRoom, require_room
from graders.units import MIB
from webapp.core.errors import NoRoomForCopy, is_disk_full
from webapp.core.storage.scratch import locked_scratch_file
from webapp.core.tasks.threads import parallel_for_each

RANGE_BYTES = 8 * MIB
PROBE_FOLDER = "probes"
LOST_AND_FOUND = "lost+found"  # in a folder that is a disk of its own. Only root may open it.


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    written_at: datetime


class SiteStorage(Storage, ABC):
    description: str  # for operators
    probe_prefix: str  # begins the name of a file that only tests the storage
    can_append = False  # to a stored file, through its path

    @abstractmethod
    def files(self, prefix: str = "") -> Iterator[StoredFile]:
        """List every file, or those under a prefix that ends with a slash."""

    @abstractmethod
    def read_range(self, name: str, start: int, length: int) -> tuple[bytes, int]:
        """Return those bytes, or as many as there are, and the size of the whole file."""

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    @abstractmethod
    def probe(self) -> None:
        """Raise unless the storage works. It leaves nothing, even where versions are kept."""

    @abstractmethod
    def require_room(self, size: int) -> None:
        """Raise `NoRoom` if that many more bytes are known not to fit."""

    def sizes_under(self, folder: str) -> dict[str, int]:
        """Return the size of each file in the folder, by its full name."""
        return {file.name: file.size for file in self.files(f"{folder}/")}

    def local_copy(self, name: str) -> AbstractContextManager[Path]:
        return self.joined_copy([(name, self.size(name))])

    @contextmanager
    def joined_copy(self, parts: Sequence[tuple[str, int]]) -> Iterator[Path]:
        """Join stored files into one scratch file. Each part is a name and the bytes to take."""
        total = sum(size for _, size in parts)
        with locked_scratch_file() as copy:
            try:
                require_room(settings.SCRATCH_DIR, total)
                self._copy_parts(parts, copy)
            except (NoRoom, OSError) as error:
                if isinstance(error, OSError) and not is_disk_full(error):
                    raise
                message = f"{settings.SCRATCH_DIR} has no room for a copy of {total:,} bytes."
                raise NoRoomForCopy(message) from error
            yield Path(copy.name)

    def _copy_parts(self, parts: Sequence[tuple[str, int]], copy: IO[bytes]) -> None:
        ranges, offset = [], 0
        for name, size in parts:
            for start in range(0, size, RANGE_BYTES):
                ranges.append((name, start, min(RANGE_BYTES, size - start), offset + start))
            offset += size

        def copy_range(wanted: tuple[str, int, int, int]) -> None:
            name, start, length, position = wanted
            block, _ = self.read_range(name, start, length)
            if len(block) != length:
                raise FileNotFoundError(f"The end of {name} is missing from {self.description}.")
            write_at(copy, position, block)

        if len(ranges) == 1:
            copy_range(ranges[0])
        else:
            parallel_for_each(ranges, copy_range)


class DiskStorage(SiteStorage, FileSystemStorage):
    description = "the home"
    probe_prefix = "probe-"  # not a folder, which might get another owner than the site's user
    can_append = True

    def files(self, prefix: str = "") -> Iterator[StoredFile]:
        with suppress(FileNotFoundError), os.scandir(Path(self.location, prefix)) as entries:
            for entry in entries:
                if entry.name == LOST_AND_FOUND:
                    continue
                # A folder at the top may be a link to another disk.
                if entry.is_dir() and not (prefix and entry.is_symlink()):
                    yield from self.files(f"{prefix}{entry.name}/")
                elif entry.is_file():
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        written_at = datetime.fromtimestamp(status.st_mtime, UTC)
                        yield StoredFile(prefix + entry.name, status.st_size, written_at)

    def read_range(self, name: str, start: int, length: int) -> tuple[bytes, int]:
        with self.open(name) as file:
            file.seek(start)
            return file.read(length), file.size

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.path(folder), ignore_errors=True)

    def probe(self) -> None:
        with TemporaryFile(dir=self.location, buffering=0) as file:
            file.write(b".")

    def require_room(self, size: int) -> None:
        require_room(Path(self.location), size)

    def local_copy(self, name: str) -> AbstractContextManager[Path]:
        self.size(name)  # raises if the file is lost
        return nullcontext(Path(self.path(name)))


def get_storage() -> SiteStorage:
    return cast(SiteStorage, storages["default"])


def has_bucket() -> bool:
    """Whether other hosts can reach the stored files."""
    return not isinstance(get_storage(), DiskStorage)


def write_at(file: IO[bytes], offset: int, block: bytes) -> None:
    """Write at an offset without moving the file's position, so that threads can share it."""
    left = memoryview(block)
    while left:
        written = os.pwrite(file.fileno(), left, offset)
        left, offset = left[written:], offset + written
