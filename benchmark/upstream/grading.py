"""Grading runs against upstream's data directory, with results in upstream's form."""

import os
from datetime import UTC, datetime
from pathlib import Path

import graders
from benchmark import catalog
from benchmark.grading import grade
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.prepared import prepared_dir
from benchmark.upstream.reports import Result


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, but false for a name that is too long or a folder that is closed."""
    return os.path.isfile(path)  # noqa: PTH113


def require_known(competition_id: str, data_dir: Path) -> None:
    if competition_id in catalog.competitions():
        return
    private = prepared_dir(data_dir, competition_id) / "private"
    if os.path.isdir(private):  # noqa: PTH112
        raise UpstreamError(
            f"{competition_id} is not in the catalog, so it has no grader or medals. Score a file "
            f"with `medalboard score {competition_id} FILE --answers {private}/test.csv "
            "--metric NAME`."
        )
    try:
        graders.get_grader(competition_id)
    except graders.UnknownGrader as error:  # it suggests a likely id
        raise UpstreamError(str(error)) from None


def find_answers(competition_id: str, data_dir: Path) -> Path:
    require_known(competition_id, data_dir)
    path = prepared_dir(data_dir, competition_id) / catalog.competitions()[competition_id].answers
    if not is_file(path):
        raise UpstreamError(
            f"There are no answers at {path}. Prepare them with "
            f"`medalboard prepare {competition_id}`, or give another --data-dir."
        )
    return path


def grade_run(
    competition_id: str, submission: Path | None, data_dir: Path
) -> tuple[Result, list[str]]:
    """The run's result, and its problems and notices. A missing file is a run without a score."""
    require_known(competition_id, data_dir)
    score, made = None, submission is not None and is_file(submission)
    remarks = [f"No file can be read at {submission}." if submission else "It has no submission."]
    if submission and made:
        graded = grade(competition_id, submission, find_answers(competition_id, data_dir))
        score, remarks = graded.score, graded.problems + graded.notices
    thresholds = catalog.competitions()[competition_id].thresholds
    result = Result(competition_id, made, score, thresholds, datetime.now(UTC), str(submission))
    return result, remarks
