"""Packing runs for upload. Only their own files are included, and no link is followed."""

import json
import os
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.run_lists import RUN_GROUP_FILE, ListedRun, find_runs, read_submission_list
from medalboard.errors import Refused
from medalboard.terminal import byte_progress, pluralize, print_stderr


def list_runs(path: Path) -> list[ListedRun]:
    """Read the runs in a folder of run groups, or in a submission list."""
    if path.is_dir():
        root = path.resolve()
        try:
            return [_drop_outside_paths(run, root) for run in find_runs(root)]
        except UpstreamError as error:  # it is worded for the site, which gets only archives
            raise Refused(str(error).replace("The archive", f"The folder {path}", 1)) from None

    def locate(given: Path | None) -> Path | None:
        """A path starts from the working folder, or else the list's, as in `medalboard grade`."""
        return given and (given if os.path.lexists(given) else path.parent / given)

    return [
        ListedRun(run.competition_id, *map(locate, (run.submission, run.logs, run.code)))
        for run in read_submission_list(path)
    ]


def pack_runs(runs: list[ListedRun], target: Path) -> None:
    """Zip the runs as one run group. Their order is kept, since it decides the seeds."""
    folders = {f"{run.competition_id}_{number}": run for number, run in enumerate(runs, start=1)}
    files = {
        f"{folder}/{name}": file
        for folder, run in folders.items()
        for name, file in _files_to_pack(run)
    }
    lacking = sum(not _is_regular(run.submission) for run in runs)
    if lacking == len(runs):  # most likely wrong paths, and an entry cannot be taken back
        raise Refused(
            "None of its runs has a submission file. Check the paths: no link is followed."
        )
    if lacking:
        print_stderr(
            f"Without a submission file, and so without a medal: {pluralize(lacking, 'run')}."
        )
    total, done = sum(file.stat().st_size for file in files.values()), 0
    with (
        zipfile.ZipFile(
            target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
        byte_progress("Packing", total) as on_packed,
    ):
        archive.writestr(RUN_GROUP_FILE, json.dumps({"runs": {name: {} for name in folders}}))
        for name, file in files.items():
            archive.write(file, name.encode(errors="backslashreplace").decode())
            on_packed(done := done + file.stat().st_size)


def _drop_outside_paths(run: ListedRun, root: Path) -> ListedRun:
    """Drop paths that lead outside `root`, since an agent may link to its author's files."""
    paths = {name: path for name, path in vars(run).items() if isinstance(path, Path)}
    linked = {name: None for name, path in paths.items() if not path.resolve().is_relative_to(root)}
    return replace(run, **linked)  # type: ignore[arg-type]


def _files_to_pack(run: ListedRun) -> Iterator[tuple[str, Path]]:
    for name, file in (("submission/submission.csv", run.submission), ("run.log", run.console_log)):
        if file and _is_regular(file):
            yield name, file
    for name, source in (("logs", run.logs), ("code", run.code)):
        if source and _is_regular(source):
            yield f"{name}/{source.name}", source
        elif source and not os.path.islink(source):  # noqa: PTH114
            for folder, _, names in os.walk(source):
                for file in filter(_is_regular, (Path(folder, each) for each in sorted(names))):
                    yield f"{name}/{file.relative_to(source)}", file


def _is_regular(path: Path | None) -> bool:
    # Path's own methods raise for a name that is too long.
    return path is not None and os.path.isfile(path) and not os.path.islink(path)  # noqa: PTH113, PTH114
