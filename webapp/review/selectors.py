from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from webapp.accounts.models import User
from webapp.accounts.parties import belonging_to
from webapp.entries.models import Entry, Provenance, Run
from webapp.entries.selectors import LARGE_VERSION_FIELDS, made_by
from webapp.review.inspecting import kinds_for
from webapp.review.models import Check, Decision, Flag, Outcome
from webapp.review.models.decision import BY_REVIEWERS

OF_THE_RUN = ("run__entry__owner", "run__entry__team", "run__version__competition")
LARGE_FIELDS = [f"run__{name}" for name in LARGE_VERSION_FIELDS]


def may_judge(user: User | AnonymousUser, entry: Entry) -> bool:
    return user.is_authenticated and judged_by(user).filter(pk=entry.pk).exists()


def judged_by(user: User) -> QuerySet[Entry]:
    """No reviewer judges their own work. An operator may: a small site has no one else."""
    if user.is_staff:
        return Entry.objects.all()
    if not user.is_reviewer:
        return Entry.objects.none()
    own = Entry.objects.filter(belonging_to(user) | made_by([user]) | Q(agent__owner=user))
    return Entry.objects.exclude(pk__in=own.values("pk"))


def flags_for(user: User) -> QuerySet[Flag]:
    flags = Flag.objects.filter(run__entry__in=judged_by(user))
    return flags.select_related(*OF_THE_RUN).defer(*LARGE_FIELDS)


def unchecked_for(user: User) -> QuerySet[Check]:
    checks = Check.objects.filter(run__entry__in=judged_by(user), outcome=Outcome.UNCHECKED)
    return checks.select_related(*OF_THE_RUN).defer(*LARGE_FIELDS).order_by("-pk")


def checks_of(run: Run) -> list[Check]:
    """One for each detector that applies. One that never ran is not checked, rather than absent."""
    run = run.original or run
    stored = {check.kind: check for check in run.checks.all()}
    if run.entry.is_sealed or not run.has_ended:
        outcome, note = Outcome.PENDING, "Checks begin once the entry's scores are shown."
    else:
        outcome, note = Outcome.UNCHECKED, "No check was made of this run."
    return [
        stored.get(kind) or Check(run=run, kind=kind, outcome=outcome, note=note)
        for kind in kinds_for(run)
    ]


def history_of(entry: Entry) -> QuerySet[Decision]:
    return entry.decisions.select_related("author").prefetch_related("flags")


def public_decisions() -> QuerySet[Decision]:
    decisions = Decision.objects.filter(entry__is_private=False, action__in=BY_REVIEWERS)
    return decisions.select_related("author", "entry").prefetch_related("flags").order_by("-pk")


def review_of_entry(entry: Entry, user: User | AnonymousUser) -> dict[str, Any]:
    history = list(history_of(entry))
    was_judged = any(each.action in BY_REVIEWERS for each in history)
    return {
        "history": history,
        "can_reply": was_judged and entry.belongs_to(user),
        "can_judge": may_judge(user, entry),
    }


def review_of_run(run: Run, user: User | AnonymousUser) -> dict[str, Any]:
    if not may_judge(user, run.entry) or run.entry.provenance == Provenance.IMPORTED:
        return {}
    flags = Flag.objects.filter(run=run.original_id or run.pk)
    return {"can_judge": True, "checks": checks_of(run), "flags": flags}
