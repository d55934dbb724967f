"""Which entries a board shows. Pages and the API read the same query parameters."""

from dataclasses import astuple, dataclass
from typing import Self

from django.db.models import Q
from django.http import QueryDict

from webapp.entries.models import Provenance

MAX_VALUE_CHARACTERS = 100


@dataclass(frozen=True)
class EntryFilter:
    provenance: str = ""
    track: str = ""
    scaffold: str = ""
    model: str = ""
    open_source: bool = False

    @classmethod
    def from_query(cls, query: QueryDict) -> Self:
        def text(name: str) -> str:
            return query.get(name, "").replace("\0", "")[: MAX_VALUE_CHARACTERS + 1]

        provenance = text("provenance") if text("provenance") in Provenance.values else ""
        open_source = text("open_source").lower() in ("1", "on", "true", "yes")
        return cls(provenance, text("track"), text("scaffold"), text("model"), open_source)

    def __bool__(self) -> bool:
        return any(astuple(self))

    def as_q(self) -> Q:
        """For a model with an `entry`."""
        names = ("provenance", "track", "scaffold", "model")
        q = Q(**{f"entry__{name}": getattr(self, name) for name in names if getattr(self, name)})
        return q & ~Q(entry__source_url="") if self.open_source else q
