"""Whether entries that are shown together had the same hardware and time."""

from collections.abc import Collection

from webapp.entries.models import Entry, Provenance

DIFFERENT = (
    "These entries are on different tracks: they did not all have the same hardware and time."
)
UNKNOWN = "The hardware or time of some entries is not known, so they may not be comparable."


def limits_warning(entries: Collection[Entry]) -> str:
    """Empty when they had. What is not known is neither the same nor different."""
    for name in ("track_id", "hardware", "time_limit_s"):
        if len({getattr(entry, name) for entry in entries} - {None, ""}) > 1:
            return DIFFERENT
    are_known = all((entry.track_id or entry.hardware) and entry.time_limit_s for entry in entries)
    return "" if len(entries) < 2 or are_known or all(map(_is_baseline, entries)) else UNKNOWN


def _is_baseline(entry: Entry) -> bool:
    """The site trains its own together, on one machine."""
    return entry.owner_id is None and entry.provenance != Provenance.IMPORTED
