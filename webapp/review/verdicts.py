"""What a detector gives back."""

from dataclasses import dataclass, field
from typing import TypedDict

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
    # Seconds until the detector goes on. Its check stays pending, but a flag is raised at once.
    again_in: float | None = None
