"""All that a user or team has and has used, for the pages and the API."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from webapp.accounts.models import Team, User
from webapp.accounts.parties import Party
from webapp.quotas import upload_limits
from webapp.quotas.hours import Balance, get_balances
from webapp.quotas.models import Grant, Unit


@dataclass(frozen=True)
class Quota:
    limit: int
    used: int

    @property
    def left(self) -> int:
        return max(self.limit - self.used, 0)


@dataclass(frozen=True)
class PartyQuotas:
    """A user's own hours and uploads, or those of one of their teams."""

    team: Team | None
    gpu_hours: Balance
    cpu_hours: Balance
    uploads_today: dict[str, Quota]  # by competition id

    @property
    def hours(self) -> list[Balance]:
        return [self.gpu_hours, self.cpu_hours]

    @property
    def upload_rows(self) -> list[tuple[str, Quota]]:
        """A list for templates, where `.items` would find a competition of that id."""
        return list(self.uploads_today.items())


@dataclass(frozen=True)
class Overview:
    is_limited: bool
    daily_uploads: int
    day_ends_at: datetime
    storage_bytes: Quota
    agents_today: Quota
    own: PartyQuotas
    teams: list[PartyQuotas]

    @property
    def shares(self) -> list[PartyQuotas]:
        return [self.own, *self.teams]


def get_overview(user: User) -> Overview:
    limits = upload_limits.get_upload_limits(user)
    return Overview(
        is_limited=user.is_limited,
        daily_uploads=limits.daily_uploads,
        day_ends_at=upload_limits.next_day(),
        storage_bytes=Quota(limits.storage_bytes, upload_limits.stored_bytes(user)),
        agents_today=Quota(upload_limits.DAILY_AGENTS, upload_limits.agents_today(user)),
        own=_party_quotas(Party(user), limits.daily_uploads),
        teams=[_party_quotas(Party(user, team), limits.daily_uploads) for team in user.teams.all()],
    )


def get_grants(user: User) -> QuerySet[Grant]:
    """Return the user's grants and their teams', newest first."""
    grants = Grant.objects.filter(Q(user=user) | Q(team__in=user.team_ids))
    return grants.select_related("user", "team", "operator")


def _party_quotas(party: Party, daily_uploads: int) -> PartyQuotas:
    balances, made = get_balances(party.team or party.user), upload_limits.uploads_today(party)
    return PartyQuotas(
        team=party.team,
        gpu_hours=balances[Unit.GPU],
        cpu_hours=balances[Unit.CPU],
        uploads_today={name: Quota(daily_uploads, count) for name, count in made.items()},
    )
