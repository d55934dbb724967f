"""What users do. Pages, the API and commands all come through here.

A refusal is a `ValidationError`, keyed by the field at fault.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import transaction
from django.db.models import Max

from benchmark import unpacking
from benchmark.sandbox.access import Network
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.reports import parse_report
from benchmark.upstream.text_files import MAX_FILE_BYTES, decode_text
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.models import Team, User
from webapp.accounts.parties import Party, belonging_to
from webapp.boards.standings import refresh_standings
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.competitions.selectors import require_open
from webapp.core.steps import schedule
from webapp.core.uploads import check_size, sha256_of, stored
from webapp.entries.lifecycle import move, move_all
from webapp.entries.models import (
    DISCLOSURES,
    Agent,
    AgentState,
    Archive,
    Entry,
    Provenance,
    Reason,
    Run,
    RunState,
    Track,
)
from webapp.entries.reports import digest_of, import_results, remarks_on, results_in
from webapp.entries.tracks import local_track
from webapp.providers.services import require_models
from webapp.quotas.hours import cost_of, require_hours
from webapp.quotas.uploads import require_storage, require_uploads

CANCELLATION = {
    "reason_code": Reason.CANCELLED,
    "reason": "It was cancelled, which counts as no medal.",
}
MAX_SEEDS = 100
MAX_BUDGET_USD = 10**6
MAX_BUDGET_TOKENS = 10**12
MAX_REPORTS_BYTES = 64 * 1024**2


def submit_file(
    *,
    owner: User,
    name: str,
    version: CompetitionVersion,
    file: File[Any],
    team: Team | None = None,
    private: bool = False,
) -> Run:
    """Add a file to the party's entry of this name, as a further seed, and have it graded."""
    require_open([version], field="competition")
    check_size(file, MAX_SUBMISSION_BYTES, field="file")
    party, sha256, size = Party(owner, team), sha256_of(file), file.size
    party.require_membership()
    with stored(file, "submissions") as stored_name, transaction.atomic():
        require_uploads(party, {version.competition_id: 1}, field="competition")
        require_storage(owner, size, field="file")
        entry = _entry_for_uploads(party, name, private=private)
        last_seed = entry.runs.filter(version=version).aggregate(last=Max("seed"))["last"]
        run = entry.runs.create(
            version=version,
            seed=(last_seed or 0) + 1,
            state=RunState.GRADING,
            reason_code=Reason.UPLOADED,
            reason="The file was uploaded.",
            submission=stored_name,
            submission_sha256=sha256,
            uploader=owner,
            uploaded_bytes=size,
        )
        refresh_standings(entry.pk)
        schedule(run)
    return run


def _entry_for_uploads(party: Party, name: str, *, private: bool) -> Entry:
    entry, is_new = (
        Entry.objects.select_for_update()
        .filter(party.owned())
        .get_or_create(
            name=name,
            takes_uploads=True,
            provenance=Provenance.UPLOADED,
            defaults={"owner": party.user, "team": party.team, "is_private": private},
        )
    )
    if private and not entry.is_private:
        why = "The entry of this name is public, and stays so. Choose another name."
        raise ValidationError({"private": why})
    namesakes = Entry.objects.filter(belonging_to(party.user), name=name, takes_uploads=True)
    if is_new and not private and (meant := namesakes.filter(is_private=True).first()):
        why = f"{meant.author} has a private entry of this name, and this would be a public one."
        raise ValidationError({"team": f"{why} Choose that entry's team, or another name."})
    return entry


def submit_archive(
    *,
    owner: User,
    name: str,
    file: File[Any],
    team: Team | None = None,
    private: bool = False,
) -> Archive:
    """Keep an archive of run groups or submission lists, and have it made into an entry."""
    check_size(file, unpacking.MAX_ARCHIVE_BYTES, field="file")
    Party(owner, team).require_membership()
    size = file.size
    with stored(file, "archives") as stored_name, transaction.atomic():
        require_storage(owner, size, field="file")
        archive = Archive.objects.create(
            owner=owner,
            team=team,
            name=name,
            is_private=private,
            file=stored_name,
            uploaded_bytes=size,
        )
        schedule(archive)
    return archive


def submit_reports(*, name: str, reports: Sequence[File[Any]]) -> tuple[Entry, list[str]]:
    """Make an imported entry of grading reports. Gives it, and what was amiss in them.

    The same reports under the same name give the entry that they made before.
    """
    try:
        parsed = {}
        for number, file in enumerate(reports, start=1):
            # Upstream gives every group's report much the same name.
            label = f"{file.name} (file {number:03})"
            text = decode_text(file.read(MAX_FILE_BYTES + 1), name=label)
            parsed[label] = parse_report(text, name=label)
        results = results_in(parsed)
        key = hashlib.sha256(f"{name} {digest_of(results)}".encode()).hexdigest()
        entry, _ = import_results(key=f"upload:{key}", name=name, results=results)
    except UpstreamError as error:
        raise ValidationError({"reports": str(error)}) from None
    return entry, remarks_on(parsed)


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
    team: Team | None = None,
    private: bool = False,
    disclosures: Mapping[str, str] | None = None,
) -> Entry:
    """Queue a run of the agent for every competition × seed. The sweep places them."""
    party = launching_party(owner, agent, team)
    party.lock()
    _require_usable(agent)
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
    track = track or local_track()
    if track.network != Network.OFFLINE:
        require_models(owner=owner, agent=agent, budget_usd=budget_usd, budget_tokens=budget_tokens)
    time_limit_s = time_limit_s or track.time_limit_s
    cost = cost_of(track, runs=len(seeds) * len(versions), time_limit_s=time_limit_s)
    _require_usable(Agent.objects.select_for_update(no_key=True).get(pk=agent.pk))  # or it may go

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
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
        hardware=track.hardware,
        scaffold=agent.scaffold,
        model=agent.model,
        source_url=agent.source_url,
        **{name: (disclosures or {}).get(name, "") for name in DISCLOSURES},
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
    return entry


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


def _require_obfuscated(versions: Sequence[CompetitionVersion]) -> None:
    if lacking := [str(version) for version in versions if not version.obfuscated_description]:
        named = ", ".join(lacking[:3]) + (f" and {len(lacking) - 3} more" * (len(lacking) > 3))
        raise ValidationError({"obfuscated": f"There is no obfuscated description of {named}."})


def cancel_run(run: Run) -> None:
    """The run still counts, as no medal. Its container is stopped at its attempt's next step."""
    if not move(run, RunState.CANCELLED, retry=False, **CANCELLATION):
        raise ValidationError("Only a run that is queued or running can be cancelled.")


def cancel_entry(entry: Entry) -> None:
    """Cancel all of its runs that still can be."""
    move_all(entry.pk, entry.runs.all(), RunState.CANCELLED, retry=False, **CANCELLATION)


@transaction.atomic
def retry_run(run: Run) -> None:
    """Give a failed run another chance. A file that was collected is graded, not made anew."""
    to = RunState.GRADING if run.submission else RunState.QUEUED
    if not move(run, to, retry=True, reason_code="", reason="An operator retried it."):
        raise ValidationError("Only a run that failed through our fault can be retried.")
    if to == RunState.GRADING:
        schedule(run)
