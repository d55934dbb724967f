"""Creating users, their passwords, and their API tokens."""

import hashlib
import logging
import secrets
from copy import copy
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from rest_framework.request import Request

from webapp.accounts.models import Action, ApiToken, Application, AuditEvent, User
from webapp.accounts.validators import require_unlike_teams
from webapp.core.receipts import issue_receipt
from webapp.home import get_or_create_secret

logger = logging.getLogger(__name__)

OPERATOR_NAME = "operator"
MAX_TOKENS = 1000


def current_user(request: HttpRequest | Request) -> User:
    """Return the user, in a view that has already turned anonymous visitors away."""
    assert isinstance(request.user, User)
    return request.user


@transaction.atomic
def find_by_username(name: str) -> User | None:
    """The user of exactly this name, or else the only one who has it in other capitals."""
    alike = list(User.objects.filter(username__iexact=name))
    found = [user for user in alike if user.username == name] or alike
    return found[0] if len(found) == 1 else None


def ensure_user(
    *, username: str, staff: bool = False, reviewer: bool = False, has_quotas: bool = False
) -> User:
    """Create the user if need be, and let them in. An existing one can gain rights, not lose them.

    `has_quotas` applies only to a new user.
    """
    username = User.normalize_username(username)
    user = User.objects.filter(username=username).first()
    before = copy(user)
    if user is None:
        require_unlike_teams(username)
        user = User(username=username, has_quotas=has_quotas)
        user.set_unusable_password()
    if user.application and (staff or reviewer):  # whoever signed up knows its password
        raise ValidationError(
            f"Someone has signed up as {username}, and is not approved. "
            "Approve them first, or choose another name."
        )
    access_before, address = (user.is_active, user.role), user.email or "no address"
    if user.application == Application.UNVERIFIED:
        user.email = ""  # until they follow their link
    user.is_active, user.application = True, ""
    user.is_reviewer |= reviewer
    if staff:
        user.is_staff = user.is_superuser = True
    user.full_clean()
    if user.pk and (user.is_active, user.role) != access_before:  # a stranger may hold the name
        logger.warning("%s (%s) existed already, and is now an active %s", user, address, user.role)
    user.save()
    if before:
        record_access_change(before, by=None)
    return user


def record_access_change(before: User, *, by: User | None) -> None:
    """Call this after any change to a user's rights, with the user as they were."""
    user = User.objects.get(pk=before.pk)
    if user.is_active != before.is_active:
        revoke_access(user)
    if user.access != before.access:
        note = f"From {before.access} to {user.access}."
        AuditEvent.objects.create(
            actor=by, action=Action.CHANGED_ACCESS, subject=f"user {user}"[:100], note=note
        )


def revoke_access(user: User) -> int:
    """End all of the user's sessions and tokens, and return the number of tokens."""
    User.objects.filter(pk=user.pk).update(sign_outs=F("sign_outs") + 1)
    user.refresh_from_db(fields=["sign_outs"])
    return user.api_tokens.all().delete()[0]


@transaction.atomic
def lift_quotas(user: User) -> None:
    User.objects.filter(pk=user.pk).update(has_quotas=False)
    record_access_change(user, by=None)


def set_notices(*, user: User, wanted: bool) -> None:
    user.wants_notices = wanted
    user.save(update_fields=["wants_notices"])


def issue_token(*, user: User, name: str) -> str:
    return create_token(user=user, name=name)[1]


@transaction.atomic
def create_token(*, user: User, name: str, parent: ApiToken | None = None) -> tuple[ApiToken, str]:
    """Return the row and the token. Only its hash is stored, so it cannot be seen again."""
    if user.api_tokens.count() >= MAX_TOKENS:
        raise ValidationError(f"A user can have {MAX_TOKENS} tokens at most. Revoke one first.")
    token = f"mb_{secrets.token_urlsafe(32)}"
    row = ApiToken.objects.create(user=user, name=name, sha256=_hash(token), parent=parent)
    issue_receipt(row)
    return row, token


def revoke_token(token: ApiToken) -> int:
    """Delete the token and all that were made with it, and return how many those were."""
    family, newest = [], [token.pk]
    while newest:  # Django's own cascade recurses, and a chain can be a thousand long
        family += newest
        newest = list(ApiToken.objects.filter(parent__in=newest).values_list("pk", flat=True))
    return ApiToken.objects.filter(pk__in=family).delete()[0] - 1


def find_token(token: str) -> ApiToken | None:
    usable = ApiToken.objects.filter(sha256=_hash(token), user__is_active=True)
    found = usable.select_related("user").first()
    if found is None:
        return None
    if found.last_used_on != (today := timezone.localdate()):  # one write a day
        ApiToken.objects.filter(pk=found.pk).update(last_used_on=today)
    return found


def reset_password(user: User) -> str:
    password = _new_password()
    user.set_password(password)
    user.save(update_fields=["password"])
    return password


def first_operator_password() -> str | None:
    """Create the operator on the first start. Return the generated password until it is changed."""
    file = Path(settings.HOME) / "operator-password"
    operator = User.objects.filter(username=OPERATOR_NAME).first()
    if operator is None or not operator.has_usable_password():
        operator = ensure_user(username=OPERATOR_NAME, staff=True)
        operator.set_password(get_or_create_secret(file, _new_password))
        operator.save(update_fields=["password"])
    elif file.exists() and not operator.check_password(get_or_create_secret(file)):
        file.unlink()
    return get_or_create_secret(file) if file.exists() else None


def _new_password() -> str:
    return "-".join(secrets.token_hex(3) for _ in range(4))


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
