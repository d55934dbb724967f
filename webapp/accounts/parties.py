"""Who owns an agent or entry: its team or, when it has none, its owner alone.

A `prefix` such as "entry__" leads from the queried model to one that has `owner` and `team`.
"""

from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db.models import Q

from webapp.accounts.models import Team, User

NOT_A_MEMBER = "You are not a member of that team."


@dataclass(frozen=True)
class Party:
    """A user who acts for a team, or alone."""

    user: User
    team: Team | None = None

    def __str__(self) -> str:
        return str(self.team or self.user)

    def owned(self, prefix: str = "") -> Q:
        if self.team:
            return Q(**{f"{prefix}team": self.team})
        return Q(**{f"{prefix}owner": self.user, f"{prefix}team": None})

    def related(self, prefix: str = "") -> Q:
        """Match what the party owns and all that the user made: a new team is no fresh start."""
        return Q(**{f"{prefix}owner": self.user}) | self.owned(prefix)

    def require_membership(self) -> None:
        if self.team and not self.team.memberships.filter(user=self.user).exists():
            raise ValidationError({"team": NOT_A_MEMBER})

    def lock(self) -> None:
        """Lock the user and the team, so that one request at a time counts what they have used."""
        User.objects.select_for_update(no_key=True).get(pk=self.user.pk)
        if self.team:
            Team.objects.select_for_update(no_key=True).get(pk=self.team.pk)


def belonging_to(user: User, prefix: str = "") -> Q:
    """Match the user's own rows, and those of the teams that they are in now."""
    teams = user.memberships.values("team_id")
    return Party(user).owned(prefix) | Q(**{f"{prefix}team__in": teams})
