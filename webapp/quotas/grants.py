"""Granting hours and raising limits. A refusal is a `ValidationError`, keyed by its field."""

from collections.abc import Mapping

from django.core.exceptions import ValidationError
from django.db import transaction
from django.template.defaultfilters import filesizeformat
from django.urls import reverse

from webapp.accounts.mail import notify
from webapp.accounts.models import Team, User
from webapp.core.receipts import issue_receipt
from webapp.quotas.hours import Holder, get_balances
from webapp.quotas.models import HOUR_S, MAX_NOTE_CHARACTERS, Allowance, Cost, Unit
from webapp.quotas.upload_limits import get_upload_limits

MAX_GRANT_HOURS = 10_000_000  # 100 seeds of MLE-bench, on 36 CPUs each, take 6.5 million


def find_user(name: str) -> User:
    if user := User.objects.filter(username=User.normalize_username(name)).first():
        return user
    advice = " There is a team of that name." * Team.objects.filter(name__iexact=name).exists()
    raise ValidationError({"name": f"There is no user {name}.{advice}"})


def find_team(name: str) -> Team:
    if team := Team.objects.filter(name__iexact=name).first():
        return team
    raise ValidationError({"name": f"There is no team {name}."})


@transaction.atomic
def grant_hours(
    *, to: Holder, hours: Mapping[Unit, float], operator: User | None, note: str = ""
) -> str:
    """Grant hours, or take negative ones back from what is left. Returns a sentence on it."""
    amounts = [_to_cost(unit, number) for unit, number in hours.items() if number]
    if not amounts:
        raise ValidationError("Give a number of GPU-hours or CPU-hours, other than 0.")
    if len(note) > MAX_NOTE_CHARACTERS:
        raise ValidationError({"note": f"A note has {MAX_NOTE_CHARACTERS} characters at most."})
    type(to).objects.select_for_update(no_key=True).get(pk=to.pk)  # as a launch does
    before = get_balances(to)
    for amount in amounts:
        left = before[amount.unit].left
        if amount.seconds < min(-left.seconds, 0):
            sentence = f"Only what is left can be taken back: {left}. Cancelling runs frees more."
            raise ValidationError({f"{amount.unit}_hours": sentence})
        grant = to.grants.create(
            unit=amount.unit, seconds=amount.seconds, operator=operator, note=note
        )
    issue_receipt(grant)

    after = get_balances(to)
    now_left = " and ".join(str(after[amount.unit].left) for amount in amounts)
    whose = f"The team {to}" if isinstance(to, Team) else f"The user {to}"
    outcome = f"{whose} {_describe(amounts)}, and now has {now_left} left."
    people = list(to.members.all()) if isinstance(to, Team) else [to]
    _notify(people, "An operator has changed your hours", outcome, note)
    return outcome


@transaction.atomic
def raise_limits(
    *,
    user: User,
    daily_uploads: int | None,
    storage_bytes: int | None,
    operator: User,
    note: str = "",
) -> str:
    """Replace the user's limits, where None means the site's. Returns a sentence on it."""
    Allowance.objects.create(
        user=user,
        daily_uploads=daily_uploads,
        storage_bytes=storage_bytes,
        operator=operator,
        note=note,
    )
    limits = get_upload_limits(user)
    outcome = (
        f"The user {user} now has a daily upload limit of {limits.daily_uploads:,} for each "
        f"competition, and {filesizeformat(limits.storage_bytes)} of storage."
    )
    _notify([user], "An operator has changed your upload limits", outcome, note)
    return outcome


def _to_cost(unit: Unit, hours: float) -> Cost:
    if not 1 / HOUR_S <= abs(hours) <= MAX_GRANT_HOURS:  # nan fails any comparison
        sentence = f"A grant is of one second at least, and {MAX_GRANT_HOURS:,} hours at most."
        raise ValidationError({f"{unit}_hours": sentence})
    return Cost(unit, round(hours * HOUR_S), is_credit=True)


def _describe(amounts: list[Cost]) -> str:
    given = " and ".join(str(each) for each in amounts if each.seconds > 0)
    taken = " and ".join(
        str(Cost(each.unit, -each.seconds)) for each in amounts if each.seconds < 0
    )
    parts = [given and f"was granted {given}", taken and f"had {taken} taken back"]
    return " and ".join(filter(None, parts))


def _notify(people: list[User], subject: str, outcome: str, note: str) -> None:
    body = f"{outcome}\n\nThe operator's note: {note}" if note else outcome
    notify(people, subject, body, path=reverse("quotas"))
