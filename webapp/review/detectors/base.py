"""What detectors share: the verdict that they return, and which of two runs came first."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypedDict

from django.db.models import Case, F, When
from django.db.models.functions import Coalesce

from webapp.entries.models import Provenance, Run
from webapp.review.models import Outcome


class Quote(TypedDict):
    source: str  # a kept file's name, or "log"
    line: int
    text: str
    why: str


class Evidence(TypedDict, total=False):
    facts: list[tuple[str, str]]  # a label and its value
    quotes: list[Quote]
    runs: list[int]  # other runs that it matches
    references: list[int]  # reference notebooks that it matches


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    note: str  # one sentence: what was found, what was compared, or why nothing could be
    evidence: Evidence = field(default_factory=Evidence)
    # Later runs that match this one, but were checked before it was known.
    recheck: tuple[int, ...] = ()
    # Seconds until the detector is called again. Its check stays pending, but a flag goes up now.
    retry_in: float | None = None


# `get_arrival_time`, for a query of runs.
ARRIVAL_TIME = Coalesce(
    Case(When(entry__provenance=Provenance.VERIFIED, then=F("ended_at"))), "created_at"
)


def get_arrival_time(run: Run) -> datetime:
    """An agent's files arrive when its run ends; an upload's at once, however slow its grading."""
    is_verified = run.entry.provenance == Provenance.VERIFIED
    return run.ended_at if is_verified and run.ended_at else run.created_at
