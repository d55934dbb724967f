"""Upstream's submission lists and run groups, and finding their runs in an unpacked archive."""

import io
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark.artifacts import ArtifactWriter
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import require_text

MAX_RUNS = 10_000
MAX_PATH_CHARACTERS = 4096
RUN_GROUP_FILE = "metadata.json"
MAX_LIST_DEPTH = 4
MAX_DROPPED_FOLDERS = 32
PATH_FIELDS = ("submission", "logs", "code", "console_log")


@dataclass(frozen=True)
class ListedRun:
    """One run, with its paths as the list gives them: they may lead anywhere, or nowhere."""

    competition_id: str
    submission: Path | None
    logs: Path | None = None
    code: Path | None = None
    console_log: Path | None = None


def read_submission_list(path: Path) -> list[ListedRun]:
    """Read JSON lines with `competition_id` and `submission_path`. `//` and `#` begin comments."""
    runs = []
    for number, line in enumerate(io.StringIO(require_text(path), newline=None), start=1):
        if not line.strip() or line.lstrip().startswith(("//", "#")):
            continue
        try:
            record = json.loads(line)
            paths = (record["submission_path"], record.get("logs_path"), record.get("code_path"))
            runs.append(
                ListedRun(_parse_competition_id(record["competition_id"]), *map(_parse_path, paths))
            )
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise UpstreamError(
                f"{path}, line {number}: {_cause(error)}. Each line must be one JSON object with "
                "`competition_id` and `submission_path`, which is null for a run without a file."
            ) from None
    return _check_count(runs, path)


def read_run_group(path: Path) -> list[ListedRun]:
    """Read a group's metadata.json, whose `runs` are keyed `<competition id>_<uuid>`."""
    try:
        runs = [
            ListedRun(
                _parse_competition_id(run_id.rpartition("_")[0]),
                submission=_parse_path(f"{run_id}/submission/submission.csv"),
                logs=Path(run_id, "logs"),
                code=Path(run_id, "code"),
                console_log=Path(run_id, "run.log"),
            )
            for run_id in json.loads(require_text(path))["runs"]
        ]
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise UpstreamError(
            f"{path} must be JSON whose `runs` has keys like `<competition id>_<uuid>`."
        ) from None
    return _check_count(runs, path)


def find_runs(root: Path) -> list[ListedRun]:
    """The runs listed under `root`, which must hold no links. Each path is under it, or is None."""
    runs: list[ListedRun] = []
    for path in _find_lists(root):
        try:
            is_group = path.name == RUN_GROUP_FILE
            listed = read_run_group(path) if is_group else read_submission_list(path)
        except UpstreamError as error:
            raise UpstreamError(str(error).replace(f"{root}/", "")) from None
        runs += _resolve_paths(listed, path.parent, root)
        if len(runs) > MAX_RUNS:
            raise UpstreamError(f"The archive lists more than {MAX_RUNS:,} runs.")
    return runs


def pack_logs_and_code(run: ListedRun, target: Path) -> bool:
    """Write a run's logs and code as a zip. False when a limit left some out."""
    with ArtifactWriter(target) as artifacts:
        for name, source in (("logs", run.logs), ("code", run.code)):
            if source is None:
                continue
            base = source if source.is_dir() else source.parent
            for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
                if file.is_file():
                    with file.open("rb") as content:
                        artifacts.add(
                            f"{name}/{file.relative_to(base)}", file.stat().st_size, content
                        )
    return artifacts.whole


def _cause(error: Exception) -> str:
    match error:
        case json.JSONDecodeError():
            return f"it is not JSON (column {error.colno}: {error.msg})"
        case KeyError():
            return f"it lacks {error}"
        case ValueError():
            return str(error)
    return "it is no JSON object"


def _parse_competition_id(value: object) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= 100 and value.isprintable()):
        raise ValueError("`competition_id` is not the text of an id")
    return value


def _parse_path(value: object) -> Path | None:
    if value is None or value == "":
        return None
    if not (isinstance(value, str) and len(value) <= MAX_PATH_CHARACTERS and value.isprintable()):
        raise ValueError(
            "a path must be text without control characters (write a backslash as `\\\\`)"
        )
    return Path(value.replace("\\", "/"))


def _check_count(runs: list[ListedRun], path: Path) -> list[ListedRun]:
    if not 0 < len(runs) <= MAX_RUNS:
        raise UpstreamError(f"{path} lists {len(runs):,} runs; it needs 1 to {MAX_RUNS:,}.")
    return runs


def _find_lists(root: Path) -> list[Path]:
    """The shallowest lists. Deeper files of these names belong to some agent's logs or code."""
    for depth in range(MAX_LIST_DEPTH):
        for pattern in (RUN_GROUP_FILE, "*.jsonl"):
            found = root.glob("*/" * depth + pattern)
            # macOS adds a `._` twin for each file.
            if lists := sorted(p for p in found if p.is_file() and not p.name.startswith("._")):
                return lists
    raise UpstreamError(
        f"The archive has neither a run group's {RUN_GROUP_FILE} nor a submission list (.jsonl)."
    )


def _resolve_paths(listed: list[ListedRun], folder: Path, root: Path) -> list[ListedRun]:
    """Drop the leading folders from paths that a list gives on its author's machine.

    The same number goes from every path, so that a missing file is never taken for another's.
    """
    longest = max((len(run.submission.parts) for run in listed if run.submission), default=1)
    candidates = [
        (base, dropped)
        for dropped in range(min(longest, MAX_DROPPED_FOLDERS))
        for base in (folder, root)
    ]

    def locate(path: Path | None, base: Path, dropped: int) -> Path | None:
        if path is None or len(path.parts) <= dropped:
            return None
        found = Path(os.path.normpath(base.joinpath(*path.parts[dropped:])))
        return found if found.is_relative_to(root) and os.path.exists(found) else None  # noqa: PTH110

    def files_found(candidate: tuple[Path, int]) -> int:
        return len({locate(run.submission, *candidate) for run in listed} - {None})

    best = max(candidates, key=files_found)
    return [
        replace(run, **{name: locate(getattr(run, name), *best) for name in PATH_FIELDS})  # type: ignore[arg-type]
        for run in listed
    ]
