"""An entry's runs and their current grades, read as plain values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import FilteredRelation, Q

from benchmark.medals import Medal
from benchmark.rates import Outcome, Tally, published_seeds
from webapp.competitions.models import CompetitionVersion
from webapp.entries.models import Entry, Provenance, RunState

SETTLED_STATES = (RunState.FINISHED, RunState.CANCELLED)


@dataclass(frozen=True)
class RunResult:
    is_settled: bool  # neither unfinished, nor failed by our fault
    score: float | None
    outcome: Outcome


class EntryResults:
    """Every run of an entry that counts, by version id and in seed order.

    A disqualified run has no score. While the entry is sealed, none has, and none is settled.
    """

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        counted = entry.runs.counted()
        versions = CompetitionVersion.objects.filter(pk__in=counted.values("version_id"))
        self.versions = versions.defer("description", "obfuscated_description").in_bulk()
        self.by_version: dict[int, list[RunResult]] = {pk: [] for pk in self.versions}

        current = FilteredRelation("grades", condition=Q(grades__is_current=True))
        graded = ["current__made", "current__score", "current__above_median", "current__medal"]
        runs = counted.filter(version__in=self.versions).annotate(current=current)
        rows = runs.order_by("seed").values_list(
            "version_id", "state", "is_disqualified", "entry__is_sealed", *graded
        )
        for pk, state, is_disqualified, is_sealed, made, score, above_median, medal in rows:
            if is_disqualified or is_sealed:
                score = above_median = medal = None
            outcome = Outcome(
                made=bool(made),
                valid=score is not None,
                above_median=bool(above_median),
                medal=Medal(medal) if medal else None,
                percentile=0 if score is None else self.versions[pk].placing(score).percentile,
            )
            is_settled = state in SETTLED_STATES and not is_sealed
            self.by_version[pk].append(RunResult(is_settled, score, outcome))

    def runs_on(self, version_ids: Iterable[int]) -> list[list[RunResult]]:
        return [self.by_version.get(pk, []) for pk in version_ids]

    def outcomes_on(self, version_ids: Iterable[int]) -> list[list[Outcome]]:
        return [[result.outcome for result in results] for results in self.runs_on(version_ids)]

    def seeds_on(self, version_ids: Iterable[int]) -> int:
        """How many seeds the rates count.

        Every run counts, but an imported entry follows the table that it was published in.
        """
        counts = [len(results) for results in self.runs_on(version_ids)]
        is_imported = self.entry.provenance == Provenance.IMPORTED
        return max(published_seeds(counts) if is_imported else max(counts), 1)

    def counted_tallies(self, version_ids: Sequence[int]) -> list[Tally]:
        """Runs and medals over the seeds that the rates count, missing ones included."""
        seeds = self.seeds_on(version_ids)
        return [
            Tally(seeds, tally(results[:seeds]).medals) for results in self.runs_on(version_ids)
        ]


def tally(results: Sequence[RunResult]) -> Tally:
    return Tally(len(results), sum(result.outcome.medal is not None for result in results))
