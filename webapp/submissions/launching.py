"""Launching an agent. A refusal is a `ValidationError`, keyed by the field at fault."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction

from benchmark.sandbox.access import Network
from webapp.accounts.models import Team, User
from webapp.accounts.parties import Party
from webapp.boards.standings import refresh_standings
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.competitions.selectors import get_upstream_instructions, join_first_few, require_open
from webapp.core.receipts import issue_receipt
from webapp.entries.models import (
    DISCLOSURE_FIELDS,
    Agent,
    AgentState,
    Entry,
    Provenance,
    Reason,
    Run,
    RunState,
    Track,
)
from webapp.entries.models.track import Availability
from webapp.entries.tracks import get_default_track
from webapp.providers.services import require_models
from webapp.quotas.hours import compute_cost, get_balance, require_hours
from webapp.quotas.models import Cost
from webapp.workers.queue import QueueState

MAX_SEEDS = 100
MAX_BUDGET_USD = 10**6
MAX_BUDGET_TOKENS = 10**12
MAX_PAID_RETRIES = 10


@dataclass(frozen=True)
class Estimate:
    runs: int
    time_limit_s: int
    cost: Cost
    team: Team | None
    payer: User | None  # whose keys pay for model calls, if the track has any
    left: Cost | None  # none for a user who needs no granted hours
    track: Track
    unserved: str  # why no worker would take its runs

    @property
    def is_short(self) -> bool:
        return self.left is not None and self.cost.seconds > self.left.seconds


@transaction.atomic
def launch_entry(
    *,
    owner: User,
    agent: Agent,
    seeds: Sequence[int],
    suite: Suite | None = None,
    versions: Sequence[CompetitionVersion] = (),
    name: str = "",
    track: Track | None = None,
    time_limit_s: int | None = None,
    obfuscated: bool = False,
    budget_usd: float | None = None,
    budget_tokens: int | None = None,
    paid_retries: int = 0,
    team: Team | None = None,
    private: bool = False,
    disclosures: Mapping[str, str] | None = None,
) -> Entry:
    """Queue a run of the agent for every competition × seed. The sweep places them."""
    party = launching_party(owner, agent, team)
    party.lock()
    versions = _versions_to_run(owner, seeds, suite, versions, time_limit_s, obfuscated)
    # Under a lock, since a track's limits can be edited until its first entry.
    track = Track.objects.select_for_update(no_key=True).get(pk=(track or get_default_track()).pk)
    _require_launchable(owner, agent, track, budget_usd, budget_tokens)
    time_limit_s = time_limit_s or track.time_limit_s
    cost = compute_cost(track, runs=len(seeds) * len(versions), time_limit_s=time_limit_s)
    # Again, under a lock: its image may be being removed.
    _require_usable(Agent.objects.select_for_update(no_key=True).get(pk=agent.pk))

    entry = Entry.objects.create(
        is_metered=require_hours(party, cost),
        is_private=private,
        is_sealed=True,
        owner=owner,
        team=party.team,
        name=name or agent.name,
        provenance=Provenance.VERIFIED,
        agent=agent,
        suite=suite,
        track=track,
        time_limit_s=time_limit_s,
        is_obfuscated=obfuscated,
        upstream_instructions=get_upstream_instructions(obfuscated=obfuscated),
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        paid_retries=paid_retries,
        hardware=track.hardware,
        scaffold=agent.scaffold,
        model=agent.model,
        source_url=agent.source_url,
        **{name: (disclosures or {}).get(name, "") for name in DISCLOSURE_FIELDS},
    )
    waiting = {
        "reason_code": Reason.WAITING_FOR_ROOM,
        "reason": "Waiting for a worker.",
        "needs_attempt": True,
    }
    Run.objects.bulk_create(
        Run(entry=entry, version=version, seed=seed, state=RunState.QUEUED, **waiting)
        for seed in sorted(seeds)
        for version in versions
    )
    refresh_standings(entry.pk)
    issue_receipt(entry)
    return entry


def _versions_to_run(
    owner: User,
    seeds: Sequence[int],
    suite: Suite | None,
    versions: Sequence[CompetitionVersion],
    time_limit_s: int | None,
    obfuscated: bool,
) -> list[CompetitionVersion]:
    """Check all that decides a launch's size, and return the versions that it would run."""
    if time_limit_s is not None and not owner.is_staff:
        raise ValidationError({"time_limit_s": "Only an operator can change the time limit."})
    if not 0 < len(seeds) <= MAX_SEEDS or len(set(seeds)) != len(seeds):
        raise ValidationError({"seeds": f"Give 1 to {MAX_SEEDS} different seeds."})
    if bool(suite) == bool(versions):
        raise ValidationError("Choose either a suite or some competitions.")
    versions = list(suite.versions.select_related("data") if suite else dict.fromkeys(versions))
    require_open(versions, field="suite" if suite else "competitions")
    if obfuscated:
        _require_obfuscated(versions)
    return versions


def estimate_launch(
    *,
    owner: User,
    agent: Agent,
    seeds: Sequence[int],
    suite: Suite | None = None,
    versions: Sequence[CompetitionVersion] = (),
    track: Track | None = None,
    time_limit_s: int | None = None,
    obfuscated: bool = False,
    budget_usd: float | None = None,
    budget_tokens: int | None = None,
    team: Team | None = None,
    **_others: object,
) -> Estimate:
    """It takes what `launch_entry` takes, and refuses what that would, except for the cost."""
    versions = _versions_to_run(owner, seeds, suite, versions, time_limit_s, obfuscated)
    track = track or get_default_track()
    _require_launchable(owner, agent, track, budget_usd, budget_tokens)
    runs, time_limit_s = len(seeds) * len(versions), time_limit_s or track.time_limit_s
    cost = compute_cost(track, runs=runs, time_limit_s=time_limit_s)
    party = launching_party(owner, agent, team)
    left = get_balance(party, cost.unit).left if owner.is_limited else None
    payer = None if track.network == Network.OFFLINE else owner
    unserved = QueueState().why_unserved(track, agent.architecture)
    return Estimate(runs, time_limit_s, cost, party.team, payer, left, track, unserved)


def launching_party(owner: User, agent: Agent, team: Team | None) -> Party:
    """A team's agent runs for that team, so that no member can take it elsewhere."""
    if agent.team and owner.memberships.filter(team=agent.team).exists():
        if team not in (None, agent.team):
            raise ValidationError({"team": f"This agent runs only for its team, {agent.team}."})
        return Party(owner, agent.team)
    party = Party(owner, team)
    party.require_membership()
    return party


def _require_usable(agent: Agent) -> None:
    if agent.state == AgentState.REJECTED:
        raise ValidationError({"agent": f"This image was rejected. {agent.reason}"})


def _require_launchable(
    owner: User, agent: Agent, track: Track, budget_usd: float | None, budget_tokens: int | None
) -> None:
    _require_usable(agent)
    if track.availability == Availability.CLOSED:
        raise ValidationError({"track": f"The track {track.pk} is closed to new entries."})
    if track.network != Network.OFFLINE:
        require_models(
            owner=owner,
            agent=agent,
            network=Network(track.network),
            budget_usd=budget_usd,
            budget_tokens=budget_tokens,
        )


def _require_obfuscated(versions: Sequence[CompetitionVersion]) -> None:
    if missing := [str(version) for version in versions if not version.obfuscated_description]:
        named = join_first_few(missing)
        raise ValidationError({"obfuscated": f"There is no obfuscated description of {named}."})
