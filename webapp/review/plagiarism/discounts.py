"""Code that runs may share without suspicion."""

from collections.abc import Iterable

from django.db.models import Min, QuerySet

from benchmark.integrity.reading import bundled_agents
from benchmark.integrity.similarity import held_by_several, union
from benchmark.integrity.winnowing import Fingerprints, Hashes
from webapp.entries.models import Run
from webapp.review.plagiarism.models import Reference, RunCode

MAX_SAMPLED_ENTRIES = 500
MAX_SAMPLED_FINGERPRINTS = 10_000_000


def of_other_parties(run: Run) -> QuerySet[RunCode]:
    codes = RunCode.objects.filter(run__original=None, run__entry__is_sealed=False)
    if party := run.entry.party:
        return codes.exclude(party.related("run__entry__"))
    return codes.exclude(run__entry__owner=None)


def of_own_party(run: Run) -> QuerySet[RunCode]:
    """On the run's competition."""
    codes = RunCode.objects.filter(run__version__competition=run.version.competition_id)
    party = run.entry.party
    return codes.filter(party.related("run__entry__")) if party else codes.none()


def boilerplate(run: Run) -> Hashes:
    """What reviewers or this project declared. Only this is discounted against a notebook."""
    files = Reference.objects.boilerplate(run.version.competition_id).only("title", "marks")
    return union([bundled_agents(), *(file.fingerprints.hashes for file in files)])


def generic_code(run: Run) -> Hashes:
    """What two unrelated parties, neither of them this run's, ship on other competitions.

    So copying a solution often does not make it generic, and nor does shipping it everywhere.
    """
    elsewhere = (
        of_other_parties(run)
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
    return held_by_several(_by_party(shipped))


def _by_party(shipped: Iterable[tuple[set[str], Hashes]]) -> list[Hashes]:
    """Entries that are linked by an owner or a team are one party's."""
    parties: list[tuple[set[str], list[Hashes]]] = []
    for makers, hashes in shipped:
        linked = [party for party in parties if party[0] & makers]
        parties = [party for party in parties if not party[0] & makers]
        all_makers = makers.union(*(party[0] for party in linked))
        parties.append((all_makers, [hashes, *(part for party in linked for part in party[1])]))
    return [union(parts) for _, parts in parties]
