"""Carrying out a recipe: read, split, write and publish."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmark.preparing.corrected import RECORD
from benchmark.preparing.errors import PreparationError, translate_os_errors
from benchmark.preparing.manifest import (
    DESCRIPTION,
    MANIFEST,
    Manifest,
    combined_digest,
    write_manifest,
)
from benchmark.preparing.output import OutputWriter
from benchmark.preparing.parts import Part, make_parts
from benchmark.preparing.paths import is_macos_metadata
from benchmark.preparing.raw_folder import RawFolder
from benchmark.preparing.recipe import Recipe
from benchmark.preparing.side_files import copy_files, plan_files
from benchmark.preparing.staging import (
    FILE_OVERHEAD_BYTES,
    require_disk,
    staging_area,
    usable_disk_bytes,
)
from benchmark.preparing.submission import SubmissionFormat, plan_submission
from graders.progress import Progress, ignore_progress
from graders.report import quoted


def prepare(
    recipe: Recipe,
    raw: Path,
    destination: Path,
    *,
    secret_seed: int | None = None,
    on_progress: Progress = ignore_progress,
    before_publishing: Callable[[Manifest], object] = lambda _: None,
) -> Manifest:
    """Write public/, private/ and manifest.json under `destination`, all at once or not at all.

    An exception from either callback stops the work, and leaves the destination as it was.
    """
    with translate_os_errors():
        raw, destination = Path(os.path.realpath(raw)), Path(os.path.realpath(destination))
        check_folders(raw, destination)
        with staging_area(destination) as staging:
            notices: list[str] = []
            folder = RawFolder(raw, staging.scratch, on_progress)
            parts = make_parts(recipe, folder, secret_seed, notices, on_progress)
            submission = plan_submission(recipe, *parts, notices)
            files = plan_files(recipe, folder, parts, notices, on_progress)
            _check_disk(staging.result, parts, files)

            output = OutputWriter(staging.result, on_progress)
            _write_tables(output, recipe, *parts, submission)
            copy_files(output, files, folder, on_progress)
            _keep_description(output, destination)
            manifest = _build_manifest(output, recipe, *parts, submission, notices)
            write_manifest(staging.result, manifest, output.files)
            output.finish()
            before_publishing(manifest)
    return manifest


def check_folders(raw: Path, destination: Path) -> None:
    if not raw.is_dir():
        raise PreparationError(f"{raw} is not a folder. Give the folder that holds the raw data.")
    if raw.is_relative_to(destination) or destination.is_relative_to(raw):
        raise PreparationError(f"{raw} and {destination} must not lie one inside the other.")
    for entry in destination.iterdir() if destination.exists() else ():
        is_ours = entry.name in ("public", "private", MANIFEST, RECORD)
        if not (is_ours or is_macos_metadata(entry.name)):
            raise PreparationError(
                f"{destination} would be replaced, but holds {quoted(entry.name)}, which is not "
                "prepared data. Move it, or choose another place."
            )


def _check_disk(folder: Path, parts: tuple[Part, Part], files: Mapping[str, str]) -> None:
    sources = [*{str(part.source) for part in parts}, *files.values()]
    size = sum(Path(path).stat().st_size + FILE_OVERHEAD_BYTES for path in sources)
    require_disk(size, usable_disk_bytes(folder), subject="The prepared data")


def _write_tables(
    output: OutputWriter, recipe: Recipe, train: Part, test: Part, submission: SubmissionFormat
) -> None:
    def write(name: str, part: Part, columns: list[str]) -> None:
        output.write_table(name, part.slices(columns, width=len(columns)), rows=len(part))

    def write_perfect(name: str) -> None:
        slices = test.slices(
            [*submission.test_columns, *recipe.targets], width=len(submission.columns)
        )
        output.write_table(f"private/{name}", map(submission.perfect_rows, slices), rows=len(test))

    names = recipe.names
    if recipe.verbatim:
        output.copy_table(f"public/{names.train}", train.source)
        output.copy_table(f"private/{names.answers}", test.source)
    else:
        write(f"public/{names.train}", train, [c for c in train.columns if c not in recipe.drop])
        if recipe.one_hot:
            write_perfect(names.answers)
        else:
            write(f"private/{names.answers}", test, test.columns)
    write(f"public/{names.test}", test, [c for c in train.columns if c not in recipe.withheld])
    sample = map(
        submission.sample_rows, test.slices(submission.test_columns, width=len(submission.columns))
    )
    output.write_table(f"public/{names.sample_submission}", sample, rows=len(test))
    if names.gold_submission:
        write_perfect(names.gold_submission)


def _keep_description(output: OutputWriter, destination: Path) -> None:
    earlier = destination / DESCRIPTION
    if DESCRIPTION not in output.files and earlier.is_file() and not earlier.is_symlink():
        output.copy(DESCRIPTION, earlier)
    output.files.pop(DESCRIPTION, None)


def _build_manifest(
    output: OutputWriter,
    recipe: Recipe,
    train: Part,
    test: Part,
    submission: SubmissionFormat,
    notices: list[str],
) -> Manifest:
    return Manifest(
        digest=combined_digest(output.files),
        train=f"public/{recipe.names.train}",
        test=f"public/{recipe.names.test}",
        sample_submission=f"public/{recipe.names.sample_submission}",
        answers=f"private/{recipe.names.answers}",
        key=recipe.id,
        targets=submission.targets,
        train_rows=len(train),
        test_rows=len(test),
        file_count=len(output.files),
        total_bytes=sum(file.size for file in output.files.values()),
        md5s=dict(sorted(output.md5s.items())),
        notices=tuple(notices),
    )
