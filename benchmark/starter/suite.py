"""What a build of the starter suite hands to its caller."""

from dataclasses import dataclass
from pathlib import Path

from benchmark.medals import Thresholds
from graders import Grader

ANSWERS = "private/test.csv"
SAMPLE_SUBMISSION = "public/sample_submission.csv"


@dataclass(frozen=True, kw_only=True)
class StarterCompetition:
    id: str
    title: str
    category: str
    metric_label: str
    description: str
    grader: Grader
    prepared_dir: Path
    answers: str = ANSWERS  # relative to prepared_dir, like the next
    sample_submission: str = SAMPLE_SUBMISSION
    sample_score: float
    field: tuple[float, ...]  # best first
    thresholds: Thresholds


@dataclass(frozen=True)
class BaselineSubmission:
    competition_id: str
    seed: int
    path: Path


@dataclass(frozen=True)
class Baseline:
    name: str
    description: str
    submissions: tuple[BaselineSubmission, ...]


@dataclass(frozen=True)
class Starter:
    competitions: tuple[StarterCompetition, ...]
    baselines: tuple[Baseline, ...]
