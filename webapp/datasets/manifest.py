"""Describing a dataset: listing its folder, hashing its files, and packing them into blocks.

The site and the hosts each work out the blocks from the manifest. A block is named for its content,
so after a change only the blocks that it touches travel again.
"""

import gzip
import hashlib
import json
import os
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_IMODE
from typing import NamedTuple, Self

from django.core.files.storage import default_storage

from benchmark.preparing.manifest import FileDigest
from graders.units import MIB
from webapp.core.tasks.threads import parallel_for_each
from webapp.datasets.models import Dataset
from webapp.datasets.progress import DamagedDataset, Progress

PUBLIC = "public"
READ_BYTES = MIB
BLOCK_BYTES = 16 * MIB
MIN_FILE_WEIGHT = 4096  # of a file, so that a block has some thousands at most


class FileStamp(NamedTuple):
    """A file is unchanged while this is. No program can set `changed_ns` back."""

    size: int
    modified_ns: int
    changed_ns: int
    mode: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, S_IMODE(status.st_mode))


@dataclass(frozen=True)
class Listing:
    """What a prepared folder holds for a run: all of public/, and the answers.

    Paths are relative to `root`. Links in public/ are not followed, as in a sandbox.
    """

    root: Path
    files: dict[str, FileStamp] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)


def list_folder(root: Path, answers: str) -> Listing:
    """List public/ and the answers, leaving out whichever is missing."""
    listing = Listing(root)
    if (root / answers).is_file():
        listing.files[answers] = FileStamp.of((root / answers).stat())
    unread = [PUBLIC] if (root / PUBLIC).is_dir() else []
    while unread:
        listing.folders.add(folder := unread.pop())
        with os.scandir(root / folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if entry.is_symlink():
                    listing.links[path] = os.readlink(entry)  # noqa: PTH115 - Path's tidies it
                elif entry.is_dir():
                    unread.append(path)
                elif entry.is_file():
                    listing.files[path] = FileStamp.of(entry.stat())
    return listing


class HashCache:
    """The SHA-256 of a folder's files, kept on disk so that only a changed file is read again.

    One process at a time may use it.
    """

    def __init__(self, file: Path, listing: Listing) -> None:
        self._file, self._listing = file, listing
        self.facts: dict[str, FileDigest] = {}  # of the files that have not changed since
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch()
        lines = 0
        with file.open("rb") as notes:
            for line in notes:
                lines += 1
                with suppress(TypeError, ValueError):  # a crash can tear a line
                    path, stamp, sha256 = json.loads(line)
                    if listing.files.get(path) == tuple(stamp):
                        self.facts[path] = FileDigest(sha256, stamp[0])
        if lines > len(self.facts):
            with file.open("w") as rewritten:
                rewritten.writelines(map(self._line, self.facts))

    @property
    def unread(self) -> list[str]:
        return [path for path in self._listing.files if path not in self.facts]

    def read(self, paths: Iterable[str], progress: Progress) -> None:
        write_lock = threading.Lock()

        def read_one(path: str) -> None:
            digest = hashlib.sha256()
            with (self._listing.root / path).open("rb", buffering=0) as file:
                while block := file.read(READ_BYTES):
                    digest.update(block)
                    progress.advance(len(block))
            with write_lock:
                self.facts[path] = FileDigest(digest.hexdigest(), self._listing.files[path].size)
                notes.write(self._line(path))

        with self._file.open("a", buffering=1) as notes:
            parallel_for_each(paths, read_one)

    def _line(self, path: str) -> str:
        return json.dumps([path, self._listing.files[path], self.facts[path].sha256]) + "\n"


@dataclass(frozen=True)
class Manifest:
    """What a dataset must hold. The database has its digest, so the bucket cannot change it."""

    files: dict[str, FileDigest]
    links: dict[str, str]
    folders: set[str]

    def packed(self) -> tuple[bytes, str]:
        """Return the manifest's compressed bytes, and its digest."""
        parts = {"files": self.files, "links": self.links, "folders": sorted(self.folders)}
        text = json.dumps(parts, sort_keys=True).encode()
        return gzip.compress(text, compresslevel=1), hashlib.sha256(text).hexdigest()

    @classmethod
    def load(cls, dataset: Dataset, *, cache_file: Path) -> Self:
        """Read it from `cache_file` if that is sound, and otherwise from the bucket."""
        text = _unpack(cache_file.read_bytes(), dataset.digest) if cache_file.exists() else None
        if text is None:
            try:
                with default_storage.open(dataset.manifest_name) as file:
                    packed = file.read()
            except FileNotFoundError as error:
                raise DamagedDataset(str(error)) from None
            if (text := _unpack(packed, dataset.digest)) is None:
                raise DamagedDataset(f"{dataset.manifest_name} does not match its digest.")
            cache_file.write_bytes(packed)
        parts = json.loads(text)
        files = {path: FileDigest(*facts) for path, facts in parts["files"].items()}
        return cls(files, parts["links"], set(parts["folders"]))

    def has_shape_of(self, listing: Listing) -> bool:
        """Whether the listing has the same names, links and sizes. No file is read."""
        return (
            (listing.folders, listing.links) == (self.folders, self.links)
            and listing.files.keys() == self.files.keys()
            and all(listing.files[path].size == facts.size for path, facts in self.files.items())
        )

    def find_wrong_files(self, listing: Listing, hashes_file: Path, progress: Progress) -> set[str]:
        """Return the files that the listed folder lacks, or has with other content."""
        hashes = HashCache(hashes_file, listing)
        unread = [
            path
            for path in hashes.unread
            if path in self.files and self.files[path].size == listing.files[path].size
        ]
        total = sum(self.files[path].size for path in unread)
        progress.begin("its worker is checking it", total=total)
        hashes.read(unread, progress)
        return {path for path, facts in self.files.items() if hashes.facts.get(path) != facts}


def _unpack(packed: bytes, digest: str) -> bytes | None:
    try:
        text = gzip.decompress(packed)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return None
    return text if hashlib.sha256(text).hexdigest() == digest else None


class Piece(NamedTuple):
    path: str
    offset: int
    size: int


@dataclass(frozen=True)
class Block:
    """Several whole files, or a piece of one that is larger than a block."""

    name: str
    size: int
    pieces: list[Piece]

    @classmethod
    def of(cls, pieces: list[Piece], files: Mapping[str, FileDigest]) -> Self:
        content = "".join(f"{files[path].sha256} {at} {size}\n" for path, at, size in pieces)
        name = hashlib.sha256(content.encode()).hexdigest()
        return cls(name, sum(piece.size for piece in pieces), pieces)


def split_into_blocks(files: Mapping[str, FileDigest]) -> Iterator[Block]:
    pack: list[Piece] = []
    packed = 0
    for path, facts in sorted(files.items()):
        if facts.size > BLOCK_BYTES:
            for at in range(0, facts.size, BLOCK_BYTES):
                yield Block.of([Piece(path, at, min(BLOCK_BYTES, facts.size - at))], files)
            continue
        if pack and (packed + facts.size > BLOCK_BYTES or _begins_pack(facts)):
            yield Block.of(pack, files)
            pack, packed = [], 0
        pack.append(Piece(path, 0, facts.size))
        packed += facts.size
    if pack:
        yield Block.of(pack, files)


def _begins_pack(facts: FileDigest) -> bool:
    """Decide by the file's own content, so that one more file does not shift every later pack."""
    return int(facts.sha256[:8], 16) % (BLOCK_BYTES // 2) < max(facts.size, MIN_FILE_WEIGHT)
