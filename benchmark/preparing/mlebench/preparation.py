"""One competition's way from Kaggle to a prepared folder. Each step can be repeated.

Its folder in the data directory holds:

    download/    Kaggle's zip, until the data is prepared
    raw/         the zip if it is kept, or whatever the user put there; never deleted
    prepared/    MLE-bench's split
    corrected/   the corrected one
"""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmark import kaggle, preparing
from benchmark.preparing.corrected import CorrectionRecord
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
    def _raw_folder(self) -> Path | None:
        kept = self.destination.with_name("raw")
        is_filled = any(not is_macos_metadata(path.name) for path in kept.glob("*"))
        return self.raw or (kept if is_filled else None)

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
        return True

    def require_libraries(self) -> None:
        is_in_python = not preparing.bundled_recipe(self.competition_id)
        needed = ["google_crc32c", "pandas", "PIL", "py7zr"] * is_in_python
        needed += ["kagglesdk"] * self.needs_download
        if not all(map(find_spec, needed)):
            raise PreparationError(
                f"Preparing {self.competition_id} needs the extra `data`. In Medalboard's "
                'checkout, run `pip install ".[data]"`.'
            )

    def run(self, on_progress: Progress) -> Report:
        with translate_os_errors():
            if raw := self._raw_folder:
                return self._split(raw, on_progress)
            with lock_folder(self._archive.parent, self.destination):
                self._download(on_progress)
                report = self._split(self._archive.parent, on_progress)
                self.discard_download()
                return report

    def discard_download(self) -> None:
        """Remove the download, or keep it as raw/. A kill may have left this undone."""
        if self._archive.exists() and self.keep_raw and not self._raw_folder:
            self._archive.parent.replace(self.destination.with_name("raw"))
        elif self._archive.exists() and not self.keep_raw:
            shutil.rmtree(self._archive.parent)

    def _download(self, on_progress: Progress) -> None:
        folder = self._archive.parent
        if self.competition_id.startswith("freesound") and not (folder / FREESOUND_LABELS).exists():
            on_progress("Downloading the labels from Zenodo", 0, 0)
            fetching.download(FREESOUND_URL, folder / FREESOUND_LABELS)
        if not self._archive.exists():
            kaggle.download_data(self.competition_id, folder, on_progress)

    def _split(self, raw: Path, on_progress: Progress) -> Report:
        if not self.verify and self.is_verified():
            raise PreparationError(
                f"{self.destination} holds verified data, which a site may be using, so it was "
                "kept. Choose another --data-dir."
            )
        if recipe := preparing.bundled_recipe(self.competition_id):
            report = self._split_by_yaml(recipe, raw, on_progress)
        else:
            files, size = pipeline.prepare(
                self.competition_id,
                raw,
                self.destination,
                corrected=self.corrected,
                verify=self.verify,
                test_size=self.test_size,
                on_progress=on_progress,
                before_publishing=lambda _: self._mark_if_unverified(),
            )
            report = Report(f"{files:,} files, {describe_bytes(size)}.")
        if self.verify and not self.corrected:
            prepared.unverified_mark(self.destination).unlink(missing_ok=True)
        return report

    def _split_by_yaml(self, recipe: str, raw: Path, on_progress: Progress) -> Report:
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
            self._mark_if_unverified()

        manifest = preparing.prepare(
            preparing.parse_recipe(recipe),
            raw,
            self.destination,
            on_progress=on_progress,
            before_publishing=check,
        )
        return Report(manifest.summary, manifest.notices)

    def _mark_if_unverified(self) -> None:
        """Its tables may match while its images do not. Corrected data has its own record."""
        if not (self.verify or self.corrected):
            prepared.unverified_mark(self.destination).touch()
