"""The seven rates of a board and the mean percentile, each with a standard error over seeds."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from benchmark.medals import Medal

MIN_SEEDS = 3  # with fewer, an entry is provisional


@dataclass(frozen=True)
class Outcome:
    """What one run achieved. The default stands for a run that is missing or cancelled."""

    made: bool = False
    valid: bool = False
    above_median: bool = False
    medal: Medal | None = None
    percentile: float = 0


@dataclass(frozen=True)
class Rate:
    """Percentages. One seed has no standard error."""

    mean: float
    sem: float | None


RATE_TESTS: Mapping[str, Callable[[Outcome], bool]] = {
    "made": lambda outcome: outcome.made,
    "valid": lambda outcome: outcome.valid,
    "above_median": lambda outcome: outcome.above_median,
    "bronze": lambda outcome: outcome.medal == Medal.BRONZE,
    "silver": lambda outcome: outcome.medal == Medal.SILVER,
    "gold": lambda outcome: outcome.medal == Medal.GOLD,
    "any_medal": lambda outcome: outcome.medal is not None,
}


def rates(competitions: Sequence[Sequence[Outcome]], *, seeds: int) -> dict[str, Rate]:
    """Each rate, given every competition's outcomes in seed order."""
    return {name: rate(competitions, name, seeds=seeds) for name in RATE_TESTS}


def rate(competitions: Sequence[Sequence[Outcome]], name: str, *, seeds: int) -> Rate:
    test = RATE_TESTS[name]
    return _over_seeds(competitions, lambda outcome: 100 * test(outcome), seeds)


def mean_percentile(competitions: Sequence[Sequence[Outcome]], *, seeds: int) -> Rate:
    """The mean share of the field that was equalled or beaten; 0 for a run without a score."""
    return _over_seeds(competitions, lambda outcome: outcome.percentile, seeds)


def published_seeds(counts: Sequence[int]) -> int:
    """The number of seeds in upstream's table, given each competition's number of results."""
    return min(counts) if min(counts) >= MIN_SEEDS else max(counts)


def _over_seeds(
    competitions: Sequence[Sequence[Outcome]], value: Callable[[Outcome], float], seeds: int
) -> Rate:
    """A missing outcome counts as a failure, so the denominator is always the whole suite."""
    if not competitions or seeds < 1:
        raise ValueError("A rate needs at least one competition and one seed.")
    per_seed = [
        math.fsum(value(each[seed]) for each in competitions if seed < len(each))
        / len(competitions)
        for seed in range(seeds)
    ]
    sem = statistics.stdev(per_seed) / math.sqrt(seeds) if seeds > 1 else None
    return Rate(statistics.fmean(per_seed), sem)
