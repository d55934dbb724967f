"""Where a score would have placed in a competition's field."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Placing:
    """The rank lies from `best` to `worst`. They are equal when the whole field is known."""

    best: int
    worst: int
    teams: int


def place(score: float, field: Sequence[float], *, teams: int, lower_is_better: bool) -> Placing:
    """One more than the number of teams that did strictly better.

    `field` is best first: every team's score, or an evenly spaced sample such as percentiles.
    """
    better = sum(other < score if lower_is_better else other > score for other in field)

    def rank_of(index: int) -> int:
        return (
            index + 1 if len(field) == teams else round(index / (len(field) - 1) * (teams - 1)) + 1
        )

    if better == 0:
        return Placing(1, 1, teams)
    if better == len(field):
        return Placing(teams + 1, teams + 1, teams)
    return Placing(rank_of(better - 1) + 1, rank_of(better), teams)
