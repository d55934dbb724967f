"""Scores on one scale: the sample submission is 0 and the gold threshold is 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

# Any agent could have handed in the sample, and an error has no upper bound: unclipped, one wild
# run would decide the whole correlation.
FLOOR, CEILING = 0.0, 2.0


@dataclass(frozen=True)
class Scaled:
    mean: float
    scoreless: int  # runs
    clipped: int


def has_scale(*, sample: float, gold: float, lower_is_better: bool) -> bool:
    return gold < sample if lower_is_better else gold > sample


def scale(scores: Sequence[float | None], *, sample: float, gold: float) -> Scaled:
    """The mean over a competition's runs. One without a score gets the floor."""
    values = [FLOOR if score is None else (score - sample) / (gold - sample) for score in scores]
    return Scaled(
        mean=fmean(min(max(FLOOR, value), CEILING) for value in values),
        scoreless=sum(score is None for score in scores),
        clipped=sum(not FLOOR <= value <= CEILING for value in values),
    )
