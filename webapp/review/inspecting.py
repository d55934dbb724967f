"""Asking for runs to be checked. Nothing here waits on a detector: `checking` runs those."""

from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from webapp.core.steps import schedule_overdue
from webapp.entries.models import Provenance, Run, RunState
from webapp.review.models import Check, Inspection, Kind, Outcome
from webapp.workers.models import Attempt

METERED_KINDS = (Kind.NETWORK, Kind.VALIDATOR)  # counted by the gateway
BATCH = 500
YIELD_TO_GRADING = timedelta(seconds=30)


def kinds_for(run: Run) -> list[Kind]:
    """The detectors that apply to a run."""
    if run.entry.owner_id is None or run.entry.provenance == Provenance.IMPORTED:
        return []
    ran_here = run.entry.provenance == Provenance.VERIFIED
    return [kind for kind in Kind if ran_here or kind not in METERED_KINDS]


@transaction.atomic
def request_inspections(entry_id: int) -> int:
    """Have the entry's ended runs checked, if they never were, and count those."""
    resting = Inspection.objects.filter(run__entry=entry_id, due_at=None)
    _wake(resting.filter(run__checks__outcome=Outcome.PENDING))  # asked while it was sealed
    return _create(_uninspected().filter(entry=entry_id))


def schedule_inspections() -> None:
    """They share CPUs with grading, which people wait for, so in a burst they hold back a while."""
    grading = Run.objects.filter(state=RunState.GRADING)
    if grading[settings.GRADER_THREADS :].exists():
        schedule_overdue(Inspection, due_at__lt=timezone.now() - YIELD_TO_GRADING)
    else:
        schedule_overdue(Inspection)


def count_uninspected() -> int:
    return _uninspected().count()


def inspect_earlier_runs() -> int:
    """Have every ended run checked that never was, and count them."""
    total = 0
    while count := _create(_uninspected()[:BATCH]):
        total += count
    return total


@transaction.atomic
def check_again(checks: QuerySet[Check]) -> int:
    """Repeat these checks, even one that is under way, and count them."""
    chosen = list(checks.order_by("run_id").values_list("run_id", "pk").distinct())
    for start in range(0, len(chosen), BATCH):
        run_ids, check_ids = zip(*chosen[start : start + BATCH], strict=True)
        _wake(Inspection.objects.filter(pk__in=run_ids))  # first, as a step locks it first
        Check.objects.filter(pk__in=check_ids).update(
            outcome=Outcome.PENDING, note="", checked_at=None, round=F("round") + 1
        )
    return len(chosen)


def _uninspected() -> QuerySet[Run]:
    started = Attempt.objects.filter(run=OuterRef("pk"), started_at__isnull=False)
    ended = Q(state=RunState.FINISHED) | Q(Exists(started), state=RunState.CANCELLED)
    return (
        Run.objects.originals()
        .filter(ended, inspection=None, entry__owner__isnull=False, entry__is_sealed=False)
        .exclude(entry__provenance=Provenance.IMPORTED)
        .select_related("entry")
    )


@transaction.atomic
def _create(runs: Iterable[Run]) -> int:
    runs, now = list(runs), timezone.now()
    inspections = [Inspection(run=run, due_at=now) for run in runs]
    checks = [Check(run=run, kind=kind) for run in runs for kind in kinds_for(run)]
    Inspection.objects.bulk_create(inspections, ignore_conflicts=True)
    Check.objects.bulk_create(checks, ignore_conflicts=True)
    return len(runs)


def _wake(inspections: QuerySet[Inspection]) -> None:
    inspections.update(due_at=timezone.now())
