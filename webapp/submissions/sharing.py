"""Publishing an entry, and changing what it discloses and shares."""

from django.core.exceptions import ValidationError
from django.db import transaction

from webapp.accounts.models import User
from webapp.boards.standings import refresh_standings
from webapp.entries.models import DISCLOSURE_FIELDS, SHARING_FIELDS, Entry
from webapp.review.models import Action
from webapp.review.moderation import record_team_action


@transaction.atomic
def publish_entry(*, user: User, entry: Entry) -> None:
    """Make an entry public for good, since withdrawing entries would allow cherry-picking."""
    entry = _lock_own_entry(user, entry)
    if not entry.is_private:
        raise ValidationError("This entry has been published already.")
    entry.is_private = False
    entry.save(update_fields=["is_private"])
    record_team_action(user, entry, Action.PUBLISHED)
    refresh_standings(entry.pk)


@transaction.atomic
def update_entry(*, user: User, entry: Entry, **changes: str | bool) -> None:
    """Change disclosures and sharing. What was disclosed in public stays in the history."""
    entry = _lock_own_entry(user, entry)
    if unknown := changes.keys() - {*DISCLOSURE_FIELDS, *SHARING_FIELDS}:
        raise TypeError(f"An entry's {min(unknown)} cannot be changed.")
    replaced = [
        f"Before, on {entry.field_title(name)}: {getattr(entry, name)}"
        for name in DISCLOSURE_FIELDS
        if name in changes and getattr(entry, name).split() not in ([], str(changes[name]).split())
    ]
    if replaced and not entry.is_private:
        record_team_action(user, entry, Action.DISCLOSED, "\n".join(replaced))
    Entry.objects.filter(pk=entry.pk).update(**changes)


def _lock_own_entry(user: User, entry: Entry) -> Entry:
    entry.require_team(user)
    return Entry.objects.select_for_update(no_key=True).get(pk=entry.pk)
