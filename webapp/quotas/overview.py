"""All that a user or team has and has used, for the pages and the API."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from webapp.accounts.models import Team, User
from webapp.accounts.parties import Party
from webapp.quotas import uploads
from webapp.quotas.costs import Unit
from webapp.quotas.hours import Balance, balances_of
from webapp.quotas.models import Grant


@dataclass(frozen=True)
class Tally:
    limit: int
    used: int

    @property
    def left(self) -> int:
        return max(self.limit - self.used, 0)


@dataclass(frozen=True)
class Share:
    """A user's own hours and uploads, or those of one of their teams."""

    team: Team | None
    gpu_hours: Balance
    cpu_hours: Balance
    uploads_today: dict[str, Tally]  # by competition id

    @property
    def hours(self) -> list[Balance]:
        return [self.gpu_hours, self.cpu_hours]

    @property
    def upload_rows(self) -> list[tuple[str, Tally]]:
        """In a template, `.items` would find a competition of that id."""
        return list(self.uploads_today.items())


@dataclass(frozen=True)
class Overview:
    is_limited: bool
    daily_uploads: int
    day_ends_at: datetime
    storage_bytes: Tally
    agents_today: Tally
    own: Share
    teams: list[Share]

    @property
    def shares(self) -> list[Share]:
        return [self.own, *self.teams]


def overview_of(user: User) -> Overview:
    limits = uploads.limits_of(user)
    return Overview(
        is_limited=user.is_limited,
        daily_uploads=limits.daily_uploads,
        day_ends_at=uploads.next_day(),
        storage_bytes=Tally(limits.storage_bytes, uploads.stored_bytes(user)),
        agents_today=Tally(uploads.DAILY_AGENTS, uploads.agents_today(user)),
        own=_share(Party(user), limits.daily_uploads),
        teams=[_share(Party(user, team), limits.daily_uploads) for team in user.teams.all()],
    )


def grants_of(user: User) -> QuerySet[Grant]:
    """Their own and their teams', newest first."""
    grants = Grant.objects.filter(Q(user=user) | Q(team__in=user.team_ids))
    return grants.select_related("user", "team", "operator")


def _share(party: Party, daily_uploads: int) -> Share:
    balances, made = balances_of(party.team or party.user), uploads.uploads_today(party)
    return Share(
        team=party.team,
        gpu_hours=balances[Unit.GPU],
        cpu_hours=balances[Unit.CPU],
        uploads_today={name: Tally(daily_uploads, count) for name, count in made.items()},
    )
