"""Grading a file against a catalog competition, with no site."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import graders
from benchmark import catalog
from benchmark.medals import Medal


@dataclass(frozen=True)
class GradeResult:
    score: float | None
    medal: Medal | None
    above_median: bool
    problems: list[str]
    notices: list[str]

    @property
    def valid(self) -> bool:
        return self.score is not None


def grade(
    competition_id: str,
    submission_path: str | PathLike[str],
    answers_path: str | PathLike[str],
    version: int = 1,
) -> GradeResult:
    """Score a submission and award its medal.

    An invalid submission has no score and lists its problems. Raises `graders.UnknownGrader`
    for an unknown competition or version, and `graders.GradingFault` for unusable answers.
    """
    grader = graders.get_grader(competition_id, version)
    thresholds = catalog.competitions()[competition_id].thresholds
    evaluation = graders.evaluate(grader, Path(submission_path), Path(answers_path))
    return GradeResult(
        score=evaluation.score,
        medal=thresholds.medal(evaluation.score),
        above_median=thresholds.is_above_median(evaluation.score),
        problems=list(evaluation.problems),
        notices=list(evaluation.notices),
    )
