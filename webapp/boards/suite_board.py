"""A suite's entries, filtered, sorted and ranked."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, F, FloatField, OuterRef
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Lower

from benchmark.uncertainty import Ranking
from webapp.boards.filters import EntryFilter
from webapp.boards.lazy_rows import LazyRows
from webapp.boards.models import Standing, standings_of
from webapp.competitions.models import Suite
from webapp.entries.models import Entry

HEADLINE_SUITES = ("mlebench", "mlebench-lite")
FIGURES = {
    "low": "Low",
    "medium": "Medium",
    "high": "High",
    "any_medal": "Any medal",
    "gold": "Gold",
    "silver": "Silver",
    "bronze": "Bronze",
    "above_median": "Above median",
    "valid": "Valid",
    "made": "Made",
    "percentile": "Percentile",
}
RATES = ("any_medal", "gold", "silver", "bronze", "above_median", "valid", "made")
SORT_KEYS: dict[str, Any] = {
    **{name: Cast(KT(f"rates__{name}__mean"), FloatField()) for name in FIGURES},
    "any_medal": F("any_medal"),
    "gold": F("gold"),
    "name": Lower("entry__name"),
    "seeds": F("seeds"),
    "date": F("entry__dated"),
}
SORTS = [*SORT_KEYS, *(f"-{name}" for name in SORT_KEYS)]
DEFAULT_SORT = "-any_medal"


@dataclass(frozen=True)
class SuiteRow:
    standing: Standing
    rank: int | None  # an incomplete entry has none
    best_rank: int | None
    worst_rank: int | None


class SuiteBoard(LazyRows[SuiteRow]):
    """Ranks follow the rate of any medal, among the entries shown, however the rows are sorted."""

    def __init__(
        self, suite: Suite, chosen: EntryFilter | None = None, sort: str = DEFAULT_SORT
    ) -> None:
        self.suite = suite
        self.sort = sort if sort in SORTS else DEFAULT_SORT
        self.standings = suite.standings.filter((chosen or EntryFilter()).as_q())
        order: list[Any] = ["-is_complete", "-any_medal", "-gold", "entry_id"]
        if self.sort != DEFAULT_SORT:
            key = SORT_KEYS[self.sort.lstrip("-")]
            order.insert(1, key.desc() if self.sort.startswith("-") else key.asc())
        lines = self.standings.order_by(*order).values_list(
            "entry_id", "is_complete", "any_medal", "any_medal_low", "any_medal_high"
        )
        self.ids = [line[0] for line in lines]
        self._ranking = Ranking(line[2:] for line in lines if line[1])

    def load(self, ids: list[int]) -> list[SuiteRow]:
        """By entry id, since a standing is replaced whenever one of its runs ends."""
        found = self.suite.standings.filter(entry_id__in=ids)
        found = found.select_related("entry__owner", "entry__team", "entry__track")
        by_entry = {each.entry_id: each for each in found}
        return [self._row(by_entry[pk]) for pk in ids if pk in by_entry]

    def _row(self, standing: Standing) -> SuiteRow:
        if not standing.is_complete:
            return SuiteRow(standing, None, None, None)
        rank_range = self._ranking.rank_range(standing.any_medal_low, standing.any_medal_high)
        return SuiteRow(standing, self._ranking.rank(standing.any_medal), *rank_range)


def rows_of(entry: Entry) -> list[SuiteRow]:
    """One for each suite that it covers. An entry that is on no board has no rank."""
    standings = standings_of(entry).select_related("entry")
    if not entry.is_listed:
        return [SuiteRow(each, None, None, None) for each in standings]
    return [row for each in standings for row in SuiteBoard(each.suite).load([entry.pk])]


def front_suite() -> Suite | None:
    """The benchmark itself once it has entries; until then, the first suite."""
    with_entries = Suite.objects.filter(Exists(Standing.objects.filter(suite=OuterRef("pk"))))
    return with_entries.filter(pk__in=HEADLINE_SUITES).first() or Suite.objects.first()
