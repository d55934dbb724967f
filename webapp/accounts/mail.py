"""Mail is written to an outbox in the caller's transaction; `delivery` sends it."""

from collections.abc import Iterable

from django.db.models import QuerySet
from django.urls import reverse
from django.utils.text import Truncator

from webapp.accounts.links import absolute_url
from webapp.accounts.models import OutgoingEmail, User
from webapp.accounts.parties import Party
from webapp.core.encryption import encrypt
from webapp.core.steps import schedule

MAX_SUBJECT_CHARACTERS = 180


def notify(users: Iterable[User], subject: str, body: str, *, path: str = "") -> None:
    """To those who are active, have an address and want notices. `path` becomes a link."""
    footer = f"-- \nSwitch these notices off at {absolute_url(reverse('account'))}"
    text = f"{with_link(body, path)}\n\n{footer}"
    for user in dict.fromkeys(users):
        if user.is_active and user.email and user.wants_notices:
            write_to(user.email, subject, text)


def people_of(party: Party) -> QuerySet[User]:
    return party.team.members.all() if party.team else User.objects.filter(pk=party.user.pk)


def write_to(address: str, subject: str, body: str) -> None:
    """For mail about an account itself, which cannot be switched off."""
    one_line = " ".join("".join(c if c.isprintable() else " " for c in subject).split())
    letter = OutgoingEmail.objects.create(
        address=address,
        subject=f"[Medalboard] {Truncator(one_line).chars(MAX_SUBJECT_CHARACTERS)}"[:200],
        encrypted_body=encrypt(body),
    )
    schedule(letter)


def with_link(body: str, path: str) -> str:
    return f"{body.rstrip()}\n\n{absolute_url(path)}" if path else body.rstrip()
