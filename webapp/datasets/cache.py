"""A host's copies of datasets: which there are, who holds them, and which go when room is short.

CACHE/KEY-DIGEST/files/     public/ and the answers. Only public/ is ever mounted.
CACHE/KEY-DIGEST/holds/     a file for each sandbox that uses it
"""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.core.files import locks

from webapp.datasets.models import Dataset

logger = logging.getLogger(__name__)

HELD_FOR_SECONDS = 60  # after a sandbox last asked, until its folder exists
MIN_FREE_SHARE = 0.1


@dataclass(frozen=True)
class CachedCopy:
    folder: Path

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def size(self) -> int:
        """The size that it has once it is complete."""
        with suppress(FileNotFoundError, ValueError):
            return int((self.folder / "size").read_text())
        return 0

    @property
    def used_at(self) -> float:
        return max((hold.stat().st_mtime for hold in self.folder.glob("holds/*")), default=0)

    @property
    def is_held(self) -> bool:
        return any(map(_is_live, self.folder.glob("holds/*")))


def hold(dataset: Dataset, sandbox_folder: Path) -> CachedCopy:
    """Reserve the dataset's place in the cache for as long as the sandbox's folder exists."""
    copy = CachedCopy(root() / f"{dataset.key}-{dataset.digest[:24]}")
    with _locked():
        if not copy.folder.exists():  # an earlier state of it saves fetching what has not changed
            earlier = [each for each in _copies(f"{dataset.key}-*") if not each.is_held]
            if earlier:
                earlier[0].folder.rename(copy.folder)
        (copy.folder / "holds").mkdir(parents=True, exist_ok=True)
        for ended in [each for each in copy.folder.glob("holds/*") if not _is_live(each)]:
            ended.unlink()
        (copy.folder / "holds" / sandbox_folder.name).write_bytes(bytes(sandbox_folder))
        (copy.folder / "size").write_text(str(dataset.size))
    return copy


def make_room(size: int) -> None:
    """Evict what no run holds, least recently used first, until `size` more bytes fit well."""
    if not root().is_dir():
        return
    while True:
        for evicted in root().glob(".evicted-*"):
            shutil.rmtree(evicted, ignore_errors=True)
        disk = shutil.disk_usage(root())
        is_disk_short = disk.free - size < MIN_FREE_SHARE * disk.total
        with _locked():
            copies = _copies("*-*")
            is_too_large = 0 < settings.DATA_CACHE_BYTES < sum(copy.size for copy in copies)
            idle = [copy for copy in copies if not copy.is_held]
            if not (idle and (is_disk_short or is_too_large)):
                return
            oldest = min(idle, key=lambda copy: copy.used_at)
            oldest.folder.rename(root() / f".evicted-{uuid4().hex}")  # gone at once, and whole
        logger.info("Evicted %s from the data cache", oldest.folder.name)


def root() -> Path:
    return Path(settings.DATA_CACHE_DIR)


def _copies(pattern: str) -> list[CachedCopy]:
    return [CachedCopy(folder) for folder in root().glob(f"{pattern}/") if folder.name[0] != "."]


def _is_live(hold: Path) -> bool:
    if time.time() - hold.stat().st_mtime < HELD_FOR_SECONDS:
        return True
    sandbox_folder = os.fsdecode(hold.read_bytes())
    return bool(sandbox_folder) and Path(sandbox_folder).exists()


@contextmanager
def _locked() -> Iterator[None]:
    root().mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds answers
    with (root() / "lock").open("a") as lock:
        locks.lock(lock, locks.LOCK_EX)
        yield
