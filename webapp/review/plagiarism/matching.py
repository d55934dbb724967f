"""One run's code against notebooks and other runs: for the detector, and to show what it saw."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from benchmark.integrity.reading import read_kept_code
from benchmark.integrity.similarity import Comparison, Share, union
from benchmark.integrity.winnowing import Fingerprints, Hashes
from webapp.core.files import local_copy
from webapp.entries.models import Run
from webapp.review.detectors.arrival import came_at
from webapp.review.plagiarism import discounts
from webapp.review.plagiarism.models import RunCode

MAX_NAME_CHARACTERS = 200


class Matcher:
    def __init__(self, run: Run, ours: Fingerprints) -> None:
        self._run, self.ours = run, ours
        self._boilerplate = discounts.boilerplate(run)
        self.with_notebooks = Comparison(ours, self._boilerplate)

    @cached_property
    def with_runs(self) -> Comparison:
        return Comparison(self.ours, self._shareable)

    def share_with_run(self, theirs: Fingerprints, written_at: datetime) -> Share | None:
        """Generic code is looked for only once there is something to discount."""
        share = self.with_runs.share(theirs) if self.with_notebooks.overlaps(theirs) else None
        return None if share and share.is_suspect and self._had_it(theirs, written_at) else share

    def _had_it(self, theirs: Fingerprints, written_at: datetime) -> bool:
        """Whether the match is in what our party had before them, so that they are the copier."""
        is_newer = self._held_since >= written_at.timestamp()
        if is_newer.all():
            return False
        newer = Fingerprints(self.ours.names, self.ours.marks[is_newer])
        share = Comparison(newer, self._shareable).share(theirs)
        return not (share and share.is_suspect)

    @cached_property
    def _shareable(self) -> Hashes:
        return union([self._boilerplate, discounts.generic_code(self._run)])

    @cached_property
    def _held_since(self) -> NDArray[np.float64]:
        """For each of our marks, the time of our party's first run on this competition with it."""
        hashes = self.ours.hashes
        since = np.full(len(hashes), np.inf)
        codes = discounts.of_own_party(self._run).order_by("-written_at")
        for written_at, marks in codes.values_list("written_at", "marks").iterator(chunk_size=20):
            held = np.isin(hashes, Fingerprints.from_bytes([], marks).hashes)
            since[held] = written_at.timestamp()
        return since


def code_of(run: Run) -> RunCode:
    """Raises `WorkFailed`, and then stores nothing, so that the next check tries again."""
    if stored := RunCode.objects.filter(run=run).first():
        return stored
    with local_copy(run.kept_files) as path:
        reading = read_kept_code(path)
    fields = {
        "written_at": came_at(run),
        "names": reading.fingerprints.names,
        "marks": reading.fingerprints.marks.tobytes(),
        "unread_count": len(reading.unread),
        "unread_reason": reading.unread[0][1] if reading.unread else "",
    }
    return RunCode.objects.get_or_create(run=run, defaults=fields)[0]


def masking_for(run: Run) -> Callable[[str], str]:
    return run.entry.agent.masked if run.entry.agent else str


def sentence_for(share: Share, run: Run, other: Run | None) -> str:
    """`other` is None for a notebook."""
    ours, theirs = "this run", f"run {other.pk}" if other else "the notebook"
    whose, holder = (run, theirs) if share.is_ours else (other, ours)
    part = f"the code of {ours if share.is_ours else theirs}"
    if whose and share.file:
        name = masking_for(whose)(share.file)[:MAX_NAME_CHARACTERS]
        part = f"{name} of {ours if share.is_ours else theirs}"
    return f"{share.value:.0%} of {part} is in {holder} ({share.matched:,} tokens)."
