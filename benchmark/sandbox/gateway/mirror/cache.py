"""A host's copies of files and of their listings. Those unused for longest go when room is short.

ROOT/files/KEY    a file, by its hash, or a listing. It was fetched at its mtime, used at its atime.
ROOT/kept/KEY     names what an operator added that file for, so that it stays
"""

import hashlib
import json
import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from io import BufferedReader
from pathlib import Path
from typing import IO, Any
from uuid import uuid4
from weakref import WeakValueDictionary

from benchmark.disk import room_in
from benchmark.sandbox.gateway.http import BLOCK_BYTES, Refusal, unavailable
from benchmark.sandbox.gateway.mirror.sources import Source, SourceFailure
from benchmark.sandbox.mirror_rules import DEFAULT_CACHE_GB
from graders.units import GIB

logger = logging.getLogger(__name__)

PARTIAL = "partial-"
ABANDONED_AFTER_SECONDS = 3600
SHA1_LENGTH = 40
SMALLEST_BYTES = 4096  # what a file takes of the disk, however short


@dataclass(frozen=True)
class Blob:
    """A file at a source, with whatever its listing says that it can be checked by."""

    url: str
    size: int | None = None
    sha256: str = ""
    git_id: str = ""  # git's hash, which is all that the Hub gives for a small file

    @property
    def key(self) -> str:
        if self.sha256 or self.git_id:
            return f"sha256-{self.sha256}" if self.sha256 else f"git-{self.git_id}"
        return f"url-{hashlib.sha256(self.url.encode()).hexdigest()}"


def listing_key(*names: str) -> str:
    return f"listing-{hashlib.sha256(' '.join(names).encode()).hexdigest()}"


class Download:
    """The progress of one file, which any number of runs read while it arrives."""

    def __init__(self, complete_size: int | None = None) -> None:
        self.size = complete_size
        self._is_done = complete_size is not None
        self._written = complete_size or 0
        self._failure: Refusal | None = None
        self._changed = threading.Condition()

    @property
    def is_done(self) -> bool:
        return self._is_done

    def advance(self, written: int, size: int | None, *, is_done: bool = False) -> None:
        with self._changed:
            self._written, self.size, self._is_done = written, size, is_done
            self._changed.notify_all()

    def fail(self, failure: Refusal) -> None:
        with self._changed:
            self._failure = failure
            self._changed.notify_all()

    def wait_for_size(self) -> int:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or self.size is not None)
            self._raise_failure()
            assert self.size is not None
            return self.size

    def wait_for_bytes(self, start: int, end: int) -> int:
        """How many can be read from `start` on. The last is held back until the hash is right."""

        def readable() -> int:
            return (end if self._is_done else min(self._written, end - 1)) - start

        with self._changed:
            self._changed.wait_for(lambda: self._failure or readable() > 0)
            self._raise_failure()
            return readable()

    def wait_for_end(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or self._is_done)
            self._raise_failure()

    def sha256_of(self, file: BufferedReader) -> str:
        self.wait_for_end()
        return hashlib.file_digest(file, "sha256").hexdigest()

    def _raise_failure(self) -> None:
        if self._failure:
            raise Refusal(self._failure.status, str(self._failure), retry=self._failure.retry)


class Cache:
    """Several processes can share its folder, though each then makes its own downloads."""

    def __init__(self, root: Path, limit_bytes: int = DEFAULT_CACHE_GB * GIB) -> None:
        self._files, self._kept = root / "files", root / "kept"
        self._limit_bytes = limit_bytes
        self._downloads: dict[str, tuple[Path, Download]] = {}
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._making_room = threading.Lock()

    def lock(self, key: str) -> threading.Lock:
        """Held while a listing is renewed, so that runs which ask together cause one request."""
        with self._lock:
            return self._locks.setdefault(key, threading.Lock())

    def read_listing(self, key: str) -> Any:
        try:
            with (self._files / key).open("rb") as file:
                _note_use(file)
                return json.load(file)
        except (FileNotFoundError, ValueError):  # a power cut can leave an empty one
            return None

    def write_listing(self, key: str, listing: object) -> None:
        content = json.dumps(listing).encode()
        path = self._new_partial()
        try:
            with path.open("wb") as file:
                self._reserve(file, len(content))
                file.write(content)
            path.replace(self._files / key)
        finally:
            path.unlink(missing_ok=True)

    def fetched_at(self, blob: Blob) -> float | None:
        try:
            return (self._files / blob.key).stat().st_mtime
        except FileNotFoundError:
            return None

    def had(self, blob: Blob, *, before: float) -> bool:
        """Whether a run may have it from the cache alone.

        What other runs add later could be its owner's signal, so only an operator's files count.
        """
        fetched_at = self.fetched_at(blob)
        return fetched_at is not None and (fetched_at < before or self.is_kept(blob.key))

    def is_kept(self, key: str) -> bool:
        return (self._kept / key).exists()

    def keep(self, key: str, name: str) -> None:
        self._kept.mkdir(parents=True, exist_ok=True)
        self._mark(key, self._keepers(key) | {name})

    def kept(self) -> dict[str, list[Path]]:
        """The files that operators added, by the name of their package or model."""
        found: dict[str, list[Path]] = {}
        for mark in self._kept.glob("*"):
            if (self._files / mark.name).exists():
                for name in self._keepers(mark.name):
                    found.setdefault(name, []).append(self._files / mark.name)
        return found

    def remove(self, path: Path, name: str) -> None:
        """Unless another needs it too, as models do that share a vocabulary."""
        if others := self._keepers(path.name) - {name}:
            self._mark(path.name, others)
        else:
            (self._kept / path.name).unlink(missing_ok=True)
            path.unlink(missing_ok=True)

    def _keepers(self, key: str) -> set[str]:
        return set((self._kept / key).read_text().split()) if self.is_kept(key) else set()

    def _mark(self, key: str, names: set[str]) -> None:
        (self._kept / key).write_text("\n".join(sorted(names)))

    def open(self, blob: Blob, source: Source | None) -> tuple[BufferedReader, Download]:
        """The file, which may still be arriving. Without a source, nothing new is fetched."""
        with self._lock:
            with suppress(FileNotFoundError):
                file = (self._files / blob.key).open("rb")
                _note_use(file)
                return file, Download(os.fstat(file.fileno()).st_size)
            if source is None:
                raise Refusal(HTTPStatus.FORBIDDEN, "This file has just left the mirror's cache.")
            if blob.key not in self._downloads:
                self._downloads[blob.key] = self._new_partial(), Download()
                threading.Thread(target=self._download, args=(blob, source), daemon=True).start()
            path, download = self._downloads[blob.key]
            return path.open("rb"), download

    def _download(self, blob: Blob, source: Source) -> None:
        path, download = self._downloads[blob.key]
        failure = unavailable()
        try:
            with path.open("r+b") as file:
                size = self._copy(blob, source, file, download)
                os.fsync(file.fileno())  # it is never checked again
            with self._lock:
                path.replace(self._files / blob.key)
                del self._downloads[blob.key]
            download.advance(size, size, is_done=True)
        except Refusal as refusal:
            failure = refusal
        except OSError as error:
            logger.warning("The mirror's cache cannot be written: %s", error)
        finally:
            if not download.is_done:
                with self._lock:
                    del self._downloads[blob.key]
                download.fail(failure)
                path.unlink(missing_ok=True)

    def _copy(self, blob: Blob, source: Source, file: IO[bytes], download: Download) -> int:
        expected = blob.sha256 or blob.git_id
        header = f"blob {blob.size}\0" if expected and not blob.sha256 else ""
        digest = hashlib.new("sha1" if len(expected) == SHA1_LENGTH else "sha256", header.encode())
        with source.get(blob.url, {"accept-encoding": "identity"}) as response:
            size = response.raw.length_remaining if blob.size is None else blob.size
            room = self._reserve(file, size or 0)
            download.advance(0, size)
            while block := response.raw.read1(BLOCK_BYTES, decode_content=False):
                if file.tell() + len(block) > room:
                    if size is not None:
                        raise SourceFailure("sent more than it had listed")
                    room = self._reserve(file, 2 * (file.tell() + len(block)))
                file.write(block)
                file.flush()
                digest.update(block)
                download.advance(file.tell(), size)
        if size not in (None, file.tell()) or expected not in ("", digest.hexdigest()):
            logger.warning("The mirror's source %s sent a damaged %s", source.url, blob.key)
            raise SourceFailure("sent a file that differs from its listed size or hash")
        return file.truncate()

    def _new_partial(self) -> Path:
        self._files.mkdir(parents=True, exist_ok=True)  # an operator may delete it at any time
        path = self._files / f"{PARTIAL}{uuid4().hex}"
        path.touch()
        return path

    def _reserve(self, file: IO[bytes], size: int) -> int:
        """Make room, and give the file its length at once, so that other downloads count it."""
        with self._making_room:
            more = size - os.fstat(file.fileno()).st_size
            used, unwritten, evictable = self._survey()
            # Agents need this disk too, and nothing that they do makes the cache shrink.
            limit = min(self._limit_bytes, (room_in(self._files) + used - unwritten) // 2)
            excess = used + more - limit
            if excess > sum(taken for _, taken, _ in evictable):
                logger.warning("The mirror's cache has no room for %s bytes.", f"{size:,}")
                message = "The mirror's cache has no room for this. Tell the site's operator."
                raise Refusal(HTTPStatus.INSUFFICIENT_STORAGE, message)
            for _, taken, path in sorted(evictable):
                if excess <= 0:
                    break
                Path(path).unlink(missing_ok=True)
                excess -= taken
            return file.truncate(size)

    def _survey(self) -> tuple[int, int, list[tuple[float, int, str]]]:
        """Apart from kept files: the bytes in use, those yet to be written, and what may go."""
        used, unwritten, evictable = 0, 0, []
        kept = {path.name for path in self._kept.glob("*")}
        for entry in os.scandir(self._files):
            if entry.name in kept:
                continue
            with suppress(FileNotFoundError):
                status = entry.stat()
                taken = max(status.st_size, SMALLEST_BYTES)
                if not entry.name.startswith(PARTIAL):
                    evictable.append((status.st_atime, taken, entry.path))
                elif status.st_mtime < time.time() - ABANDONED_AFTER_SECONDS:
                    Path(entry.path).unlink()
                    continue
                else:
                    unwritten += max(status.st_size - status.st_blocks * 512, 0)
                used += taken
        return used, unwritten, evictable


def _note_use(file: IO[bytes]) -> None:
    with suppress(PermissionError):  # an operator may have copied it in as another user
        os.utime(file.fileno(), ns=(time.time_ns(), os.fstat(file.fileno()).st_mtime_ns))
