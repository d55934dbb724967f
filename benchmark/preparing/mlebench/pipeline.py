"""Running a bundled recipe, and checking its download and its result against upstream's md5s."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark import catalog
from benchmark.preparing.corrected import CorrectionRecord
from benchmark.preparing.errors import PreparationError, translate_os_errors
from benchmark.preparing.manifest import DESCRIPTION
from benchmark.preparing.mlebench.checksums import SKIP, Checksums, checksums
from benchmark.preparing.pipeline import check_folders
from benchmark.preparing.raw_folder import find_zip
from benchmark.preparing.staging import staging_area
from benchmark.upstream.prepared import content_faults, file_md5
from graders.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from benchmark.preparing.mlebench.toolkit import Recipe


def get_recipe(competition_id: str) -> "Recipe | None":
    from benchmark.preparing.mlebench import recipes
    from benchmark.preparing.mlebench.toolkit import RECIPES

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
    if competition_id not in checksums():
        raise PreparationError(f"There is no recipe for {competition_id}.")
    if corrected and competition_id not in catalog.corrections():
        raise PreparationError(f"{competition_id} has no corrected version.")
    if test_size:  # so that one which cannot be used is refused before all else
        _bind_recipe(competition_id, test_size, corrected)
    with translate_os_errors():
        raw, destination = Path(os.path.realpath(raw)), Path(os.path.realpath(destination))
        check_folders(raw, destination)
        archive, expected = find_zip(raw), checksums()[competition_id]
        if corrected:
            _check_correction(destination, archive, verify=verify)
        with staging_area(destination) as staging, ExitStack() as stack:
            report = on_progress
            if verify and archive:
                report = stack.enter_context(_verify_meanwhile(archive, expected, on_progress))
            report("Splitting", 0, 0)
            # These load pandas and scikit-learn, which takes seconds that the hashing can use.
            from benchmark.preparing.mlebench.download import Download, Source, blame_download
            from benchmark.preparing.mlebench.identity import record_correction
            from benchmark.preparing.mlebench.output import Output

            split = _bind_recipe(competition_id, test_size, corrected)
            download = Download(staging.scratch, stack, report)
            out = Output(staging.result, staging.scratch, report)
            with blame_download():
                download.add_folder(raw, leave_out=archive)
                split(download.add_zip(archive) if archive else download, out)
                if verify and not corrected:  # before the long part: every checksum is of a table
                    expected.verify_tables(out.md5, is_from_zip=archive is not None)
                    if faults := content_faults(out.root, expected.tables):
                        raise PreparationError(f"{faults[0]}. {SKIP}")
                if (earlier := destination / DESCRIPTION).is_file() and not earlier.is_symlink():
                    out.copy(DESCRIPTION, Source.of(earlier))
                totals = out.finish()
            stack.close()  # which waits for the download's md5
            if corrected:
                record_correction(
                    competition_id, staging.result, verified=verify, on_progress=on_progress
                )
            before_publishing(staging.result)
    return totals


def _bind_recipe(
    competition_id: str, test_size: int | None, corrected: bool
) -> Callable[..., None]:
    recipe = get_recipe(competition_id)
    if recipe is None:
        raise PreparationError(f"There is no recipe in Python for {competition_id}.")
    if test_size and not recipe.test_size:
        raise PreparationError(
            f"{competition_id} holds out no fixed count for a test size to replace."
        )
    options = {"test_size": test_size or recipe.test_size} if recipe.test_size else {}
    return partial(recipe.function, **options, **({"corrected": True} if corrected else {}))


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


@contextmanager
def _verify_meanwhile(
    archive: Path, expected: Checksums, on_progress: Progress
) -> Iterator[Progress]:
    """Hash the zip while the recipe runs. The progress that this yields ends a useless run early.

    A wrong download explains any other failure, so the block does not end without the verdict.
    """
    read, size, is_abandoned = 0, archive.stat().st_size, False

    def count(more: int) -> None:
        nonlocal read
        if is_abandoned:
            raise InterruptedError
        read += more

    def check(timeout: float = 0) -> bool:
        if is_hashed := bool(wait([md5], timeout).done):
            expected.verify_download(archive, md5.result())
        return is_hashed

    def report(stage: str, done: int, total: int) -> None:
        check()
        on_progress(stage, done, total)

    def wait_for_verdict() -> None:
        while not check(0.2):
            on_progress("Checking the download", read, size)

    with ThreadPoolExecutor(1) as pool:
        md5 = pool.submit(file_md5, archive, count)
        try:
            yield report
        except Exception:
            wait_for_verdict()
            raise
        else:
            wait_for_verdict()
        finally:
            is_abandoned = True
