"""Upstream's two ways of listing runs: a submission list, and a run group's folder."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import require_text

MAX_RUNS = 10_000
MAX_PATH_CHARACTERS = 4096
RUN_GROUP_FILE = "metadata.json"


@dataclass(frozen=True)
class ListedRun:
    """The paths are as the list gives them: they may lead anywhere, or nowhere."""

    competition_id: str
    submission: Path | None
    logs: Path | None = None
    code: Path | None = None
    console_log: Path | None = None


def read_submission_list(path: Path) -> list[ListedRun]:
    """JSON lines with `competition_id` and `submission_path`; `//` and `#` begin comments."""
    runs = []
    for number, line in enumerate(io.StringIO(require_text(path), newline=None), start=1):
        if not line.strip() or line.lstrip().startswith(("//", "#")):
            continue
        try:
            record = json.loads(line)
            paths = (record["submission_path"], record.get("logs_path"), record.get("code_path"))
            runs.append(ListedRun(_competition_id(record["competition_id"]), *map(_path, paths)))
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise UpstreamError(
                f"{path}, line {number}: {_cause(error)}. Each line must be one JSON object with "
                "`competition_id` and `submission_path`, which is null for a run without a file."
            ) from None
    return _counted(runs, path)


def read_run_group(path: Path) -> list[ListedRun]:
    """From a group's metadata.json, whose `runs` are keyed `<competition id>_<uuid>`."""
    try:
        runs = [
            ListedRun(
                _competition_id(run_id.rpartition("_")[0]),
                submission=_path(f"{run_id}/submission/submission.csv"),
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
    return _counted(runs, path)


def _cause(error: Exception) -> str:
    match error:
        case json.JSONDecodeError():
            return f"it is not JSON (column {error.colno}: {error.msg})"
        case KeyError():
            return f"it lacks {error}"
        case ValueError():
            return str(error)
    return "it is no JSON object"


def _competition_id(value: object) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= 100 and value.isprintable()):
        raise ValueError("`competition_id` is not the text of an id")
    return value


def _path(value: object) -> Path | None:
    if value is None or value == "":
        return None
    if not (isinstance(value, str) and len(value) <= MAX_PATH_CHARACTERS and value.isprintable()):
        raise ValueError(
            "a path must be text without control characters (write a backslash as `\\\\`)"
        )
    return Path(value.replace("\\", "/"))


def _counted(runs: list[ListedRun], path: Path) -> list[ListedRun]:
    if not 0 < len(runs) <= MAX_RUNS:
        raise UpstreamError(f"{path} lists {len(runs):,} runs; it needs 1 to {MAX_RUNS:,}.")
    return runs
