"""Pearson's r between familiarity and score, with its p and a fitted line."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

MIN_POINTS = 3  # two always lie on a line
SIGNIFICANCE = 0.05
SAME_WITHIN = 1e-9  # closer values differ by rounding alone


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
    return Correlation(r, _p_value(r, n), *_interval(r, n), line.slope, line.intercept)


def _p_value(r: float, n: int) -> float:
    """Student's t test with n − 2 degrees of freedom, in a form that holds at r = ±1."""
    from scipy.special import betainc  # brings NumPy, which most pages never need

    return float(betainc((n - 2) / 2, 0.5, (1 - r) * (1 + r)))


def _interval(r: float, n: int) -> tuple[float, float]:
    """By Fisher's transformation."""
    if n == MIN_POINTS:
        return -1.0, 1.0
    if abs(r) == 1:
        return r, r
    reach = statistics.NormalDist().inv_cdf(1 - SIGNIFICANCE / 2) / math.sqrt(n - 3)
    return math.tanh(math.atanh(r) - reach), math.tanh(math.atanh(r) + reach)
