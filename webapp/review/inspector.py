"""The step that runs a run's pending checks and turns their verdicts into flags."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from importlib import import_module

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from graders.isolated import GradersBusy
from webapp.core.encryption import DecryptionError
from webapp.core.errors import is_outage
from webapp.entries.models import PrunableFile, Run
from webapp.entries.models.run import LOST_RECORDS_MESSAGE
from webapp.entries.selectors import find_pruning
from webapp.review.detectors.base import Evidence, Verdict
from webapp.review.detectors.registry import DETECTORS, Detector
from webapp.review.inspections import rerun_checks
from webapp.review.models import Check, FlagState, Inspection, Outcome
from webapp.workers.models import LIVE_STATES, AttemptState

logger = logging.getLogger(__name__)

CHECK_FUNCTIONS: dict[str, Callable[[Run], Verdict]] = {
    each.kind: import_module(each.module, "webapp.review.detectors").check for each in DETECTORS
}
COLLECTION_POLL_SECONDS = 2
FINAL_USAGE_TIMEOUT = timedelta(minutes=1)
INTERNAL_ERROR_NOTE = "It failed on our side. The server's log says why."


def run_pending_checks(inspection: Inspection) -> float | None:
    run = inspection.run
    if _is_being_collected(run):
        return COLLECTION_POLL_SECONDS
    delays = {}
    pending = set(_pending_checks(inspection).values_list("kind", flat=True))
    for detector in sorted(DETECTORS, key=lambda each: bool(each.files)):  # the quick ones first
        kind = detector.kind
        if kind in pending and (check := _pending_checks(inspection).filter(kind=kind).first()):
            verdict = _run_detector(detector, run)
            if _save_verdict(check, verdict) and verdict.retry_in is not None:
                delays[check.pk] = verdict.retry_in
    return _next_delay(inspection, delays)


def fail_pending_checks(inspection: Inspection, error: Exception) -> float | None:
    _pending_checks(inspection).update(
        outcome=Outcome.UNCHECKED, note=INTERNAL_ERROR_NOTE, checked_at=timezone.now()
    )
    return _next_delay(inspection, {})


def _is_being_collected(run: Run) -> bool:
    """A cancelled run ends before its worker has stored its logs and final usage."""
    cutoff = timezone.now() - FINAL_USAGE_TIMEOUT
    stopping = Q(state=AttemptState.STOPPED, due_at__isnull=False, ended_at__gt=cutoff)
    if run.attempts.filter(Q(state__in=LIVE_STATES) | stopping).exists():
        return True
    run.refresh_from_db(fields=["log", "kept_files"])
    return False


def _pending_checks(inspection: Inspection) -> QuerySet[Check]:
    """A sealed entry's checks wait, since a flag would reveal something about a score."""
    pending = Check.objects.filter(run=inspection.run_id, outcome=Outcome.PENDING)
    return pending.filter(run__entry__is_sealed=False)


def _run_detector(detector: Detector, run: Run) -> Verdict:
    pruning = find_pruning(run) if detector.files else None
    if pruning and set(detector.files).intersection(pruning.artefacts):
        return Verdict(Outcome.UNCHECKED, pruning.message)
    try:
        verdict = CHECK_FUNCTIONS[detector.kind](run)
    except DecryptionError:
        return Verdict(Outcome.UNCHECKED, "The agent's secrets cannot be decrypted to mask them.")
    except FileNotFoundError:
        logger.exception("The %s check of run %s lacks a file", detector.kind, run.pk)
        return Verdict(Outcome.UNCHECKED, "A file that it needs is missing from the server.")
    except Exception as error:  # its message may quote a secret or the answers, so only log it
        if is_outage(error) or isinstance(error, GradersBusy):
            raise
        logger.exception("The %s check of run %s failed", detector.kind, run.pk)
        return Verdict(Outcome.UNCHECKED, INTERNAL_ERROR_NOTE)
    reads_code = PrunableFile.KEPT_FILES in detector.files
    if verdict.outcome == Outcome.CLEAN and reads_code and run.lost_records:
        return replace(
            verdict, outcome=Outcome.UNCHECKED, note=f"{LOST_RECORDS_MESSAGE} {verdict.note}"
        )
    return verdict


@transaction.atomic
def _save_verdict(check: Check, verdict: Verdict) -> bool:
    """Return False if the check was requested again meanwhile, and so must start over."""
    if verdict.recheck:
        rerun_checks(Check.objects.filter(kind=check.kind, run__in=verdict.recheck))
    changes: dict[str, object] = {"note": verdict.note}
    if verdict.retry_in is None:
        changes |= {"outcome": verdict.outcome, "checked_at": timezone.now()}
    is_current = Check.objects.filter(pk=check.pk, round=check.round).update(**changes) > 0
    if verdict.outcome == Outcome.FLAGGED:
        _raise_flag(check, verdict)
    return is_current


def _raise_flag(check: Check, verdict: Verdict) -> None:
    flags = check.run.flags.filter(kind=check.kind)
    fields = {"summary": verdict.note, "evidence": verdict.evidence}
    if flags.filter(state=FlagState.OPEN).update(**fields):
        return
    decided = [_evidence_keys(evidence) for evidence in flags.values_list("evidence", flat=True)]
    if not decided or _evidence_keys(verdict.evidence).difference(*decided):
        flags.create(run=check.run, kind=check.kind, **fields)


def _evidence_keys(evidence: Evidence) -> set[tuple[object, ...]]:
    """The items that a flag is about. Facts count only if it has no match or quote."""
    keys: set[tuple[object, ...]] = {
        *(("run", pk) for pk in evidence.get("runs", ())),
        *(("reference", pk) for pk in evidence.get("references", ())),
        *(("quote", quote["source"], quote["line"]) for quote in evidence.get("quotes", ())),
    }
    return keys or {("fact", *fact) for fact in evidence.get("facts", ())}


@transaction.atomic
def _next_delay(inspection: Inspection, delays: dict[int, float]) -> float | None:
    """Seconds until the next step, or None if no check is pending.

    An idle inspection is released here, under a lock: `run_step` would do that later, and could
    overwrite a request that came in between.
    """
    row = Inspection.objects.filter(pk=inspection.pk, lease=inspection.lease)
    list(row.select_for_update(no_key=True))
    if pending := list(_pending_checks(inspection).values_list("pk", flat=True)):
        return min(delays.get(pk, 0) for pk in pending)
    row.update(due_at=None, lease=None, leased_until=None, faults=0)
    return None
