"""Confirming email addresses. allauth's rows hold an address until it becomes `User.email`."""

from allauth.account.models import EmailAddress
from allauth.core import ratelimit
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from webapp.accounts.mail import send_email, with_link
from webapp.accounts.models import Application, User


def users_with_address(email: str) -> QuerySet[User]:
    """Find its owners. Someone who only typed the address at sign-up is not one."""
    return User.objects.filter(email__iexact=email).exclude(application=Application.UNVERIFIED)


def pending_address(user: User) -> str | None:
    unconfirmed = EmailAddress.objects.filter(user=user, verified=False)
    return unconfirmed.exclude(email__iexact=user.email).values_list("email", flat=True).last()  # type: ignore[no-any-return]


@transaction.atomic
def change_address(request: HttpRequest, user: User, email: str) -> None:
    """Start a change. The old address stays in use until the new one is confirmed."""
    others = EmailAddress.objects.filter(user=user, verified=False).exclude(email=email)
    others.delete()
    EmailAddress.objects.update_or_create(user=user, email=email, defaults={"verified": False})
    send_confirmation_email(request, user, email)


def cancel_change(user: User) -> None:
    EmailAddress.objects.filter(user=user, verified=False).delete()


def send_confirmation_email(request: HttpRequest, user: User, email: str) -> None:
    if _may_email(request, email):
        address, _ = EmailAddress.objects.get_or_create(user=user, email=email.lower())
        address.send_confirmation(request)


def send_account_exists_email(request: HttpRequest, email: str) -> None:
    """Say it by email, since a page would tell a stranger who has an account."""
    if _may_email(request, email):
        body = (
            "Someone tried to sign up with this address, which has an account already. "
            "Nothing was changed. If it was you, you can choose a new password here:"
        )
        reset = reverse("account_reset_password")
        send_email(email, "You have an account already", with_link(body, reset))


def _may_email(request: HttpRequest, email: str) -> bool:
    return bool(ratelimit.consume(request, action="confirm_email", key=email.lower()))
