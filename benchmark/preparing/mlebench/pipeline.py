"""Running a bundled recipe, and checking its download and its result against upstream's md5s."""

import os
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import py7zr.exceptions

from benchmark import catalog
from benchmark.preparing.corrected import CorrectionRecord
from benchmark.preparing.errors import PreparationError, translate_os_errors
from benchmark.preparing.manifest import DESCRIPTION
from benchmark.preparing.mlebench import recipes
from benchmark.preparing.mlebench.download import Download, Source, find_zip
from benchmark.preparing.mlebench.identity import record_correction
from benchmark.preparing.mlebench.output import Output
from benchmark.preparing.mlebench.toolkit import RECIPES, Recipe, facts
from benchmark.preparing.pipeline import check_folders
from benchmark.preparing.staging import staging_area
from benchmark.upstream.prepared import file_md5
from graders.progress import Progress, ignore_progress

DAMAGE = (EOFError, py7zr.exceptions.ArchiveError, zipfile.BadZipFile, zlib.error)
SKIP = "To prepare it all the same, as data that is not MLE-bench's, give --skip-verification."


def get_recipe(competition_id: str) -> Recipe | None:
    recipes.load()
    return RECIPES.get(competition_id)


def prepare(
    competition_id: str,
    raw: Path,
    destination: Path,
    *,
    corrected: bool = False,
    verify: bool = True,
    test_size: int | None = None,
    on_progress: Progress = ignore_progress,
    before_publishing: Callable[[Path], object] = lambda _: None,
) -> tuple[int, int]:
    """Write public/ and private/ under `destination`, all at once or not at all.

    `raw` holds Kaggle's zip or what is in it. Returns the number of files and of bytes.
    Corrected data has no checksums of upstream's, so only the zip itself can verify it.
    """
    recipe = get_recipe(competition_id)
    if recipe is None:
        raise PreparationError(f"There is no recipe for {competition_id}.")
    if test_size and not recipe.test_size:
        raise PreparationError(
            f"{competition_id} holds out no fixed count for a test size to replace."
        )
    options = {"test_size": test_size or recipe.test_size} if recipe.test_size else {}
    if corrected:
        if competition_id not in catalog.corrections():
            raise PreparationError(f"{competition_id} has no corrected version.")
        options["corrected"] = True
    with translate_os_errors():
        raw, destination = Path(os.path.realpath(raw)), Path(os.path.realpath(destination))
        check_folders(raw, destination)
        archive = find_zip(raw)
        if corrected:
            _check_correction(destination, archive, verify=verify)
        if verify and archive:
            on_progress("Checking the download", 0, 0)
            _verify_download(competition_id, archive)
        with staging_area(destination) as staging, ExitStack() as stack:
            download = Download(staging.scratch, stack, on_progress)
            out = Output(staging.result, staging.scratch, on_progress)
            try:
                download.add_folder(raw, leave_out=archive)
                recipe.function(download.add_zip(archive) if archive else download, out, **options)
                if verify and not corrected:  # before the long part: every checksum is of a table
                    _verify_tables(competition_id, out, is_download_verified=archive is not None)
                if (earlier := destination / DESCRIPTION).is_file() and not earlier.is_symlink():
                    out.copy(DESCRIPTION, Source.of(earlier))
                totals = out.finish()
            except DAMAGE as error:
                raise PreparationError(
                    f"The download is damaged ({error}). Fetch it again."
                ) from error
            except (LookupError, ValueError) as error:
                cause = f"{type(error).__name__}: {error}"[:300]
                raise PreparationError(f"The download is not as expected. {cause}") from error
            if corrected:
                record_correction(
                    competition_id, staging.result, verified=verify, on_progress=on_progress
                )
            before_publishing(staging.result)
    return totals


def _check_correction(destination: Path, archive: Path | None, *, verify: bool) -> None:
    if verify and not archive:
        raise PreparationError(
            "Corrected data is verified by the md5 of Kaggle's zip, so give a folder that holds "
            f"only that zip. {SKIP}"
        )
    if not verify and (earlier := CorrectionRecord.read(destination)) and earlier.verified:
        raise PreparationError(
            f"{destination} was made from a verified download, and a site may be using it, so it "
            "was kept. Choose another --data-dir."
        )


def _verify_download(competition_id: str, archive: Path) -> None:
    expected = facts()[competition_id]["download_md5"]
    if (found := file_md5(archive)) != expected:
        raise PreparationError(
            f"{archive} is not the download that MLE-bench used: its md5 is {found}, not "
            f"{expected}. It is incomplete, or Kaggle has changed the data. {SKIP}"
        )


def _verify_tables(competition_id: str, out: Output, *, is_download_verified: bool) -> None:
    md5s = facts()[competition_id]["md5s"]
    if wrong := [name for name, md5 in md5s.items() if out.md5(name) != md5]:
        cause = (
            "The download is the right one, so the split is different: please report this."
            if is_download_verified
            else "The raw files may have changed. Give Kaggle's zip itself to have it checked."
        )
        raise PreparationError(f"These differ from MLE-bench's: {', '.join(wrong)}. {cause} {SKIP}")
