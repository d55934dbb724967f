"""Saving what a trial's agent left, and grading it."""

import json
import shutil
import time
from collections.abc import Collection
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from benchmark.medals import place
from benchmark.sandbox.contract import SUBMISSION_PROBLEMS
from benchmark.sandbox.fetches import Fetch
from benchmark.sandbox.job import Artifacts, ExitReason, Result, SubmissionStatus
from benchmark.sandbox.masking import mask_secrets
from benchmark.sandbox.usage import Usage
from benchmark.unpacking import BadArchive, unpack
from graders import Evaluation
from medalboard.errors import Refused
from medalboard.terminal import print_stderr
from medalboard.trials.competitions import Competition, evaluate

DEFAULT_FOLDER = Path("trials")
SUBMISSION_FILE = "submission.csv"
EXIT_REASONS = {
    ExitReason.DEADLINE: "The agent reached its time limit. Its file counts as it stood then.",
    ExitReason.OUT_OF_MEMORY: "The agent ran out of memory. --memory gives it more.",
    ExitReason.OUT_OF_DISK: (
        "The agent was stopped for passing its disk limit. --disk gives it more."
    ),
}


def make_output_folder(given: Path | None, competition: str) -> Path:
    if given:
        given.mkdir(parents=True, exist_ok=True)
        if any(given.iterdir()):
            raise Refused(f"{given} is not empty. Choose another --output.")
        return given
    name = f"{competition}-{time.strftime('%Y%m%d-%H%M%S')}"
    DEFAULT_FOLDER.mkdir(exist_ok=True)
    for number in count(1):
        folder = DEFAULT_FOLDER / f"{name}{f'-{number}' * (number > 1)}"
        try:
            folder.mkdir()
        except FileExistsError:  # another trial from the same second
            continue
        return folder
    raise AssertionError("count() has no end")


def save_outputs(outcome: Result | Artifacts, folder: Path, hidden: Collection[str]) -> None:
    artifacts = outcome.artifacts if isinstance(outcome, Result) else outcome
    (folder / "run.log").write_text(mask_secrets(artifacts.log.text, hidden), encoding="utf-8")
    if isinstance(outcome, Result) and outcome.submission:
        shutil.copyfile(outcome.submission, folder / SUBMISSION_FILE)
    if artifacts.transcript:
        shutil.copyfile(artifacts.transcript, folder / "transcript.jsonl")
    if not artifacts.is_complete:
        print_stderr(
            "Warning: /home/logs or /home/code passed its limit, so not all of it was kept."
        )
    try:
        unpack(artifacts.kept_files, folder)
    except BadArchive as error:
        shutil.copyfile(artifacts.kept_files, folder / "logs-and-code.zip")
        print_stderr(f"Warning: The logs and code stay in a zip. {error}")


def grade_trial(
    result: Result,
    usage: Usage,
    competition: Competition,
    folder: Path,
    *,
    seed: int,
    fetches: list[Fetch],
) -> dict[str, Any]:
    """Grade the result and save it as result.json, with the field names of the API's runs."""
    if result.submission_status == SubmissionStatus.OK:
        file = (folder / SUBMISSION_FILE).resolve()
        graded = evaluate(competition.grader, file, competition.answers)
    else:
        graded = Evaluation(None, (SUBMISSION_PROBLEMS[result.submission_status],), ())
    score, thresholds, placing = graded.score, competition.thresholds, None
    if score is not None:
        direction = thresholds.lower_is_better
        placing = asdict(
            place(score, competition.field, teams=competition.teams, lower_is_better=direction)
        )
    crashed = result.exit_reason == ExitReason.EXITED and result.exit_code != 0
    verdict = {
        "competition": competition.id,
        "seed": seed,
        "reason_code": "crashed" if crashed else result.exit_reason,
        "reason": EXIT_REASONS.get(
            result.exit_reason, f"The agent exited with status {result.exit_code}."
        ),
        "exit_code": result.exit_code,
        "score": score,
        "medal": thresholds.medal(score),
        "above_median": thresholds.is_above_median(score),
        "place": placing,
        "problems": graded.problems,
        "notices": graded.notices,
        "thresholds": asdict(thresholds),
        "usage": asdict(usage),
        "fetches": [asdict(each) for each in fetches],
        "output": str(folder),
    }
    (folder / "result.json").write_text(json.dumps(verdict, indent=2) + "\n")
    return verdict
