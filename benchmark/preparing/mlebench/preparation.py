"""One competition's way from Kaggle to a prepared folder. Each step can be repeated.

Its folder in the data directory holds:

    download/    Kaggle's zip, until the data is prepared
    raw/         the zip if it is kept, or whatever the user put there; never deleted
    prepared/    MLE-bench's split
    listing      what prepared/ held when it was made
    corrected/   the corrected split
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from time import sleep

from benchmark import kaggle, preparing
from benchmark.kaggle.api import TransientError
from benchmark.preparing.corrected import CorrectionRecord, list_files, listing_digest
from benchmark.preparing.errors import PreparationError, translate_os_errors
from benchmark.preparing.mlebench import pipeline
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.preparing.paths import is_macos_metadata
from benchmark.preparing.raw_folder import FREESOUND_LABELS, FREESOUND_URL, find_zip
from benchmark.preparing.staging import lock_folder
from benchmark.upstream import fetching, prepared
from benchmark.upstream.errors import UpstreamError
from graders.progress import Progress
from graders.units import describe_bytes

PAUSE_SECONDS, PATIENCE_SECONDS = 60, 3600
REFUSALS = (kaggle.KaggleError, PreparationError, UpstreamError)


@dataclass(frozen=True)
class Report:
    summary: str
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Preparation:
    competition_id: str
    data_dir: Path
    corrected: bool = False
    raw: Path | None = None  # in place of a download
    keep_raw: bool = False
    verify: bool = True
    test_size: int | None = None

    @property
    def destination(self) -> Path:
        locate = prepared.corrected_dir if self.corrected else prepared.prepared_dir
        return locate(self.data_dir, self.competition_id)

    @property
    def needs_download(self) -> bool:
        return not (self._raw_folder or self._archive.exists())

    @property
    def downloaded_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._archive.parent.glob("*"))

    @property
    def _archive(self) -> Path:
        return self.destination.with_name("download") / f"{self.competition_id}.zip"

    @property
    def _kept(self) -> Path:
        return self.destination.with_name("raw")

    @property
    def _has_kept_files(self) -> bool:
        return any(not is_macos_metadata(path.name) for path in self._kept.glob("*"))

    @property
    def _raw_folder(self) -> Path | None:
        if self.raw or not self._has_kept_files:
            return self.raw
        needs_zip = self.corrected and self.verify  # nothing else can verify corrected data
        return None if needs_zip and not find_zip(self._kept) else self._kept

    @property
    def _listing(self) -> Path:
        """Holds a digest of the names and sizes in prepared/, since no md5 covers media files."""
        return self.destination.with_name("listing")

    def caveats(self) -> list[str]:
        """What to know of data that was found prepared."""
        caveats = []
        if self.verify and not self.corrected and not self._listing.exists():
            caveats.append(
                "It was made by other means, so only its tables could be checked. If its copying "
                f"may have been cut short, remove {self.destination} and prepare it again."
            )
        if self._archive.exists():
            caveats.append(f"{self._archive} is left from an earlier run, and can be deleted.")
        return caveats

    def is_done(self) -> bool:
        if self.raw or self.test_size or not self.destination.is_dir():
            return False
        return not self.verify or self.is_verified()

    def is_verified(self) -> bool:
        """Whether the folder holds the real data. Upstream's tool may have made it."""
        if self.corrected:
            record = CorrectionRecord.read(self.destination)
            return record is not None and record.verified
        try:
            prepared.verify(self.destination, checksums()[self.competition_id].tables)
        except UpstreamError:
            return False
        return not self._listing.exists() or (
            self._listing.read_text() == listing_digest(self.destination)
        )

    def require_libraries(self) -> None:
        is_in_python = not preparing.bundled_recipe(self.competition_id)
        needed = ["google_crc32c", "pandas", "PIL", "py7zr"] * is_in_python
        needed += ["kagglesdk"] * self.needs_download
        if not all(map(find_spec, needed)):
            raise PreparationError(
                f"Preparing {self.competition_id} needs the extra `data`. Install Medalboard again "
                'with it, as in `pip install ".[data]"` or `pip install "WHEEL[data]"`.'
            )

    def run(self, on_progress: Progress) -> Report:
        with translate_os_errors():
            if raw := self._raw_folder:
                return self._split(raw, on_progress)
            with lock_folder(self._archive.parent, self.destination):
                self._download(on_progress)
                report = self._split(self._archive.parent, on_progress)
                if not self.keep_raw:
                    shutil.rmtree(self._archive.parent)
                elif not self._has_kept_files:
                    shutil.rmtree(self._kept, ignore_errors=True)
                    self._archive.parent.rename(self._kept)
                return report

    def _download(self, on_progress: Progress) -> None:
        folder = self._archive.parent
        if self.competition_id.startswith("freesound") and not (folder / FREESOUND_LABELS).exists():
            on_progress("Downloading the labels from Zenodo", 0, 0)
            fetching.download(FREESOUND_URL, folder / FREESOUND_LABELS)
        waited, furthest = 0, self.downloaded_bytes
        while not self._archive.exists():
            try:
                kaggle.download_data(self.competition_id, folder, on_progress)
            except TransientError as fault:
                # Giving up at once would let one outage fail every competition in the queue.
                if self.downloaded_bytes > furthest:
                    waited, furthest = 0, self.downloaded_bytes
                waited += (seconds := max(fault.wait_s or 0, PAUSE_SECONDS))
                if waited > PATIENCE_SECONDS:
                    raise
                on_progress("Waiting for Kaggle or the network", waited, PATIENCE_SECONDS)
                sleep(seconds)

    def _split(self, raw: Path, on_progress: Progress) -> Report:
        was_verified = self.is_verified()
        if was_verified and not self.verify:
            raise PreparationError(
                f"{self.destination} holds verified data, which a site may be using, so it was "
                "kept. Choose another --data-dir."
            )

        def before_publishing(file_count: int) -> None:
            may_be_partial = was_verified and not find_zip(raw)
            if may_be_partial and file_count < len(list_files(self.destination)):
                raise PreparationError(
                    f"{raw} gives fewer files than {self.destination} holds, so that was kept. "
                    "Is the download only partly unpacked?"
                )
            if not self.corrected:  # which has a record of its own
                self._listing.unlink(missing_ok=True)
                if not self.verify:  # its tables may match while its images do not
                    prepared.unverified_mark(self.destination).touch()

        if recipe := preparing.bundled_recipe(self.competition_id):
            report = self._split_by_yaml(recipe, raw, on_progress, before_publishing)
        else:
            files, size = pipeline.prepare(
                self.competition_id,
                raw,
                self.destination,
                corrected=self.corrected,
                verify=self.verify,
                test_size=self.test_size,
                on_progress=on_progress,
                before_publishing=lambda made: before_publishing(len(list_files(made))),
            )
            report = Report(f"{files:,} files, {describe_bytes(size)}.")
        if self.verify and not self.corrected:
            fetching.write_whole(self._listing, listing_digest(self.destination).encode())
            prepared.unverified_mark(self.destination).unlink(missing_ok=True)
        return report

    def _split_by_yaml(
        self,
        recipe: str,
        raw: Path,
        on_progress: Progress,
        before_publishing: Callable[[int], None],
    ) -> Report:
        if self.test_size:
            raise PreparationError(
                f"{self.competition_id} holds out no fixed count for a test size to replace."
            )
        expected, archive = checksums()[self.competition_id], raw.is_dir() and find_zip(raw)
        if self.verify and archive:
            expected.verify_download(archive, prepared.file_md5(archive))

        def check(made: preparing.Manifest) -> None:
            if self.verify:
                expected.verify_tables(made.md5s.get, is_from_zip=bool(archive))
            before_publishing(made.file_count)

        manifest = preparing.prepare(
            preparing.parse_recipe(recipe),
            raw,
            self.destination,
            on_progress=on_progress,
            before_publishing=check,
        )
        return Report(manifest.summary, manifest.notices)
