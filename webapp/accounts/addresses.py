"""Confirming email addresses. allauth's rows hold one until it may become `User.email`."""

from allauth.account.models import EmailAddress
from allauth.core import ratelimit
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from webapp.accounts.mail import with_link, write_to
from webapp.accounts.models import Application, User


def holders_of(email: str) -> QuerySet[User]:
    """Merely typing someone's address at sign-up gives no hold on it."""
    return User.objects.filter(email__iexact=email).exclude(application=Application.UNVERIFIED)


def pending_address(user: User) -> str | None:
    unconfirmed = EmailAddress.objects.filter(user=user, verified=False)
    return unconfirmed.exclude(email__iexact=user.email).values_list("email", flat=True).last()  # type: ignore[no-any-return]


@transaction.atomic
def change_address(request: HttpRequest, user: User, email: str) -> None:
    """The old address stays in use until the new one is confirmed."""
    others = EmailAddress.objects.filter(user=user, verified=False).exclude(email=email)
    others.delete()
    EmailAddress.objects.update_or_create(user=user, email=email, defaults={"verified": False})
    ask_to_confirm(request, user, email)


def cancel_change(user: User) -> None:
    EmailAddress.objects.filter(user=user, verified=False).delete()


def ask_to_confirm(request: HttpRequest, user: User, email: str) -> None:
    if _may_write_to(request, email):
        address, _ = EmailAddress.objects.get_or_create(user=user, email=email.lower())
        address.send_confirmation(request)


def remind_of_account(request: HttpRequest, email: str) -> None:
    """Said by mail, since the page would tell a stranger who has an account."""
    if _may_write_to(request, email):
        body = (
            "Someone tried to sign up with this address, which has an account already. "
            "Nothing was changed. If it was you, you can choose a new password here:"
        )
        reset = reverse("account_reset_password")
        write_to(email, "You have an account already", with_link(body, reset))


def _may_write_to(request: HttpRequest, email: str) -> bool:
    return bool(ratelimit.consume(request, action="confirm_email", key=email.lower()))
