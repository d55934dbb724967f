"""One run's code against notebooks and other runs: for the detector, and to show what it saw."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from benchmark.integrity.reading import read_kept_code
from benchmark.integrity.similarity import Comparison, Share, union
from benchmark.integrity.winnowing import Fingerprints
from webapp.entries.models import Provenance, Run
from webapp.plagiarism import discounts
from webapp.plagiarism.models import RunCode

MAX_NAME_CHARACTERS = 200


class Matcher:
    def __init__(self, run: Run, ours: Fingerprints) -> None:
        self._run, self.ours = run, ours
        self._boilerplate = discounts.boilerplate(run)
        self.with_notebooks = Comparison(ours, self._boilerplate)

    @cached_property
    def with_runs(self) -> Comparison:
        return Comparison(self.ours, union([self._boilerplate, discounts.generic_code(self._run)]))

    def share_with_run(self, theirs: Fingerprints) -> Share | None:
        """Generic code is looked for only once there is something to discount."""
        return self.with_runs.share(theirs) if self.with_notebooks.overlaps(theirs) else None


def code_of(run: Run) -> RunCode:
    """Raises `WorkFailed`, and then stores nothing, so that the next check tries again."""
    if stored := RunCode.objects.filter(run=run).first():
        return stored
    reading = read_kept_code(Path(run.kept_files.path))
    # An upload's code is as old as the upload, however long it waits for its grade.
    ended_at = run.ended_at if run.entry.provenance == Provenance.VERIFIED else None
    fields = {
        "written_at": ended_at or run.created_at,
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
