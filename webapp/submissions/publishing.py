"""What a team says about its entry, and shows of it."""

from django.core.exceptions import ValidationError
from django.db import transaction

from webapp.accounts.models import User
from webapp.boards.standings import refresh_standings
from webapp.entries.models import DISCLOSURES, SHARING, Entry
from webapp.review.history import record_by_team
from webapp.review.models import Action


@transaction.atomic
def publish_entry(*, user: User, entry: Entry) -> None:
    """For good: an entry that could be withdrawn again could be picked."""
    entry = _own(user, entry)
    if not entry.is_private:
        raise ValidationError("This entry has been published already.")
    entry.is_private = False
    entry.save(update_fields=["is_private"])
    record_by_team(user, entry, Action.PUBLISHED)
    refresh_standings(entry.pk)


@transaction.atomic
def update_entry(*, user: User, entry: Entry, **changes: str | bool) -> None:
    """Takes disclosures and sharing switches. What was disclosed in public stays in its history."""
    entry = _own(user, entry)
    if unknown := changes.keys() - {*DISCLOSURES, *SHARING}:
        raise TypeError(f"An entry's {min(unknown)} cannot be changed.")
    replaced = [
        f"Before, on {entry.title_of(name)}: {getattr(entry, name)}"
        for name in DISCLOSURES
        if name in changes and getattr(entry, name).split() not in ([], str(changes[name]).split())
    ]
    if replaced and not entry.is_private:
        record_by_team(user, entry, Action.DISCLOSED, "\n".join(replaced))
    Entry.objects.filter(pk=entry.pk).update(**changes)


def _own(user: User, entry: Entry) -> Entry:
    entry.require_team(user)
    return Entry.objects.select_for_update(no_key=True).get(pk=entry.pk)
