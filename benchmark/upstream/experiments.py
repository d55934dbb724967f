"""The published experiments in a clone: runs/run_group_experiments.csv, and each group's report."""

import csv
import io
from pathlib import Path

from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import read_text

MAX_NAME_CHARACTERS = 100


def run_groups(runs_dir: Path) -> dict[str, list[Path]]:
    """Each experiment's run group folders. Empty when the clone has no list of them."""
    path = runs_dir / "run_group_experiments.csv"
    rows = csv.DictReader(io.StringIO(read_text(path) or "", newline=""))
    groups: dict[str, set[Path]] = {}
    try:
        for row in rows:
            experiment, group = row["experiment_id"].strip(), row["run_group"].strip()
            if not (experiment or group):
                continue
            if not 0 < len(experiment) <= MAX_NAME_CHARACTERS or Path(group).name != group:
                raise ValueError("no plain names")
            groups.setdefault(experiment, set()).add(runs_dir / group)
    except (AttributeError, KeyError, ValueError, csv.Error):
        raise UpstreamError(
            f"{path}, line {rows.line_num}: expected `experiment_id,run_group`, with the name of "
            "an experiment and of a folder beside this file."
        ) from None
    return {experiment: sorted(folders) for experiment, folders in groups.items()}


def report_paths(group: Path) -> list[Path]:
    paths = sorted(path for path in group.glob("*grading_report*.json") if path.name[0] != ".")
    if not paths:
        raise UpstreamError(
            f"{group} has no *grading_report*.json. Restore it with `git checkout`."
        )
    return paths
