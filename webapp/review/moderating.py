"""What reviewers decide. Each decision has a public reason, and moves the boards at once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q

from webapp.accounts.mail import notify, people_of
from webapp.accounts.models import User
from webapp.boards.standings import refresh_standings
from webapp.entries.models import Entry, Provenance, Run, RunState
from webapp.review.history import stated
from webapp.review.inspecting import check_again
from webapp.review.models import Action, Check, Decision, Flag, FlagState, Kind
from webapp.review.selectors import may_judge

MAX_FLAGS_AT_ONCE = 200
ON_FLAGS = (Action.CLEARED, Action.DISQUALIFIED, Action.HIDDEN)
SUBJECTS = {
    Action.CLEARED: "was reviewed, and cleared",
    Action.DISQUALIFIED: "has had a run disqualified",
    Action.REINSTATED: "has had a run reinstated",
    Action.HIDDEN: "was taken off the boards",
    Action.RESTORED: "was restored",
}
# Makes a change to the locked entry, and gives each run that it concerns with the flags settled.
Change = Callable[[Entry], dict[int | None, list[Flag]]]


@transaction.atomic
def decide_flags(
    *, reviewer: User, flags: Collection[Flag], action: Action, reason: str
) -> list[Decision]:
    """All of them or none. Disqualifying and hiding uphold the flags."""
    if action not in ON_FLAGS:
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
        for entry_id, its_flags in sorted(by_entry.items())  # one order of locks for everyone
        for decision in _decide(reviewer, entry_id, action, reason, _settling(its_flags, action))
    ]


def set_disqualified(*, reviewer: User, run: Run, disqualified: bool, reason: str) -> Decision:
    def change(entry: Entry) -> dict[int | None, list[Flag]]:
        if not _mark(entry, run, disqualified):
            state = "disqualified already" if disqualified else "not disqualified"
            raise ValidationError(f"This run is {state}.")
        return {run.pk: []}

    action = Action.DISQUALIFIED if disqualified else Action.REINSTATED
    return _decide(reviewer, run.entry_id, action, reason, change)[0]


def set_hidden(*, reviewer: User, entry: Entry, hidden: bool, reason: str) -> Decision:
    def change(entry: Entry) -> dict[int | None, list[Flag]]:
        if not Entry.objects.filter(pk=entry.pk, is_hidden=not hidden).update(is_hidden=hidden):
            raise ValidationError(f"This entry is {'hidden already' if hidden else 'not hidden'}.")
        return {None: []}

    action = Action.HIDDEN if hidden else Action.RESTORED
    return _decide(reviewer, entry.pk, action, reason, change)[0]


def require_judge(reviewer: User, entry: Entry) -> None:
    if not may_judge(reviewer, entry):
        raise PermissionDenied("Only a reviewer from outside the entry's team may judge it.")


def _settling(flags: Sequence[Flag], action: Action) -> Change:
    def change(entry: Entry) -> dict[int | None, list[Flag]]:
        state = FlagState.CLEARED if action == Action.CLEARED else FlagState.UPHELD
        by_run: defaultdict[int | None, list[Flag]] = defaultdict(list)
        for flag in sorted(flags, key=lambda each: each.pk):
            if not Flag.objects.filter(pk=flag.pk, state=FlagState.OPEN).update(state=state):
                raise ValidationError(f"{flag} has been judged meanwhile, so nothing was changed.")
            by_run[None if action == Action.HIDDEN else flag.run_id].append(flag)
            if action == Action.DISQUALIFIED:
                _mark(entry, flag.run, True)
        if action == Action.HIDDEN:
            Entry.objects.filter(pk=entry.pk).update(is_hidden=True)
        return by_run

    return change


def _mark(entry: Entry, run: Run, disqualified: bool) -> bool:
    """With its regraded copies, which hold the same file. False when nothing changed."""
    if entry.provenance == Provenance.IMPORTED:  # the next import would replace the run
        raise ValidationError(
            "An imported entry can be hidden, but its runs are not ours to judge."
        )
    if run.state not in (RunState.FINISHED, RunState.CANCELLED):
        raise ValidationError(f"{run} has no result yet.")
    first = run.original_id or run.pk
    same = Run.objects.filter(Q(pk=first) | Q(original=first), is_disqualified=not disqualified)
    return same.update(is_disqualified=disqualified) > 0


@transaction.atomic
def _decide(
    reviewer: User, entry_id: int, action: Action, reason: str, change: Change
) -> list[Decision]:
    reason = stated(reason, field="reason")
    entry = Entry.objects.select_for_update(no_key=True).get(pk=entry_id)
    require_judge(reviewer, entry)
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
        _look_for_repeats(entry, decisions)
    _announce(entry, decisions)
    return decisions


def _look_for_repeats(entry: Entry, decisions: list[Decision]) -> None:
    """The team may have entered the same predictions again before this was decided."""
    run_ids = [each.run_id for each in decisions if each.run_id]
    runs = Run.objects.filter(pk__in=run_ids) if run_ids else entry.runs.all()
    digests = runs.exclude(predictions_digest="")
    same = Q(run__predictions_digest__in=digests.values("predictions_digest"))
    check_again(Check.objects.filter(same, kind=Kind.DUPLICATE).exclude(run__in=runs))


def _announce(entry: Entry, decisions: list[Decision]) -> None:
    if entry.party is None:
        return
    first = decisions[0]
    runs = ", ".join(str(each.run_id) for each in decisions if each.run_id)
    body = f"{first.author.username} gave this reason:\n\n{first.reason}\n\n"
    body += f"Runs concerned: {runs}.\n" * bool(runs) + "You can reply on the entry's page."
    subject = f"{entry.name} {SUBJECTS[Action(first.action)]}"
    notify(people_of(entry.party), subject, body, path=f"{entry.get_absolute_url()}#history")
