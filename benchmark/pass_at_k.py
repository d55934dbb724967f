"""pass@k: the share of competitions on which at least one of k tries wins a medal."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Tally(NamedTuple):
    """One competition's runs, and how many of them won a medal."""

    runs: int
    medals: int


def pass_at_k(tallies: Sequence[Tally]) -> list[float]:
    """Percentages for k = 1, 2, … up to the smallest number of runs.

    Per competition 1 − C(n − c, k) / C(n, k), then the mean over competitions. One that has
    no run at all counts as never winning.
    """
    largest_k = min((tally.runs for tally in tallies if tally.runs), default=0)
    return [
        100
        * statistics.fmean(
            1 - math.comb(n - c, k) / math.comb(n, k) if n else 0 for n, c in tallies
        )
        for k in range(1, largest_k + 1)
    ]
