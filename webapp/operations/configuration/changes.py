"""Changing the setup, with a line in the audit trail. A refusal is a `ValidationError`."""

import re
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.template.defaultfilters import pluralize

from webapp.accounts.models import Action, User
from webapp.entries.models import Track
from webapp.entries.tracks import is_built_in
from webapp.operations.configuration.kinds import TRACKS, Kind, Values
from webapp.providers.models import Provider
from webapp.vetting.audit import record_event

# An earlier release let a provider's address have a password or a query.
URL_WITH_SECRET = re.compile(r"https?://([^/]*@|.*\?)")


@dataclass(frozen=True)
class Change:
    action: Action
    subject: str
    details: list[str]


@transaction.atomic
def save_row(kind: Kind, name: str, given: Values, *, actor: User | None) -> Change | None:
    """Add a row, or change the given fields of one. None means that it had those values."""
    row = kind.lock(name)
    is_new, before = bool(kind.key and row._state.adding), kind.values(row)
    is_same = all(_as_text(new) == _as_text(before[key]) for key, new in given.items())
    if not is_new and is_same:
        return None
    data = {
        field: "\n".join(value) if isinstance(value, list) else value
        for field, value in (before | given).items()
    }
    form = kind.form_class({**data, kind.key: name}, instance=row)
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    after = kind.values(row)
    if is_new:
        action = Action.ADDED_TO_SETUP
        details = [f"{key}: {show(new)}" for key, new in after.items() if new not in ("", None, [])]
    else:
        action = Action.CHANGED_SETUP
        details = [
            _compare(key, before[key], new) for key, new in after.items() if new != before[key]
        ]
        if not details:
            return None
    form.save()
    return _record(actor, Change(action, kind.subject(kind.name_of(row)), details))


@transaction.atomic
def remove_row(kind: Kind, name: str, *, actor: User | None) -> Change | None:
    row = kind.lock(name)
    if row._state.adding:
        return None
    if why := why_not_removable(row):
        raise ValidationError(why)
    change = Change(Action.REMOVED_FROM_SETUP, kind.subject(name), removed_with(row))
    row.delete()
    return _record(actor, change)


@transaction.atomic
def set_default_track(track_id: str, *, actor: User | None) -> Change | None:
    tracks = Track.objects.select_for_update(no_key=True).in_bulk()
    track = tracks.get(track_id)
    if track is None:
        raise ValidationError(f"There is no track {track_id[:100]}.")
    if track.is_default:
        return None
    track.is_default = True
    track.clean()
    Track.objects.filter(is_default=True).update(is_default=False)
    track.save(update_fields=["is_default"])
    return _record(
        actor, Change(Action.CHANGED_SETUP, TRACKS.subject(track_id), ["now the default"])
    )


def why_not_removable(row: models.Model) -> str:
    if not isinstance(row, Track):
        return ""
    if row.is_default:
        return "It is the default. Make another track the default first."
    if row.entries.exists() or is_built_in(row):
        return "A track that is built in or has entries stays. Set its availability to closed."
    return ""


def removed_with(row: models.Model) -> list[str]:
    """What else would be lost with the row."""
    if not isinstance(row, Provider):
        return []
    counts = {"model": row.offered.count(), "saved key": row.keys.count()}
    return [f"with {n:,} {noun}{pluralize(n)}" for noun, n in counts.items() if n]


def may_hold_secret(value: Any) -> bool:
    return isinstance(value, str) and bool(URL_WITH_SECRET.match(value))


def show(value: Any) -> str:
    return "(not shown)" if may_hold_secret(value) else _as_text(value) or "(empty)"


def _record(actor: User | None, change: Change) -> Change:
    record_event(actor, change.action, change.subject, "; ".join(change.details))
    return change


def _compare(name: str, old: Any, new: Any) -> str:
    if not isinstance(new, list):
        return f"{name}: {show(old)} → {show(new)}"
    words = [f"+{word}" for word in new if word not in old]
    words += [f"-{word}" for word in old if word not in new]
    return f"{name}: {' '.join(words) or 'in another order'}"


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
