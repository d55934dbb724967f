"""Kaggle's medal rules, as MLE-bench applies them."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

from graders.evaluation import SCORE_DECIMALS

__all__ = ["SCORE_DECIMALS", "Medal", "MedalRanks", "Thresholds", "medal_ranks"]


class Medal(StrEnum):
    GOLD = "gold"
    SILVER = "silver"
    BRONZE = "bronze"


class MedalRanks(NamedTuple):
    gold: int
    silver: int
    bronze: int


def medal_ranks(teams: int) -> MedalRanks:
    """The last rank that wins each medal in a field of this many teams."""
    if teams < 1:
        raise ValueError("A field needs at least one team.")
    if teams < 100:
        ranks = (teams // 10, teams // 5, teams * 2 // 5)
    elif teams < 250:
        ranks = (10, teams // 5, teams * 2 // 5)
    elif teams < 1000:
        ranks = (10 + teams // 500, 50, 100)
    else:
        ranks = (10 + teams // 500, teams // 20, teams // 10)
    return MedalRanks(*(max(1, rank) for rank in ranks))


@dataclass(frozen=True)
class Thresholds:
    """The scores to reach for each medal, and the median to beat."""

    gold: float
    silver: float
    bronze: float
    median: float
    lower_is_better: bool

    @classmethod
    def from_field(cls, scores: Iterable[float], *, lower_is_better: bool) -> Self:
        best_first = sorted(scores, reverse=not lower_is_better)
        gold, silver, bronze = (best_first[rank - 1] for rank in medal_ranks(len(best_first)))
        return cls(gold, silver, bronze, statistics.median(best_first), lower_is_better)

    def medal(self, score: float | None) -> Medal | None:
        """Equalling a threshold wins its medal."""
        lines = {Medal.GOLD: self.gold, Medal.SILVER: self.silver, Medal.BRONZE: self.bronze}
        return next((medal for medal, line in lines.items() if self._lead(score, line) >= 0), None)

    def is_above_median(self, score: float | None) -> bool:
        """Equalling the median is not enough."""
        return self._lead(score, self.median) > 0

    def _lead(self, score: float | None, line: float) -> float:
        if score is None or not math.isfinite(score):
            return -math.inf
        score = round(score, SCORE_DECIMALS)
        return line - score if self.lower_is_better else score - line
