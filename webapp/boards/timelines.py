"""The medal rate against time, from the snapshots of an entry's runs."""

from collections import defaultdict
from dataclasses import dataclass

from benchmark.timeline import Change, medal_rate_over_time
from webapp.competitions.models import Suite
from webapp.entries.models import Entry, Grade, Provenance, RunState, Snapshot

JUDGED = (RunState.FINISHED, RunState.CANCELLED)


@dataclass(frozen=True)
class Timeline:
    label: str
    corners: list[tuple[int, float]]  # seconds, and the rate from then on
    until_s: int  # when its last file was taken


def timeline_of(entry: Entry, suite: Suite | None = None) -> Timeline | None:
    """None unless it ran here and all is graded, since a part of a curve would mislead."""
    if entry.provenance != Provenance.VERIFIED or entry.is_sealed:
        return None
    runs = entry.runs.filter(version__in=suite.versions.all()) if suite else entry.runs.originals()
    runs = runs.counted()
    if runs.exclude(original=None).exists():  # snapshots are not regraded
        return None
    rows = list(runs.values_list("pk", "state", "final_at_s"))
    snapshots = Snapshot.objects.filter(run__in=runs)
    if any(state not in JUDGED for _, state, _ in rows):
        return None
    if not rows or snapshots.filter(is_graded=False).exists():
        return None

    earlier: defaultdict[int, list[Change]] = defaultdict(list)
    counted = runs.filter(is_disqualified=False)
    known = snapshots.filter(run__in=counted).exclude(has_medal=None)
    for pk, at_s, has_medal in known.values_list("run", "at_s", "has_medal"):
        earlier[pk].append((at_s, bool(has_medal)))
    medals = Grade.objects.filter(run__in=counted, is_current=True).exclude(medal="")
    won = set(medals.values_list("run", flat=True))
    ends = {pk: final_at_s or 0 for pk, _, final_at_s in rows}
    changes = [
        [*(change for change in earlier[pk] if change[0] < end), (end, pk in won)]
        for pk, end in ends.items()
    ]
    return Timeline(entry.name, medal_rate_over_time(changes), max(ends.values()))
