"""Making a host's copy match the manifest.

The first download, resuming one, taking in a change and mending damage are all the same: find what
is wrong, fetch that, and check again.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from django.core.files.storage import default_storage

from benchmark.disk import NoRoom, require_room
from benchmark.public_files import PUBLIC_FILE_MODE, PUBLIC_FOLDER_MODE
from graders.units import MIB
from webapp.core.errors import NoRoomForCopy
from webapp.core.storage.backends import get_storage, write_at
from webapp.core.tasks.threads import parallel_for_each
from webapp.datasets import cache
from webapp.datasets.background import exclusive_lock
from webapp.datasets.manifest import (
    PUBLIC,
    Block,
    FileStamp,
    Listing,
    Manifest,
    Piece,
    list_folder,
    split_into_blocks,
)
from webapp.datasets.models import Dataset
from webapp.datasets.progress import DamagedDataset, Progress

# Larger downloads take turns. Side by side, two could fill the disk and neither end.
SMALL_BYTES = 256 * MIB


def sync_dataset(dataset: Dataset, copy: cache.CachedCopy, progress: Progress) -> bool:
    with exclusive_lock(copy.folder / "lock", progress):
        manifest = Manifest.load(dataset, cache_file=copy.folder / "manifest")
        hashes = copy.folder / "ledger"
        if wrong := manifest.find_wrong_files(
            _fix_layout(dataset, copy, manifest), hashes, progress
        ):
            download = _Download(dataset, copy, manifest, wrong)
            download.run(progress)
            listing = list_folder(copy.files, dataset.answers)
            if wrong := manifest.find_wrong_files(listing, hashes, progress):
                parallel_for_each(
                    download.sources_of(wrong), default_storage.delete
                )  # to be sent anew
                raise DamagedDataset(f"{min(wrong)!r} arrived with another SHA-256.")
    return True


def _fix_layout(dataset: Dataset, copy: cache.CachedCopy, manifest: Manifest) -> Listing:
    """Give the copy the manifest's folders and links, and remove what does not belong."""
    root = copy.files
    listing = list_folder(root, dataset.answers)
    for path in listing.files.keys() - manifest.files.keys():
        (root / path).unlink()
        del listing.files[path]
    for path, stamp in listing.files.items():
        if stamp.mode != _mode_of(path):
            (root / path).chmod(_mode_of(path))
            listing.files[path] = FileStamp.of((root / path).stat())
    for path, _ in listing.links.items() - manifest.links.items():
        (root / path).unlink()
    for path in listing.folders - manifest.folders:
        shutil.rmtree(root / path, ignore_errors=True)
    for path in manifest.folders:
        (root / path).mkdir(parents=True, exist_ok=True)
        (root / path).chmod(PUBLIC_FOLDER_MODE)
    (root / dataset.answers).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path, target in manifest.links.items() - listing.links.items():
        (root / path).symlink_to(target)
    return listing


class _Download:
    """A file of several blocks is assembled in incoming/, with a marker for each that arrived."""

    def __init__(
        self, dataset: Dataset, copy: cache.CachedCopy, manifest: Manifest, wrong: set[str]
    ) -> None:
        self._dataset, self._files, self._wrong = dataset, manifest.files, wrong
        self._root, self._incoming = copy.files, copy.folder / "incoming"

    def run(self, progress: Progress) -> None:
        self._incoming.mkdir(exist_ok=True)
        for path in self._wrong:
            (self._root / path).unlink(missing_ok=True)
        blocks = self._blocks_with(self._wrong)
        large = {block.pieces[0].path for block in blocks if self._is_part(block.pieces[0])}
        left = [block for block in blocks if not self._has_arrived(block.pieces[0])]
        total, size = sum(each.size for each in blocks), sum(each.size for each in left)
        progress.begin("its worker is downloading other data first")
        lock = (
            exclusive_lock(cache.root() / "turn", progress) if size > SMALL_BYTES else nullcontext()
        )
        with lock, _no_room_as_outage():
            cache.make_room(size)
            require_room(self._root, size)
            progress.begin("its worker is downloading it", total=total, done=total - size)
            parallel_for_each(left, lambda block: self._fetch(block, progress))
        for path in large:
            self._partial_file(path).replace(self._root / path)
        shutil.rmtree(self._incoming)

    def sources_of(self, paths: set[str]) -> list[str]:
        return [self._dataset.name_in_bucket(block.name) for block in self._blocks_with(paths)]

    def _blocks_with(self, paths: set[str]) -> list[Block]:
        blocks = split_into_blocks(self._files)
        return [block for block in blocks if any(each.path in paths for each in block.pieces)]

    def _fetch(self, block: Block, progress: Progress) -> None:
        name = self._dataset.name_in_bucket(block.name)
        try:
            content = get_storage().read_range(name, 0, block.size)[0] if block.size else b""
        except FileNotFoundError as error:
            raise DamagedDataset(str(error)) from None
        if len(content) != block.size:
            raise DamagedDataset(f"{name} is cut short.")
        require_room(self._root, block.size)
        at = 0
        for piece in block.pieces:
            if piece.path in self._wrong:
                self._write(piece, content[at : at + piece.size])
            at += piece.size
        progress.advance(block.size)

    def _write(self, piece: Piece, content: bytes) -> None:
        is_part = self._is_part(piece)
        target = self._partial_file(piece.path) if is_part else self._root / piece.path
        with os.fdopen(os.open(target, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as file:
            os.fchmod(file.fileno(), _mode_of(piece.path))
            write_at(file, piece.offset, content)
            if is_part:
                os.fsync(file.fileno())
                self._marker_file(piece).touch()

    def _is_part(self, piece: Piece) -> bool:
        return piece.size < self._files[piece.path].size

    def _has_arrived(self, piece: Piece) -> bool:
        return self._marker_file(piece).exists() and self._partial_file(piece.path).exists()

    def _partial_file(self, path: str) -> Path:
        identity = os.fsencode(f"{self._files[path].sha256} {path}")
        return self._incoming / hashlib.sha256(identity).hexdigest()

    def _marker_file(self, piece: Piece) -> Path:
        return self._partial_file(piece.path).with_suffix(f".{piece.offset}")


def _mode_of(path: str) -> int:
    return PUBLIC_FILE_MODE if path.startswith(f"{PUBLIC}/") else 0o600


@contextmanager
def _no_room_as_outage() -> Iterator[None]:
    try:
        yield
    except NoRoom:
        raise NoRoomForCopy(f"{cache.root()} has no room for a competition's data.") from None
