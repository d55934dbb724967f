"""Keeps each entry's standings in step with its runs."""

from dataclasses import asdict

from django.db import transaction

from benchmark.pass_at_k import pass_at_k
from benchmark.rates import rates
from webapp.boards.models import Standing
from webapp.boards.results import RunResult, results_by_version, tally
from webapp.competitions.models import Suite
from webapp.entries.models import Entry, RunState


@transaction.atomic
def refresh_standings(entry_id: int) -> None:
    """Recompute one entry, on every suite of which it has run each competition."""
    # Two runs that end together must not each miss the other's grade. `no_key` lets the lock
    # pass the one that a new run's foreign key holds.
    Entry.objects.select_for_update(no_key=True).get(pk=entry_id)
    results = results_by_version(entry_id)
    members: dict[str, list[int]] = {}
    pairs = Suite.versions.through.objects.values_list("suite_id", "competitionversion_id")
    for suite_id, version_id in pairs:
        members.setdefault(suite_id, []).append(version_id)

    Standing.objects.filter(entry_id=entry_id).delete()
    Standing.objects.bulk_create(
        _standing(entry_id, suite_id, [results[version_id] for version_id in version_ids])
        for suite_id, version_ids in members.items()
        if all(version_id in results for version_id in version_ids)
    )


def _standing(entry_id: int, suite_id: str, competitions: list[list[RunResult]]) -> Standing:
    seeds = max(map(len, competitions))
    runs = [result for results in competitions for result in results]
    outcomes = [[result.outcome for result in results] for results in competitions]
    return Standing(
        entry_id=entry_id,
        suite_id=suite_id,
        seeds=seeds,
        padded=len(runs) < seeds * len(competitions),
        unfinished_runs=sum(not run.has_ended for run in runs),
        failed_runs=sum(run.state == RunState.FAILED for run in runs),
        rates={name: asdict(rate) for name, rate in rates(outcomes, seeds=seeds).items()},
        pass_at_k=pass_at_k([tally(results) for results in competitions]),
    )
