from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from webapp.accounts.models import User
from webapp.accounts.parties import belonging_to
from webapp.entries.models import Entry, Provenance, Run
from webapp.entries.selectors import LARGE_VERSION_FIELDS, made_by
from webapp.review.inspections import get_detector_kinds
from webapp.review.models import REVIEWER_ACTIONS, Check, Decision, Flag, Outcome

RUN_RELATIONS = ("run__entry__owner", "run__entry__team", "run__version__competition")
LARGE_FIELDS = [f"run__{name}" for name in LARGE_VERSION_FIELDS]


def can_moderate(user: User | AnonymousUser, entry: Entry) -> bool:
    return user.is_authenticated and entries_to_moderate(user).filter(pk=entry.pk).exists()


def entries_to_moderate(user: User) -> QuerySet[Entry]:
    """Reviewers may not moderate their own work. Operators may: a small site has no one else."""
    if user.is_staff:
        return Entry.objects.all()
    if not user.is_reviewer:
        return Entry.objects.none()
    own = Entry.objects.filter(belonging_to(user) | made_by([user]) | Q(agent__owner=user))
    return Entry.objects.exclude(pk__in=own.values("pk"))


def flags_for(user: User) -> QuerySet[Flag]:
    flags = Flag.objects.filter(run__entry__in=entries_to_moderate(user))
    return flags.select_related(*RUN_RELATIONS).defer(*LARGE_FIELDS)


def incomplete_checks_for(user: User) -> QuerySet[Check]:
    checks = Check.objects.filter(
        run__entry__in=entries_to_moderate(user), outcome=Outcome.UNCHECKED
    )
    return checks.select_related(*RUN_RELATIONS).defer(*LARGE_FIELDS).order_by("-pk")


def get_checks(run: Run) -> list[Check]:
    """A check for each detector that applies, with an unsaved one for any that never ran."""
    run = run.original or run
    stored = {check.kind: check for check in run.checks.all()}
    if run.entry.is_sealed or not run.has_ended:
        outcome, note = Outcome.PENDING, "Checks begin once the entry's scores are shown."
    else:
        outcome, note = Outcome.UNCHECKED, "No check was made of this run."
    return [
        stored.get(kind) or Check(run=run, kind=kind, outcome=outcome, note=note)
        for kind in get_detector_kinds(run)
    ]


def get_entry_history(entry: Entry) -> QuerySet[Decision]:
    return entry.decisions.select_related("author").prefetch_related("flags")


def public_decisions() -> QuerySet[Decision]:
    decisions = Decision.objects.filter(entry__is_private=False, action__in=REVIEWER_ACTIONS)
    return decisions.select_related("author", "entry").prefetch_related("flags").order_by("-pk")


def entry_review_context(entry: Entry, user: User | AnonymousUser) -> dict[str, Any]:
    history = list(get_entry_history(entry))
    has_decision = any(each.action in REVIEWER_ACTIONS for each in history)
    return {
        "history": history,
        "can_reply": has_decision and entry.belongs_to(user),
        "can_moderate": can_moderate(user, entry),
    }


def run_review_context(run: Run, user: User | AnonymousUser) -> dict[str, Any]:
    if not can_moderate(user, run.entry) or run.entry.provenance == Provenance.IMPORTED:
        return {}
    flags = Flag.objects.filter(run=run.original_id or run.pk)
    return {"can_moderate": True, "checks": get_checks(run), "flags": flags}
