"""The rows of each board, in order and ranked."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from django.db.models import Exists, OuterRef

from benchmark.medals import Medal
from benchmark.pass_at_k import pass_at_k
from webapp.boards.models import Standing
from webapp.boards.results import RunResult, results_by_version, results_of, tally
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.entries.models import Entry, RunState

HEADLINE_SUITES = ("mlebench", "mlebench-lite")
TIE_DECIMALS = 9  # equal rates can differ in their last bits


@dataclass(frozen=True)
class SuiteRow:
    rank: int | None
    standing: Standing


@dataclass(frozen=True)
class CompetitionRow:
    rank: int | None
    entry: Entry
    best_score: float | None
    median_score: float | None  # of the runs that have a score
    medal: Medal | None  # of the best score
    runs: int
    scored_runs: int
    medals: int
    is_complete: bool


@dataclass(frozen=True)
class Curve:
    label: str
    values: list[float]  # pass@1, pass@2, …


def front_suite() -> Suite | None:
    """The benchmark itself once it has entries; until then, the first suite."""
    with_entries = Suite.objects.filter(Exists(Standing.objects.filter(suite=OuterRef("pk"))))
    return with_entries.filter(pk__in=HEADLINE_SUITES).first() or Suite.objects.first()


def suite_rows(suite: Suite, *, provenance: str = "") -> list[SuiteRow]:
    """Ranked by the rate of any medal. Incomplete entries come last, unranked."""
    standings = suite.standings.select_related("entry__owner", "entry__track").order_by("entry_id")
    if provenance:
        standings = standings.filter(entry__provenance=provenance)

    def merit(standing: Standing) -> list[float]:
        names = ("any_medal", "gold", "silver", "above_median")
        return [-round(standing.rates[name]["mean"], TIE_DECIMALS) for name in names]

    complete = sorted((each for each in standings if each.is_complete), key=merit)
    ranked = map(SuiteRow, _ranks(merit(each)[0] for each in complete), complete)
    return [*ranked, *(SuiteRow(None, each) for each in standings if not each.is_complete)]


def competition_rows(version: CompetitionVersion, *, provenance: str = "") -> list[CompetitionRow]:
    """Ranked by best score. An entry without a score, or incomplete here, is never ranked."""
    runs = version.runs.filter(entry__provenance=provenance) if provenance else version.runs.all()
    by_entry: dict[int, list[RunResult]] = {}
    for result in results_of(runs):
        by_entry.setdefault(result.entry_id, []).append(result)
    entries = Entry.objects.select_related("owner", "track").in_bulk(by_entry)
    rows = [_competition_row(version, entries[pk], by_entry[pk]) for pk in sorted(by_entry)]

    sign = 1 if version.lower_is_better else -1
    rankable = sorted(
        (row for row in rows if row.is_complete and row.scored_runs),
        key=lambda row: (sign * (row.best_score or 0), sign * (row.median_score or 0)),
    )
    ranks = _ranks(row.best_score for row in rankable)
    ranked = [replace(row, rank=rank) for rank, row in zip(ranks, rankable, strict=True)]
    return ranked + [row for row in rows if not (row.is_complete and row.scored_runs)]


def entry_pass_at_k(entry: Entry) -> list[float]:
    """Over whatever competitions the entry has, which need not make a suite."""
    return pass_at_k([tally(results) for results in results_by_version(entry.pk).values()])


def entry_curves(entry: Entry) -> list[Curve]:
    """One for each suite that the entry covers, or else one over its own competitions."""
    if entry.runs.exclude(state__in=[RunState.FINISHED, RunState.CANCELLED]).exists():
        return []
    standings = entry.standings.select_related("suite").order_by("suite__position")
    curves = [Curve(standing.suite.title, standing.pass_at_k) for standing in standings]
    return curves or [Curve("Its competitions", entry_pass_at_k(entry))]


def _competition_row(
    version: CompetitionVersion, entry: Entry, results: list[RunResult]
) -> CompetitionRow:
    scores = [result.score for result in results if result.score is not None]
    best = (min if version.lower_is_better else max)(scores) if scores else None
    return CompetitionRow(
        rank=None,
        entry=entry,
        best_score=best,
        median_score=round(statistics.median(scores), TIE_DECIMALS) if scores else None,
        medal=version.thresholds.medal(best),
        runs=len(results),
        scored_runs=len(scores),
        medals=tally(results).medals,
        is_complete=all(each.has_ended and each.state != RunState.FAILED for each in results),
    )


def _ranks(ordered: Iterable[object]) -> Iterator[int]:
    """1, 2, 2, 4: equal values share a rank."""
    rank, previous = 0, object()
    for position, value in enumerate(ordered, start=1):
        if value != previous:
            rank, previous = position, value
        yield rank
