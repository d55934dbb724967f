"""Approving applicants, and changing users' roles."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import ProtectedError
from django.urls import reverse
from django.utils import timezone

from webapp.accounts.mail import notify, send_email, with_link
from webapp.accounts.models import Application, Role, User
from webapp.accounts.services import record_access_change

logger = logging.getLogger(__name__)


def delete_expired_applicants() -> None:
    """Free the names of those who never confirmed an address."""
    lapsed = timezone.now() - timedelta(days=settings.ACCOUNT_EMAIL_CONFIRMATION_EXPIRE_DAYS)
    for user in User.objects.filter(application=Application.UNVERIFIED, date_joined__lt=lapsed):
        delete_applicant(user)


def delete_applicant(applicant: User) -> None:
    with suppress(ProtectedError):  # an operator has given them something
        applicant.delete()


@transaction.atomic
def mark_verified(user: User) -> None:
    """Advance an applicant who has shown that the address is theirs."""
    is_open = settings.SIGNUP == "open"
    moved = _set_application(
        user, [Application.UNVERIFIED], to="" if is_open else Application.WAITING
    )
    if moved and not is_open:
        notify(
            User.objects.filter(is_staff=True),
            f"{user} asks for an account",
            f"{user} ({user.email}) has signed up. Approve or decline here:",
            path=f"{reverse('people')}?show=waiting",
        )


@transaction.atomic
def approve(*, user: User, by: User) -> None:
    if not _set_application(user, [Application.WAITING, Application.DECLINED], to=""):
        raise ValidationError(f"{user} does not await approval.")
    body = with_link(
        f"An operator approved your account, {user}. Sign in here:", reverse("sign-in")
    )
    send_email(user.email, "Your account was approved", body)
    logger.info("%s approved %s", by, user)


@transaction.atomic
def decline(*, user: User, by: User) -> None:
    if not _set_application(user, [Application.WAITING], to=Application.DECLINED):
        raise ValidationError(f"{user} does not await approval.")
    body = f"An operator declined your request for the account {user}."
    send_email(user.email, "Your request for an account was declined", body)
    logger.info("%s declined %s", by, user)


@transaction.atomic
def set_role(*, user: User, role: Role, has_quotas: bool, by: User) -> None:
    _require_admitted(user)
    changes = {"has_quotas": has_quotas}
    if role != user.role:
        is_operator = role == Role.OPERATOR
        if not is_operator:
            require_another_operator(user=user, by=by)
        changes |= {
            "is_staff": is_operator,
            "is_superuser": is_operator,
            "is_reviewer": role == Role.REVIEWER,
        }
    User.objects.filter(pk=user.pk).update(**changes)
    record_access_change(user, by=by)
    logger.info("%s made %s %s, %s quotas", by, user, role, "with" if has_quotas else "without")


@transaction.atomic
def set_active(*, user: User, is_active: bool, by: User) -> None:
    _require_admitted(user)
    if not is_active:
        require_another_operator(user=user, by=by)
    User.objects.filter(pk=user.pk).update(is_active=is_active)
    record_access_change(user, by=by)
    logger.info("%s %s %s", by, "reactivated" if is_active else "deactivated", user)


def require_another_operator(*, user: User, by: User) -> None:
    """Call this before `user` loses rights, in the same transaction.

    The one who remains is `by`, who has shown that they can sign in. The lock keeps two operators
    from removing each other at once.
    """
    operators = User.objects.filter(is_staff=True, is_active=True).order_by("pk")
    if user == by or by not in operators.select_for_update(no_key=True):
        raise ValidationError("That could leave the site without an operator. Ask another one.")


def _require_admitted(user: User) -> None:
    if user.application:
        raise ValidationError(f"{user} has not been approved.")


def _set_application(user: User, origins: list[Application], *, to: str) -> bool:
    applicant = User.objects.filter(pk=user.pk, application__in=origins)
    moved = applicant.update(application=to, is_active=not to)
    user.refresh_from_db(fields=["application", "is_active"])
    return bool(moved)
