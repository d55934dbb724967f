"""A competition's entries, ranked by their best score."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from django.db.models import F

from benchmark.medals import Medal
from webapp.boards.filters import EntryFilter
from webapp.boards.lazy_rows import LazyRows
from webapp.boards.models import CompetitionStanding
from webapp.competitions.models import CompetitionVersion


@dataclass(frozen=True)
class CompetitionRow:
    standing: CompetitionStanding
    rank: int | None  # none without a score, or while a run here is unfinished


@dataclass(frozen=True)
class MedalLine:
    line: str
    score: float


class CompetitionBoard(LazyRows[CompetitionRow]):
    def __init__(self, version: CompetitionVersion, chosen: EntryFilter) -> None:
        self.version = version
        standings = version.standings.filter(chosen.as_q())
        median = "median_score" if version.lower_is_better else "-median_score"
        # Before the median, which leaves such runs out: cancelling one must not win a tie.
        unscored = F("runs") - F("scored_runs")
        in_order = standings.order_by(F("merit").asc(nulls_last=True), unscored, median, "entry_id")
        lines = in_order.values_list("entry_id", "merit")
        self.ids = [pk for pk, _ in lines]
        self._merits = [merit for _, merit in lines if merit is not None]

    def load(self, ids: list[int]) -> list[CompetitionRow]:
        found = self.version.standings.filter(entry_id__in=ids)
        found = found.select_related("entry__owner", "entry__team", "entry__track")
        by_entry = {each.entry_id: each for each in found}
        return [self._row(by_entry[pk]) for pk in ids if pk in by_entry]

    def with_medal_lines(
        self, start: int, rows: list[CompetitionRow]
    ) -> list[CompetitionRow | MedalLine]:
        """The rows from position `start`, with each line below the last entry that reached it."""
        version, merged = self.version, list[CompetitionRow | MedalLine](rows)
        for name in ("median", *reversed(Medal)):  # the lowest first, so that positions hold
            score = getattr(version, name)
            line = version.merit(score)
            # A tie wins a medal, but is not above the median.
            position = (bisect_left if name == "median" else bisect_right)(self._merits, line)
            position -= start
            if 0 <= position <= len(rows):
                merged.insert(position, MedalLine(name, score))
        return merged

    def _row(self, standing: CompetitionStanding) -> CompetitionRow:
        merit = standing.merit
        return CompetitionRow(
            standing, None if merit is None else 1 + bisect_left(self._merits, merit)
        )
