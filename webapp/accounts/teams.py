"""Founding, joining and leaving teams. Locks are taken as `Party.lock` does: user, then team."""

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import ForeignObjectRel
from django.urls import reverse

from webapp.accounts.mail import notify
from webapp.accounts.models import Invitation, Membership, Team, User
from webapp.accounts.parties import NOT_A_MEMBER, Party
from webapp.accounts.services import find_by_username
from webapp.accounts.validators import check_team_name

MAX_TEAMS = 20  # for each user
MAX_MEMBERS = 50  # with those who are invited
NO_SUCH_USER = "No one has that username. Mind the capitals."


@transaction.atomic
def create_team(*, founder: User, name: str) -> Team:
    name = " ".join(name.split())
    Party(founder).lock()
    _require_under_team_limit(founder)
    try:
        check_team_name(name)
        team = Team.objects.create(name=name)
    except ValidationError as error:
        raise ValidationError({"name": error.messages}) from None
    except IntegrityError:
        raise ValidationError({"name": "A team has just taken that name."}) from None
    team.memberships.create(user=founder, is_admin=True)
    return team


@transaction.atomic
def invite(*, team: Team, by: User, username: str) -> None:
    _lock_as_admin(team, by)
    user = find_by_username(username)
    if user is None or not user.is_active:
        raise ValidationError({"username": NO_SUCH_USER})
    if team.memberships.filter(user=user).exists():
        raise ValidationError({"username": f"{user} is a member already."})
    if team.invitations.filter(user=user).exists():
        raise ValidationError({"username": f"{user} is invited already."})
    if team.memberships.count() + team.invitations.count() >= MAX_MEMBERS:
        raise ValidationError(f"A team has {MAX_MEMBERS} members and invitations at most.")
    team.invitations.create(user=user)
    body = f'{by} invites you to join the team "{team}". You can accept or decline here:'
    notify([user], f"An invitation to {team}", body, path=reverse("teams"))


@transaction.atomic
def accept(*, team: Team, user: User) -> None:
    _lock(team, user)
    _require_under_team_limit(user)
    _delete_invitation(team, user)
    team.memberships.get_or_create(user=user)


def decline(*, team: Team, user: User) -> None:
    _delete_invitation(team, user)


@transaction.atomic
def withdraw(*, team: Team, by: User, user: User) -> None:
    _lock_as_admin(team, by)
    _delete_invitation(team, user)


@transaction.atomic
def make_admin(*, team: Team, by: User, user: User) -> None:
    _lock_as_admin(team, by)
    if not team.memberships.filter(user=user).update(is_admin=True):
        raise ValidationError("They are not a member.")


@transaction.atomic
def remove(*, team: Team, by: User, user: User) -> None:
    _lock_as_admin(team, by)
    if user == by:
        raise ValidationError("To remove yourself, leave the team.")
    if not team.memberships.filter(user=user).delete()[0]:
        raise ValidationError("They are not a member.")
    body = (
        f'{by} removed you from the team "{team}". What you made for it stays with it, but its '
        "runs no longer use your model keys."
    )
    notify([user], f"You were removed from {team}", body, path=team.get_absolute_url())


@transaction.atomic
def leave(*, team: Team, user: User) -> None:
    """Remove the user. A team ends with its last member, unless it owns something."""
    _lock(team, user)
    if not team.memberships.filter(user=user).exists():
        raise PermissionDenied(NOT_A_MEMBER)
    others = team.memberships.filter(user__is_active=True).exclude(user=user)
    if not others.exists():
        if owns_anything(team):
            raise ValidationError(
                "This team has agents, entries or hours, so it needs a member. "
                "Invite someone and make them an admin first."
            )
        team.delete()
    elif is_admin(team, user) and not others.filter(is_admin=True).exists():
        raise ValidationError("You are its last admin. Make another member an admin first.")
    else:
        team.memberships.filter(user=user).delete()


def is_admin(team: Team, user: User) -> bool:
    return team.memberships.filter(user=user, is_admin=True).exists()


def require_admin(team: Team, user: User) -> None:
    if not is_admin(team, user):
        raise PermissionDenied("Only the team's admins may do this.")


def owns_anything(team: Team) -> bool:
    """Whether any row points to the team. Every model is asked, so none can be forgotten."""
    return any(
        relation.field.model._base_manager.filter(**{relation.field.name: team}).exists()
        for relation in Team._meta.get_fields(include_hidden=True)
        if isinstance(relation, ForeignObjectRel)
        and relation.related_model not in (Membership, Invitation)
    )


def _lock(team: Team, user: User) -> None:
    try:
        Party(user, team).lock()
    except Team.DoesNotExist:
        raise ValidationError("That team has ended.") from None


def _lock_as_admin(team: Team, user: User) -> None:
    _lock(team, user)
    require_admin(team, user)


def _require_under_team_limit(user: User) -> None:
    if user.memberships.count() >= MAX_TEAMS:
        raise ValidationError(f"You can be in {MAX_TEAMS} teams at most. Leave one first.")


def _delete_invitation(team: Team, user: User) -> None:
    if not team.invitations.filter(user=user).delete()[0]:
        raise ValidationError("That invitation was withdrawn or answered.")
