"""Limits on uploads: how many a day, and how many bytes in all."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import BigIntegerField, Count, F, Func, Q, QuerySet, Subquery
from django.template.defaultfilters import filesizeformat, pluralize
from django.utils import timezone

from webapp.accounts.models import User
from webapp.accounts.parties import Party
from webapp.core.errors import TryLater
from webapp.core.formatting import duration
from webapp.entries.models import Agent, Archive, ImageUpload, Run, RunState
from webapp.quotas.models import FormatCheck, FormatCheckState

DAILY_AGENTS = 50  # each gets a smoke run that costs no hours
MAX_UNFINISHED_CHECKS = 3
SUGGESTED_WAIT_SECONDS = 5


@dataclass(frozen=True)
class Limits:
    daily_uploads: int  # for each competition
    storage_bytes: int


def get_upload_limits(user: User) -> Limits:
    daily, storage = user.allowances.values_list("daily_uploads", "storage_bytes").first() or (0, 0)
    return Limits(
        max(daily or 0, settings.DAILY_UPLOADS), max(storage or 0, settings.STORAGE_BYTES)
    )


def require_uploads(party: Party, counts: Mapping[str, int], *, field: str) -> None:
    """Call this in the transaction that adds the runs. `counts` has them by competition id."""
    if not party.user.is_limited:
        return
    party.lock()
    limit = get_upload_limits(party.user).daily_uploads
    for competition, count in sorted(counts.items()):
        if count > limit:
            raise ValidationError({field: _over_limit_message(competition, count, limit)})
    holders = {"You have": Party(party.user)}
    if party.team:
        holders[f"The team {party.team} has"] = party
    for holder_has, holder in holders.items():
        made = uploads_today(holder)
        for competition, count in sorted(counts.items()):
            left = max(limit - made.get(competition, 0), 0)
            if count > left:
                sentence = (
                    f"{holder_has} {left} of {limit} upload{pluralize(limit)} left today for "
                    f"{competition}{f', and this has {count} runs of it' if count > 1 else ''}."
                )
                raise _try_tomorrow_error(field, sentence, "Checking a file's format is free.")


def require_check_slot(sender: User, *, is_upload: bool = False) -> None:
    """Limit the grading that is free. Call this in the transaction that adds the file.

    An upload may turn out to be free too, so once one has that day, the rest wait like checks.
    """
    if not sender.is_limited:
        return
    Party(sender).lock()
    today = sender.uploads.filter(created_at__gte=_start_of_day(), entry__takes_uploads=True)
    waiting = 0
    if today.filter(is_counted=False).exists():
        waiting = today.filter(state=RunState.GRADING).count()
    elif is_upload:
        return
    waiting += FormatCheck.objects.filter(sender=sender, state=FormatCheckState.CHECKING).count()
    if waiting >= MAX_UNFINISHED_CHECKS:
        raise TryLater(
            f"You have {MAX_UNFINISHED_CHECKS} files waiting to be checked, which is the limit. "
            "Send this one when one of them is done.",
            retry_after_s=SUGGESTED_WAIT_SECONDS,
        )


def uploads_today(party: Party) -> dict[str, int]:
    """Count by competition id the team's uploads or, without a team, all that the user made."""
    charged = Q(uploader__has_quotas=True, uploader__is_staff=False)
    owned = Q(entry__team=party.team) if party.team else Q(uploader=party.user)
    runs = Run.objects.originals().filter(owned, charged, created_at__gte=_start_of_day())
    counted = runs.counted().exclude(state=RunState.FAILED).order_by("version__competition_id")
    return dict(counted.values_list("version__competition_id").annotate(Count("pk")))


def require_storage(user: User, more_bytes: int, *, field: str) -> None:
    """Check the quota. That is binding only in the transaction that records the bytes."""
    if not user.is_limited:
        return
    if connection.in_atomic_block:
        Party(user).lock()
    quota = get_upload_limits(user).storage_bytes
    left = max(quota - stored_bytes(user), 0)
    if more_bytes > left:
        sentence = (
            f"This needs {filesizeformat(more_bytes)}, and you have {filesizeformat(left)} left of "
            f"your {filesizeformat(quota)} of storage. Discard an unfinished image upload, remove "
            "the image of an agent that you no longer launch, or ask an operator for more."
        )
        raise ValidationError({field: sentence})


def stored_bytes(user: User) -> int:
    """Sum them in one query, since bytes pass from uploads to agents, and from archives to runs."""
    sums = [
        _sum(Run.objects.originals().filter(uploader=user), "uploaded_bytes"),
        _sum(Agent.objects.filter(owner=user).exclude(archive=""), "uploaded_bytes"),
        _sum(Archive.objects.filter(owner=user).exclude(file=""), "uploaded_bytes"),
        _sum(ImageUpload.objects.filter(owner=user), "size"),
    ]
    return sum(size or 0 for size in User.objects.values_list(*sums).get(pk=user.pk))


def require_new_agent(user: User) -> None:
    """Call it in the transaction that saves the agent."""
    if not user.is_limited:
        return
    Party(user).lock()
    if agents_today(user) >= DAILY_AGENTS:
        sentence = f"You have made {DAILY_AGENTS} agents today, and have none left."
        raise _try_tomorrow_error("", sentence, "Those that you have can still be launched.")


def agents_today(user: User) -> int:
    return user.agents.filter(created_at__gte=_start_of_day()).count()


def next_day() -> datetime:
    return _start_of_day() + timedelta(days=1)


def _start_of_day() -> datetime:
    return datetime.combine(timezone.now().astimezone(UTC), time.min, UTC)


def _try_tomorrow_error(field: str, problem: str, advice: str) -> TryLater:
    wait_s = max(math.ceil((next_day() - timezone.now()).total_seconds()), 1)
    sentence = f"{problem} Try again after 00:00 UTC, in {duration(wait_s)}. {advice}"
    return TryLater({field: sentence} if field else sentence, retry_after_s=wait_s)


def _over_limit_message(competition: str, count: int, limit: int) -> str:
    if not limit:
        return "This site takes uploads only from those whom an operator allows. Ask one."
    return (
        f"This has {count} runs of {competition}, and your limit is {limit} a day for each "
        "competition. Ask an operator to raise it."
    )


def _sum(rows: QuerySet[Any], column: str) -> Subquery:
    total = Func(F(column), function="SUM", output_field=BigIntegerField())
    return Subquery(rows.order_by().values_list(total))
