"""Runs and their current grades, read as plain values."""

from dataclasses import dataclass

from django.db.models import FilteredRelation, Q, QuerySet

from benchmark.medals import Medal
from benchmark.pass_at_k import Tally
from benchmark.rates import Outcome
from webapp.entries.models import FINAL_STATES, Run


@dataclass(frozen=True)
class RunResult:
    entry_id: int
    version_id: int
    state: str
    score: float | None
    outcome: Outcome

    @property
    def has_ended(self) -> bool:
        return self.state in FINAL_STATES


def results_of(runs: QuerySet[Run]) -> list[RunResult]:
    """In seed order, in one query."""
    current = FilteredRelation("grades", condition=Q(grades__is_current=True))
    graded = ["current__made", "current__score", "current__above_median", "current__medal"]
    rows = runs.annotate(current=current).order_by("seed")
    return [
        RunResult(
            entry_id,
            version_id,
            state,
            score,
            Outcome(bool(made), score is not None, bool(above), Medal(medal) if medal else None),
        )
        for entry_id, version_id, state, made, score, above, medal in rows.values_list(
            "entry_id", "version_id", "state", *graded
        )
    ]


def results_by_version(entry_id: int) -> dict[int, list[RunResult]]:
    grouped: dict[int, list[RunResult]] = {}
    for result in results_of(Run.objects.filter(entry_id=entry_id)):
        grouped.setdefault(result.version_id, []).append(result)
    return grouped


def tally(results: list[RunResult]) -> Tally:
    return Tally(len(results), sum(result.outcome.medal is not None for result in results))
