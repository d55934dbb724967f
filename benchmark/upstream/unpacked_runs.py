"""Finding the runs in an unpacked archive of run groups or submission lists."""

import os
from dataclasses import replace
from pathlib import Path

from benchmark.kept_files import KeptFiles
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.run_lists import (
    MAX_RUNS,
    RUN_GROUP_FILE,
    ListedRun,
    read_run_group,
    read_submission_list,
)

MAX_LIST_DEPTH = 4
MAX_DROPPED_FOLDERS = 32
PATH_FIELDS = ("submission", "logs", "code", "console_log")


def find_runs(root: Path) -> list[ListedRun]:
    """Every path in the result exists under `root`, or is None. `root` must hold no links."""
    runs: list[ListedRun] = []
    for path in _lists(root):
        try:
            is_group = path.name == RUN_GROUP_FILE
            listed = read_run_group(path) if is_group else read_submission_list(path)
        except UpstreamError as error:
            raise UpstreamError(str(error).replace(f"{root}/", "")) from None
        runs += _located(listed, path.parent, root)
        if len(runs) > MAX_RUNS:
            raise UpstreamError(f"The archive lists more than {MAX_RUNS:,} runs.")
    return runs


def pack_logs_and_code(run: ListedRun, target: Path) -> bool:
    """Write them as a zip. False when a limit left some out."""
    with KeptFiles(target) as kept:
        for name, source in (("logs", run.logs), ("code", run.code)):
            if source is None:
                continue
            base = source if source.is_dir() else source.parent
            for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
                if file.is_file():
                    with file.open("rb") as content:
                        kept.add(f"{name}/{file.relative_to(base)}", file.stat().st_size, content)
    return kept.whole


def _lists(root: Path) -> list[Path]:
    """The shallowest: deeper files of these names belong to some agent's logs or code."""
    for depth in range(MAX_LIST_DEPTH):
        for pattern in (RUN_GROUP_FILE, "*.jsonl"):
            found = root.glob("*/" * depth + pattern)
            # macOS adds a `._` twin for each file.
            if lists := sorted(p for p in found if p.is_file() and not p.name.startswith("._")):
                return lists
    raise UpstreamError(
        f"The archive has neither a run group's {RUN_GROUP_FILE} nor a submission list (.jsonl)."
    )


def _located(listed: list[ListedRun], folder: Path, root: Path) -> list[ListedRun]:
    """A list often gives paths on its author's machine, so leading folders may have to go.

    The same number goes from every path, so that a missing file is never taken for another's.
    """
    longest = max((len(run.submission.parts) for run in listed if run.submission), default=1)
    readings = [
        (base, dropped)
        for dropped in range(min(longest, MAX_DROPPED_FOLDERS))
        for base in (folder, root)
    ]

    def locate(path: Path | None, base: Path, dropped: int) -> Path | None:
        if path is None or len(path.parts) <= dropped:
            return None
        found = Path(os.path.normpath(base.joinpath(*path.parts[dropped:])))
        return found if found.is_relative_to(root) and os.path.exists(found) else None  # noqa: PTH110

    def files_found(reading: tuple[Path, int]) -> int:
        return len({locate(run.submission, *reading) for run in listed} - {None})

    best = max(readings, key=files_found)
    return [
        replace(run, **{name: locate(getattr(run, name), *best) for name in PATH_FIELDS})  # type: ignore[arg-type]
        for run in listed
    ]
