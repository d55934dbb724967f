"""Matching one run's code against notebooks and other runs, less what runs may share."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property

import numpy as np
from django.db.models import Min, QuerySet
from numpy.typing import NDArray

from benchmark.integrity.fingerprints import bundled_agent_hashes, fingerprint_archive
from benchmark.integrity.similarity import Comparison, Share, shared_hashes, union
from benchmark.integrity.winnowing import Fingerprints, Hashes
from webapp.core.storage.files import local_copy
from webapp.entries.models import Run
from webapp.review.detectors.base import get_arrival_time
from webapp.review.plagiarism.models import Reference, RunCode

MAX_SAMPLED_ENTRIES = 500
MAX_SAMPLED_FINGERPRINTS = 10_000_000
MAX_NAME_CHARACTERS = 200


class Matcher:
    def __init__(self, run: Run, ours: Fingerprints) -> None:
        self._run, self.ours = run, ours
        self._boilerplate = _boilerplate_hashes(run)
        self.with_notebooks = Comparison(ours, self._boilerplate)

    @cached_property
    def with_runs(self) -> Comparison:
        return Comparison(self.ours, self._allowed_hashes)

    def share_with_run(self, theirs: Fingerprints, written_at: datetime) -> Share | None:
        """Generic code is costly to find, so it is looked for only if the two runs overlap."""
        share = self.with_runs.share(theirs) if self.with_notebooks.overlaps(theirs) else None
        if share and share.is_suspect and self._had_it_first(theirs, written_at):
            return None
        return share

    def _had_it_first(self, theirs: Fingerprints, written_at: datetime) -> bool:
        """Whether our party had the matching code before they did, so that they copied it."""
        is_newer = self._first_seen >= written_at.timestamp()
        if is_newer.all():
            return False
        newer = Fingerprints(self.ours.names, self.ours.marks[is_newer])
        share = Comparison(newer, self._allowed_hashes).share(theirs)
        return not (share and share.is_suspect)

    @cached_property
    def _allowed_hashes(self) -> Hashes:
        return union([self._boilerplate, _generic_hashes(self._run)])

    @cached_property
    def _first_seen(self) -> NDArray[np.float64]:
        """For each of our hashes, when a run of our party on this competition first had it."""
        hashes = self.ours.hashes
        first_seen = np.full(len(hashes), np.inf)
        codes = _own_party_code(self._run).order_by("-written_at")
        for written_at, marks in codes.values_list("written_at", "marks").iterator(chunk_size=20):
            held = np.isin(hashes, Fingerprints.from_bytes([], marks).hashes)
            first_seen[held] = written_at.timestamp()
        return first_seen


def get_or_create_run_code(run: Run) -> RunCode:
    """Raises `WorkFailed` without storing anything, so that the next check tries again."""
    if stored := RunCode.objects.filter(run=run).first():
        return stored
    with local_copy(run.kept_files) as path:
        reading = fingerprint_archive(path)
    fields = {
        "written_at": get_arrival_time(run),
        "names": reading.fingerprints.names,
        "marks": reading.fingerprints.marks.tobytes(),
        "unread_count": len(reading.unread),
        "unread_reason": reading.unread[0][1] if reading.unread else "",
    }
    return RunCode.objects.get_or_create(run=run, defaults=fields)[0]


def get_secret_masker(run: Run) -> Callable[[str], str]:
    return run.entry.agent.masked if run.entry.agent else str


def describe_share(share: Share, run: Run, other: Run | None) -> str:
    """`other` is None for a notebook."""
    ours, theirs = "this run", f"run {other.pk}" if other else "the notebook"
    source_run, container = (run, theirs) if share.is_ours else (other, ours)
    part = f"the code of {ours if share.is_ours else theirs}"
    if source_run and share.file:
        name = get_secret_masker(source_run)(share.file)[:MAX_NAME_CHARACTERS]
        part = f"{name} of {ours if share.is_ours else theirs}"
    return f"{share.value:.0%} of {part} is in {container} ({share.matched:,} tokens)."


def other_parties_code(run: Run) -> QuerySet[RunCode]:
    codes = RunCode.objects.filter(run__original=None, run__entry__is_sealed=False)
    if party := run.entry.party:
        return codes.exclude(party.related("run__entry__"))
    return codes.exclude(run__entry__owner=None)


def _own_party_code(run: Run) -> QuerySet[RunCode]:
    """The code of the party's runs on this run's competition."""
    codes = RunCode.objects.filter(run__version__competition=run.version.competition_id)
    party = run.entry.party
    return codes.filter(party.related("run__entry__")) if party else codes.none()


def _boilerplate_hashes(run: Run) -> Hashes:
    """Declared boilerplate and the bundled agents. Only these are discounted against a notebook."""
    files = Reference.objects.boilerplate(run.version.competition_id).only("title", "marks")
    return union([bundled_agent_hashes(), *(file.fingerprints.hashes for file in files)])


def _generic_hashes(run: Run) -> Hashes:
    """Code that two unrelated parties, neither of them this run's, use on other competitions.

    A solution does not become generic by being copied often, or by one party using it everywhere.
    """
    elsewhere = (
        other_parties_code(run)
        .exclude(run__version__competition=run.version.competition_id)
        .filter(run__is_disqualified=False, run__entry__is_hidden=False)
        .exclude(names=[])
    )
    # A scaffold is in all of an entry's runs, so one of them is enough.
    firsts = elsewhere.values("run__entry").annotate(first=Min("pk")).order_by("-first")
    sample = RunCode.objects.filter(pk__in=[row["first"] for row in firsts[:MAX_SAMPLED_ENTRIES]])
    rows = sample.order_by("-pk").values_list("run__entry__owner", "run__entry__team", "marks")
    shipped, count = [], 0
    for owner, team, marks in rows.iterator(chunk_size=20):
        hashes = Fingerprints.from_bytes([], marks).hashes
        shipped.append(({f"user {owner}", *([f"team {team}"] if team else [])}, hashes))
        if (count := count + len(hashes)) > MAX_SAMPLED_FINGERPRINTS:
            break
    return shared_hashes(_merge_by_party(shipped))


def _merge_by_party(shipped: Iterable[tuple[set[str], Hashes]]) -> list[Hashes]:
    """Entries that are linked by an owner or a team count as one party."""
    parties: list[tuple[set[str], list[Hashes]]] = []
    for authors, hashes in shipped:
        linked = [party for party in parties if party[0] & authors]
        parties = [party for party in parties if not party[0] & authors]
        all_authors = authors.union(*(party[0] for party in linked))
        parties.append((all_authors, [hashes, *(part for party in linked for part in party[1])]))
    return [union(parts) for _, parts in parties]
