"""The step that runs a run's pending checks, and turns their verdicts into flags."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from graders.isolated import GradersBusy
from webapp.core.encryption import Undecryptable
from webapp.core.outages import is_outage
from webapp.entries.models import Artefact, Run
from webapp.entries.models.pruning import pruning_of
from webapp.entries.models.run import NOT_ALL_KEPT
from webapp.review.detectors import duplicate, network, rules, too_good, validator
from webapp.review.inspecting import check_again
from webapp.review.models import Check, FlagState, Inspection, Kind, Outcome
from webapp.review.plagiarism import detector as plagiarism
from webapp.review.verdicts import Evidence, Verdict
from webapp.workers.models import LIVE_STATES, AttemptState

logger = logging.getLogger(__name__)

# The quickest first.
DETECTORS: dict[str, Callable[[Run], Verdict]] = {
    Kind.TOO_GOOD: too_good.check,
    Kind.NETWORK: network.check,
    Kind.VALIDATOR: validator.check,
    Kind.DUPLICATE: duplicate.check,
    Kind.PLAGIARISM: plagiarism.check,
    Kind.RULES: rules.check,
}
COLLECTING_SECONDS = 2
LAST_USAGE_WITHIN = timedelta(minutes=1)
OUR_FAULT = "It failed on our side. The server's log says why."
READING_KINDS = (Kind.PLAGIARISM, Kind.RULES)
FILES_READ: dict[str, set[str]] = {
    Kind.DUPLICATE: {Artefact.SUBMISSION},
    Kind.PLAGIARISM: {Artefact.KEPT_FILES},
    Kind.RULES: {Artefact.LOG, Artefact.KEPT_FILES},
}


def inspect(inspection: Inspection) -> float | None:
    run = inspection.run
    if _is_being_collected(run):
        return COLLECTING_SECONDS
    waits = {}
    pending = set(_ready(inspection).values_list("kind", flat=True))
    for kind, detector in DETECTORS.items():
        if kind in pending and (check := _ready(inspection).filter(kind=kind).first()):
            verdict = _verdict(detector, run, kind)
            if _record(check, verdict) and verdict.again_in is not None:
                waits[check.pk] = verdict.again_in
    return _next_step(inspection, waits)


def give_up_inspection(inspection: Inspection, error: Exception) -> float | None:
    _ready(inspection).update(outcome=Outcome.UNCHECKED, note=OUR_FAULT, checked_at=timezone.now())
    return _next_step(inspection, {})


def _is_being_collected(run: Run) -> bool:
    """A cancelled run ends before its worker has stored its logs and its last counts."""
    recently = timezone.now() - LAST_USAGE_WITHIN
    stopping = Q(state=AttemptState.STOPPED, due_at__isnull=False, ended_at__gt=recently)
    if run.attempts.filter(Q(state__in=LIVE_STATES) | stopping).exists():
        return True
    run.refresh_from_db(fields=["log", "kept_files"])
    return False


def _ready(inspection: Inspection) -> QuerySet[Check]:
    """None of a sealed entry's, since a flag would say something of a score."""
    pending = Check.objects.filter(run=inspection.run_id, outcome=Outcome.PENDING)
    return pending.filter(run__entry__is_sealed=False)


def _verdict(detector: Callable[[Run], Verdict], run: Run, kind: str) -> Verdict:
    pruning = pruning_of(run) if kind in FILES_READ else None
    if pruning and FILES_READ[kind].intersection(pruning.artefacts):
        return Verdict(Outcome.UNCHECKED, pruning.sentence)
    try:
        verdict = detector(run)
    except Undecryptable:
        return Verdict(Outcome.UNCHECKED, "The agent's secrets cannot be decrypted to mask them.")
    except FileNotFoundError:
        logger.exception("The %s check of run %s lacks a file", kind, run.pk)
        return Verdict(Outcome.UNCHECKED, "A file that it needs is missing from the server.")
    except Exception as error:  # its words may quote a secret or the answers: only for the log
        if is_outage(error) or isinstance(error, GradersBusy):
            raise
        logger.exception("The %s check of run %s failed", kind, run.pk)
        return Verdict(Outcome.UNCHECKED, OUR_FAULT)
    if verdict.outcome == Outcome.CLEAN and kind in READING_KINDS and run.lost_records:
        return replace(verdict, outcome=Outcome.UNCHECKED, note=f"{NOT_ALL_KEPT} {verdict.note}")
    return verdict


@transaction.atomic
def _record(check: Check, verdict: Verdict) -> bool:
    """False when the check was asked for again meanwhile, and so must begin anew."""
    if verdict.recheck:
        check_again(Check.objects.filter(kind=check.kind, run__in=verdict.recheck))
    changes: dict[str, object] = {"note": verdict.note}
    if verdict.again_in is None:
        changes |= {"outcome": verdict.outcome, "checked_at": timezone.now()}
    is_current = Check.objects.filter(pk=check.pk, round=check.round).update(**changes) > 0
    if verdict.outcome == Outcome.FLAGGED:
        _raise_flag(check, verdict)
    return is_current


def _raise_flag(check: Check, verdict: Verdict) -> None:
    flags = check.run.flags.filter(kind=check.kind)
    found = {"summary": verdict.note, "evidence": verdict.evidence}
    if flags.filter(state=FlagState.OPEN).update(**found):
        return
    judged = [_grounds(evidence) for evidence in flags.values_list("evidence", flat=True)]
    if not judged or _grounds(verdict.evidence).difference(*judged):
        flags.create(run=check.run, kind=check.kind, **found)


def _grounds(evidence: Evidence) -> set[tuple[object, ...]]:
    """What a reviewer has judged. Beside a match or a quote, facts are only commentary."""
    grounds: set[tuple[object, ...]] = {
        *(("run", pk) for pk in evidence.get("runs", ())),
        *(("reference", pk) for pk in evidence.get("references", ())),
        *(("quote", quote["source"], quote["line"]) for quote in evidence.get("quotes", ())),
    }
    return grounds or {("fact", *fact) for fact in evidence.get("facts", ())}


@transaction.atomic
def _next_step(inspection: Inspection, waits: dict[int, float]) -> float | None:
    """Rest, if nothing is left. `run_step` would do that later, over a request that came since."""
    row = Inspection.objects.filter(pk=inspection.pk, lease=inspection.lease)
    list(row.select_for_update(no_key=True))
    if pending := list(_ready(inspection).values_list("pk", flat=True)):
        return min(waits.get(pk, 0) for pk in pending)
    row.update(due_at=None, lease=None, leased_until=None, faults=0)
    return None
