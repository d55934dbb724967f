"""The competition to be checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmark.medals import Thresholds
from graders import Grader


@dataclass(frozen=True, kw_only=True)
class Subject:
    prepared: Path  # holds public/ and private/
    grader: Grader
    answers: str  # relative to `prepared`, like the next three
    sample_submission: str
    train: str | None
    test: str | None
    leaderboard: Sequence[float]  # in the source's order: every team's score, or 101 percentiles
    teams: int
    thresholds: Thresholds
