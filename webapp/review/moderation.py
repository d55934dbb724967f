"""An entry's history: reviewers' decisions, and what its own team adds.

Each decision has a public reason, and updates the boards at once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from webapp.accounts.mail import notify, party_members
from webapp.accounts.models import User
from webapp.boards.standings import refresh_standings
from webapp.core.receipts import issue_receipt
from webapp.entries.models import Entry, Provenance, Run, RunState
from webapp.review.inspections import rerun_checks
from webapp.review.models import (
    MAX_REASON_CHARACTERS,
    REVIEWER_ACTIONS,
    Action,
    Check,
    Decision,
    Flag,
    FlagState,
)
from webapp.review.selectors import can_moderate

MAX_TEAM_ACTIONS = 50  # of each action
MAX_FLAGS_AT_ONCE = 200
FLAG_ACTIONS = (Action.CLEARED, Action.DISQUALIFIED, Action.HIDDEN)
EMAIL_SUBJECTS = {
    Action.CLEARED: "was reviewed, and cleared",
    Action.DISQUALIFIED: "has had a run disqualified",
    Action.REINSTATED: "has had a run reinstated",
    Action.HIDDEN: "was taken off the boards",
    Action.RESTORED: "was restored",
}
# Changes the locked entry, and returns the flags that it decided, by run (None for the entry).
Change = Callable[[Entry], dict[int | None, list[Flag]]]


@transaction.atomic
def decide_flags(
    *, reviewer: User, flags: Collection[Flag], action: Action, reason: str
) -> list[Decision]:
    """Decide all of the flags or none. Disqualifying and hiding uphold them."""
    if action not in FLAG_ACTIONS:
        raise ValidationError(
            {"action": "A flag can be cleared, or lead to disqualifying or hiding."}
        )
    if not 0 < len(flags) <= MAX_FLAGS_AT_ONCE:
        raise ValidationError({"flags": f"Choose 1 to {MAX_FLAGS_AT_ONCE} flags."})
    by_entry: defaultdict[int, list[Flag]] = defaultdict(list)
    for flag in set(flags):
        by_entry[flag.run.entry_id].append(flag)
    return [
        decision
        for entry_id, entry_flags in sorted(by_entry.items())  # everyone locks in this order
        for decision in _decide(
            reviewer, entry_id, action, reason, _flag_change(entry_flags, action)
        )
    ]


def set_disqualified(*, reviewer: User, run: Run, disqualified: bool, reason: str) -> Decision:
    def change(entry: Entry) -> dict[int | None, list[Flag]]:
        if not _update_disqualified(entry, run, disqualified):
            state = "disqualified already" if disqualified else "not disqualified"
            raise ValidationError(f"This run is {state}.")
        flags = Flag.objects.filter(run=run.original_id or run.pk)
        if disqualified:
            return {run.pk: _set_state(flags.filter(state=FlagState.OPEN), FlagState.UPHELD)}
        return {run.pk: _clear_overturned(flags)}

    action = Action.DISQUALIFIED if disqualified else Action.REINSTATED
    return _decide(reviewer, run.entry_id, action, reason, change)[0]


def set_hidden(*, reviewer: User, entry: Entry, hidden: bool, reason: str) -> Decision:
    def change(entry: Entry) -> dict[int | None, list[Flag]]:
        if not Entry.objects.filter(pk=entry.pk, is_hidden=not hidden).update(is_hidden=hidden):
            raise ValidationError(f"This entry is {'hidden already' if hidden else 'not hidden'}.")
        return {None: [] if hidden else _clear_overturned(Flag.objects.filter(run__entry=entry))}

    action = Action.HIDDEN if hidden else Action.RESTORED
    return _decide(reviewer, entry.pk, action, reason, change)[0]


def require_moderator(reviewer: User, entry: Entry) -> None:
    if not can_moderate(reviewer, entry):
        raise PermissionDenied("Only a reviewer from outside the entry's team may judge it.")


@transaction.atomic
def reply(*, user: User, entry: Entry, text: str) -> Decision:
    entry.require_team(user)
    Entry.objects.select_for_update(no_key=True).get(pk=entry.pk)
    reviewers = entry.decisions.filter(action__in=REVIEWER_ACTIONS).values("author")
    if not reviewers.exists():
        raise ValidationError("No reviewer has decided anything about this entry.")
    decision = record_team_action(user, entry, Action.REPLIED, _clean_text(text, field="text"))
    issue_receipt(entry)
    notify(
        User.objects.filter(pk__in=reviewers).exclude(pk=user.pk),
        f"A reply about entry {entry.pk}",
        f"{user.username} wrote:\n\n{decision.reason}",
        path=f"{entry.get_absolute_url()}#history",
    )
    return decision


def record_team_action(user: User, entry: Entry, action: Action, text: str = "") -> Decision:
    """Add to the entry's history. The caller must hold the entry's lock."""
    if entry.decisions.filter(action=action).count() >= MAX_TEAM_ACTIONS:
        raise ValidationError(f"An entry's history holds {MAX_TEAM_ACTIONS} of these at most.")
    return entry.decisions.create(author=user, action=action, reason=text)


def _clean_text(text: str, *, field: str) -> str:
    if not 0 < len(text.strip()) <= MAX_REASON_CHARACTERS:
        raise ValidationError({field: f"Write 1 to {MAX_REASON_CHARACTERS:,} characters."})
    return text.strip()


def _flag_change(flags: Sequence[Flag], action: Action) -> Change:
    def change(entry: Entry) -> dict[int | None, list[Flag]]:
        state = FlagState.CLEARED if action == Action.CLEARED else FlagState.UPHELD
        by_run: defaultdict[int | None, list[Flag]] = defaultdict(list)
        for flag in sorted(flags, key=lambda each: each.pk):
            if not Flag.objects.filter(pk=flag.pk, state=FlagState.OPEN).update(state=state):
                raise ValidationError(f"{flag} has been judged meanwhile, so nothing was changed.")
            if action == Action.CLEARED and entry.runs.filter(pk=flag.run_id, is_disqualified=True):
                raise ValidationError(
                    f"{flag} cannot be cleared while run {flag.run_id} is disqualified. Reinstate "
                    "the run first, or uphold the flag."
                )
            by_run[None if action == Action.HIDDEN else flag.run_id].append(flag)
            if action == Action.DISQUALIFIED:
                _update_disqualified(entry, flag.run, True)
        if action == Action.HIDDEN:
            Entry.objects.filter(pk=entry.pk).update(is_hidden=True)
        return by_run

    return change


def _clear_overturned(flags: QuerySet[Flag]) -> list[Flag]:
    """Clear those upheld flags for which nothing is disqualified or hidden any more."""
    still_hidden = flags.filter(run__entry__is_hidden=True, decisions__action=Action.HIDDEN)
    upheld = flags.filter(state=FlagState.UPHELD, run__is_disqualified=False)
    return _set_state(upheld.exclude(pk__in=still_hidden.values("pk")), FlagState.CLEARED)


def _set_state(flags: QuerySet[Flag], state: FlagState) -> list[Flag]:
    changed = list(flags)
    Flag.objects.filter(pk__in=[flag.pk for flag in changed]).update(state=state)
    return changed


def _update_disqualified(entry: Entry, run: Run, disqualified: bool) -> bool:
    """Update the run and its regraded copies, which share its file. Return whether any changed."""
    if entry.provenance == Provenance.IMPORTED:  # the next import would replace the run
        raise ValidationError(
            "An imported entry can be hidden, but its runs are not ours to judge."
        )
    if run.state not in (RunState.FINISHED, RunState.CANCELLED):
        raise ValidationError(f"{run} has no result yet.")
    original_id = run.original_id or run.pk
    runs = Run.objects.filter(
        Q(pk=original_id) | Q(original=original_id), is_disqualified=not disqualified
    )
    return runs.update(is_disqualified=disqualified) > 0


@transaction.atomic
def _decide(
    reviewer: User, entry_id: int, action: Action, reason: str, change: Change
) -> list[Decision]:
    reason = _clean_text(reason, field="reason")
    entry = Entry.objects.select_for_update(no_key=True).get(pk=entry_id)
    require_moderator(reviewer, entry)
    decisions = []
    for run_id, flags in change(entry).items():
        decision = entry.decisions.create(
            run_id=run_id, action=action, reason=reason, author=reviewer
        )
        decision.flags.set(flags)
        decisions.append(decision)
    if action != Action.CLEARED:
        refresh_standings(entry_id)
    if action in (Action.DISQUALIFIED, Action.HIDDEN):
        _recheck_duplicates(entry, decisions)
    _notify_team(entry, decisions)
    return decisions


def _recheck_duplicates(entry: Entry, decisions: list[Decision]) -> None:
    """The team may have entered the same predictions again before this was decided."""
    run_ids = [each.run_id for each in decisions if each.run_id]
    runs = Run.objects.filter(pk__in=run_ids) if run_ids else entry.runs.all()
    digests = runs.exclude(predictions_digest="")
    same = Q(run__predictions_digest__in=digests.values("predictions_digest"))
    rerun_checks(Check.objects.filter(same, kind="duplicate").exclude(run__in=runs))


def _notify_team(entry: Entry, decisions: list[Decision]) -> None:
    if entry.party is None:
        return
    first = decisions[0]
    runs = ", ".join(str(each.run_id) for each in decisions if each.run_id)
    body = f"{first.author.username} gave this reason:\n\n{first.reason}\n\n"
    body += f"Runs concerned: {runs}.\n" * bool(runs) + "You can reply on the entry's page."
    subject = f"{entry.name} {EMAIL_SUBJECTS[Action(first.action)]}"
    notify(party_members(entry.party), subject, body, path=f"{entry.get_absolute_url()}#history")
