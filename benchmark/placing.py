"""Where a score would have placed in a competition's field."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Placing:
    """The rank lies from `best` to `worst`. They are equal when the whole field is known."""

    best: int
    worst: int
    teams: int

    @property
    def percentile(self) -> float:
        """The percentage of the field that the score equals or beats."""
        return 100 * (self.teams + 1 - (self.best + self.worst) / 2) / self.teams


def place(score: float, field: Sequence[float], *, teams: int, lower_is_better: bool) -> Placing:
    """One more than the number of teams that did strictly better.

    `field` is best first: every team's score, or an evenly spaced sample such as percentiles.
    """
    sign = 1 if lower_is_better else -1
    better = bisect_left(field, sign * score, key=lambda other: sign * other)
    if better == 0:
        return Placing(1, 1, teams)
    if better == len(field):
        return Placing(teams + 1, teams + 1, teams)
    last_better, first_not = (
        field_rank(index, len(field), teams) for index in (better - 1, better)
    )
    return Placing(last_better + 1, first_not, teams)


def field_rank(index: int, samples: int, teams: int) -> int:
    """The rank of the team whose score stands at this index of a field."""
    return index + 1 if samples == teams else round(index / (samples - 1) * (teams - 1)) + 1
