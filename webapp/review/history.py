"""What an entry's own team adds to its history."""

from django.core.exceptions import ValidationError
from django.db import transaction

from webapp.accounts.mail import notify
from webapp.accounts.models import User
from webapp.core.receipts import issue_receipt
from webapp.entries.models import Entry
from webapp.review.models import Action, Decision
from webapp.review.models.decision import BY_REVIEWERS, MAX_REASON_CHARACTERS

MAX_LINES_BY_TEAM = 50  # of each kind


def record_by_team(user: User, entry: Entry, action: Action, text: str = "") -> Decision:
    """Call it with the entry locked."""
    if entry.decisions.filter(action=action).count() >= MAX_LINES_BY_TEAM:
        raise ValidationError(f"An entry's history holds {MAX_LINES_BY_TEAM} of these at most.")
    return entry.decisions.create(author=user, action=action, reason=text)


@transaction.atomic
def reply(*, user: User, entry: Entry, text: str) -> Decision:
    entry.require_team(user)
    Entry.objects.select_for_update(no_key=True).get(pk=entry.pk)
    reviewers = entry.decisions.filter(action__in=BY_REVIEWERS).values("author")
    if not reviewers.exists():
        raise ValidationError("No reviewer has decided anything about this entry.")
    line = record_by_team(user, entry, Action.REPLIED, stated(text, field="text"))
    issue_receipt(entry)
    notify(
        User.objects.filter(pk__in=reviewers).exclude(pk=user.pk),
        f"A reply about entry {entry.pk}",
        f"{user.username} wrote:\n\n{line.reason}",
        path=f"{entry.get_absolute_url()}#history",
    )
    return line


def stated(text: str, *, field: str) -> str:
    if not 0 < len(text.strip()) <= MAX_REASON_CHARACTERS:
        raise ValidationError({field: f"Write 1 to {MAX_REASON_CHARACTERS:,} characters."})
    return text.strip()
