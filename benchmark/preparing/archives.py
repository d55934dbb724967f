"""Unpacking raw data, under limits that suit Kaggle's largest competitions."""

import gzip
from pathlib import Path, PurePosixPath

from benchmark import unpacking
from benchmark.preparing.errors import PreparationError
from benchmark.preparing.paths import is_macos_metadata
from benchmark.preparing.staging import FILE_OVERHEAD_BYTES, require_disk, usable_disk_bytes
from graders.progress import Progress
from graders.units import GIB, MIB, describe_bytes

MAX_MEMBERS = 10_000_000
MAX_UNPACKED_BYTES = 4 * 1024 * GIB
MAX_RATIO = 200
ANY_RATIO_BYTES = 256 * MIB  # up to this size, any compression ratio is allowed
REPORT_BYTES = 16 * MIB


def unpack_archive(archive: Path, folder: Path, *, name: str, on_progress: Progress) -> None:
    """Create `folder` and unpack into it. Messages call the archive `name`."""
    folder.mkdir()
    budget = _UnpackBudget(archive, folder, name, on_progress)
    try:
        unpacking.unpack_strictly(
            archive,
            folder,
            max_members=MAX_MEMBERS,
            on_member=budget.claim_file,
            on_read=budget.report,
            skip=lambda path: any(map(is_macos_metadata, PurePosixPath(path).parts)),
        )
    except unpacking.BadArchive as error:
        raise PreparationError(f"{name} cannot be unpacked. {error}") from None
    budget.finish()


def unpack_gzip(archive: Path, target: Path, *, name: str, on_progress: Progress) -> None:
    budget = _UnpackBudget(archive, target.parent, name, on_progress)
    with archive.open("rb") as file, gzip.open(file) as packed, target.open("xb") as unpacked:
        try:
            while block := packed.read(unpacking.BLOCK_BYTES):
                budget.claim(len(block))
                unpacked.write(block)
                budget.report(file.tell())
        except (gzip.BadGzipFile, *unpacking.ARCHIVE_ERRORS):
            raise PreparationError(f"{name} is not a whole gzip file. Fetch it again.") from None
    budget.finish()


class _UnpackBudget:
    def __init__(self, archive: Path, folder: Path, name: str, on_progress: Progress) -> None:
        self._name, self._stage, self._on_progress = name, f"Unpacking {name}", on_progress
        self._packed_bytes = archive.stat().st_size
        self._usable_bytes = usable_disk_bytes(folder)
        self._claimed = self._reported = 0
        on_progress(self._stage, 0, self._packed_bytes)

    def claim_file(self, size: int) -> None:
        self.claim(size + FILE_OVERHEAD_BYTES)

    def claim(self, size: int) -> None:
        self._claimed += size
        if self._claimed > max(ANY_RATIO_BYTES, MAX_RATIO * self._packed_bytes):
            raise PreparationError(
                f"{self._name} unpacks to more than {MAX_RATIO} times its size, as a bomb does. "
                "If the data is real, unpack it yourself and give the folder."
            )
        if self._claimed > MAX_UNPACKED_BYTES:
            limit = describe_bytes(MAX_UNPACKED_BYTES)
            raise PreparationError(f"{self._name} unpacks to more than the limit of {limit}.")
        require_disk(self._claimed, self._usable_bytes, subject=self._stage)

    def report(self, position: int) -> None:
        if position >= self._reported + REPORT_BYTES:
            self._reported = position
            self._on_progress(self._stage, position, self._packed_bytes)

    def finish(self) -> None:
        self._on_progress(self._stage, self._packed_bytes, self._packed_bytes)
