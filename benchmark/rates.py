"""The seven rates of a board, each a mean and a standard error over seeds."""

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
    """Each rate, given every competition's outcomes in seed order.

    A competition with fewer outcomes than seeds is padded with failures, so the denominator
    is always the whole suite.
    """
    if not competitions or seeds < 1:
        raise ValueError("Rates need at least one competition and one seed.")
    by_seed = [
        [outcomes[seed] for outcomes in competitions if seed < len(outcomes)]
        for seed in range(seeds)
    ]
    return {
        name: _summarise([100 * sum(map(test, seed)) / len(competitions) for seed in by_seed])
        for name, test in RATE_TESTS.items()
    }


def published_seeds(counts: Sequence[int]) -> int:
    """The number of seeds in upstream's table, given each competition's number of results."""
    return min(counts) if min(counts) >= MIN_SEEDS else max(counts)


def _summarise(per_seed: Sequence[float]) -> Rate:
    count = len(per_seed)
    sem = statistics.stdev(per_seed) / math.sqrt(count) if count > 1 else None
    return Rate(statistics.fmean(per_seed), sem)
