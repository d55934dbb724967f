"""Requesting checks of runs. Nothing here waits for a detector: `inspector` runs them."""

from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from webapp.core.tasks.steps import schedule_overdue
from webapp.entries.models import Provenance, Run, RunState
from webapp.review.detectors.registry import DETECTORS
from webapp.review.models import Check, Inspection, Outcome
from webapp.workers.models import Attempt

BATCH_SIZE = 500
YIELD_TO_GRADING = timedelta(seconds=30)


def get_detector_kinds(run: Run) -> list[str]:
    """The kinds of the detectors that apply to a run."""
    if run.entry.owner_id is None or run.entry.provenance == Provenance.IMPORTED:
        return []
    is_verified = run.entry.provenance == Provenance.VERIFIED
    return [each.kind for each in DETECTORS if is_verified or not each.verified_only]


@transaction.atomic
def request_inspections(entry_id: int) -> int:
    """Request checks of the entry's ended runs that never had any, and return their number."""
    idle = Inspection.objects.filter(run__entry=entry_id, due_at=None)
    _mark_due(idle.filter(run__checks__outcome=Outcome.PENDING))  # requested while sealed
    return _create_inspections(_uninspected_runs().filter(entry=entry_id))


def schedule_inspections() -> None:
    """Inspections share CPUs with grading, which people wait for, so they yield in a burst."""
    grading = Run.objects.filter(state=RunState.GRADING)
    if grading[settings.GRADER_THREADS :].exists():
        schedule_overdue(Inspection, due_at__lt=timezone.now() - YIELD_TO_GRADING)
    else:
        schedule_overdue(Inspection)


def count_uninspected() -> int:
    return _uninspected_runs().count()


def backfill_inspections() -> int:
    """Request checks of all ended runs that never had any, and return their number."""
    total = 0
    while count := _create_inspections(_uninspected_runs()[:BATCH_SIZE]):
        total += count
    return total


@transaction.atomic
def rerun_checks(checks: QuerySet[Check]) -> int:
    """Repeat these checks, even those that are under way, and return their number."""
    rows = list(checks.order_by("run_id").values_list("run_id", "pk").distinct())
    for start in range(0, len(rows), BATCH_SIZE):
        run_ids, check_ids = zip(*rows[start : start + BATCH_SIZE], strict=True)
        _mark_due(Inspection.objects.filter(pk__in=run_ids))  # a step locks this row first too
        Check.objects.filter(pk__in=check_ids).update(
            outcome=Outcome.PENDING, note="", checked_at=None, round=F("round") + 1
        )
    return len(rows)


def _uninspected_runs() -> QuerySet[Run]:
    started = Attempt.objects.filter(run=OuterRef("pk"), started_at__isnull=False)
    ended = Q(state=RunState.FINISHED) | Q(Exists(started), state=RunState.CANCELLED)
    return (
        Run.objects.originals()
        .filter(ended, inspection=None, entry__owner__isnull=False, entry__is_sealed=False)
        .exclude(entry__provenance=Provenance.IMPORTED)
        .select_related("entry")
    )


@transaction.atomic
def _create_inspections(runs: Iterable[Run]) -> int:
    runs, now = list(runs), timezone.now()
    inspections = [Inspection(run=run, due_at=now) for run in runs]
    checks = [Check(run=run, kind=kind) for run in runs for kind in get_detector_kinds(run)]
    Inspection.objects.bulk_create(inspections, ignore_conflicts=True)
    Check.objects.bulk_create(checks, ignore_conflicts=True)
    return len(runs)


def _mark_due(inspections: QuerySet[Inspection]) -> None:
    inspections.update(due_at=timezone.now())
