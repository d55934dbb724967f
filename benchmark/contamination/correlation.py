"""Normalised scores, and their correlation (Pearson's r) with familiarity."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

MIN_POINTS = 3  # two always lie on a line
SIGNIFICANCE = 0.05
SAME_WITHIN = 1e-9  # closer values differ by rounding alone
# Any agent could have handed in the sample, and an error has no upper bound: unclipped, one wild
# run would decide the whole correlation.
FLOOR, CEILING = 0.0, 2.0


@dataclass(frozen=True)
class NormalisedScore:
    mean: float
    scoreless: int  # runs
    clipped: int


class NoCorrelation(Exception):
    """r is not defined for these points. The message says why."""


@dataclass(frozen=True)
class Correlation:
    r: float
    p: float  # two-sided
    low: float  # r's 95% interval
    high: float
    slope: float  # of the least-squares line
    intercept: float

    @property
    def is_clear(self) -> bool:
        return self.p < SIGNIFICANCE


def can_normalise(*, sample: float, gold: float, lower_is_better: bool) -> bool:
    return gold < sample if lower_is_better else gold > sample


def normalise_scores(
    scores: Sequence[float | None], *, sample: float, gold: float
) -> NormalisedScore:
    """Average the runs' scores on a scale where the sample is 0 and gold is 1. No score is 0."""
    values = [FLOOR if score is None else (score - sample) / (gold - sample) for score in scores]
    return NormalisedScore(
        mean=fmean(min(max(FLOOR, value), CEILING) for value in values),
        scoreless=sum(score is None for score in scores),
        clipped=sum(not FLOOR <= value <= CEILING for value in values),
    )


def correlate(familiarities: Sequence[float], scores: Sequence[float]) -> Correlation:
    n = len(scores)
    if n < MIN_POINTS:
        raise NoCorrelation(
            f"A correlation needs {MIN_POINTS} competitions with both a familiarity and a "
            f"normalised score, and this entry has {n or 'none'}."
        )
    for name, values in {"familiarity": familiarities, "normalised score": scores}.items():
        if max(values) - min(values) < SAME_WITHIN:
            raise NoCorrelation(
                f"All {n} competitions have the same {name}, so there is no correlation to compute."
            )
    r = min(max(statistics.correlation(familiarities, scores), -1.0), 1.0)
    line = statistics.linear_regression(familiarities, scores)
    return Correlation(r, _p_value(r, n), *_confidence_interval(r, n), line.slope, line.intercept)


def _p_value(r: float, n: int) -> float:
    """Student's t test with n − 2 degrees of freedom, in a form that holds at r = ±1."""
    from scipy.special import betainc  # brings NumPy, which most pages never need

    return float(betainc((n - 2) / 2, 0.5, (1 - r) * (1 + r)))


def _confidence_interval(r: float, n: int) -> tuple[float, float]:
    """The 95% interval of r, by Fisher's transformation."""
    if n == MIN_POINTS:
        return -1.0, 1.0
    if abs(r) == 1:
        return r, r
    margin = statistics.NormalDist().inv_cdf(1 - SIGNIFICANCE / 2) / math.sqrt(n - 3)
    return math.tanh(math.atanh(r) - margin), math.tanh(math.atanh(r) + margin)
