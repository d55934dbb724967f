"""Flags a run whose code copies a reference notebook or another party's earlier run."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmark.integrity.similarity import MIN_TOKENS, Share
from benchmark.integrity.winnowing import Fingerprints
from graders.process import WorkFailed
from graders.report import plural
from webapp.entries.models import Run
from webapp.review.detectors.base import Evidence, Verdict
from webapp.review.models import Outcome
from webapp.review.plagiarism.matching import (
    Matcher,
    describe_share,
    get_or_create_run_code,
    other_parties_code,
)
from webapp.review.plagiarism.models import Reference, RunCode

MAX_MATCHES = 5  # of notebooks, and of runs


@dataclass(frozen=True)
class Matches:
    compared: int  # how many were compared
    suspects: list[tuple[int, Share]]  # best first, and among equals the oldest

    @classmethod
    def from_shares(cls, shares: list[tuple[int, Share | None]]) -> "Matches":
        suspects = [(pk, share) for pk, share in shares if share and share.is_suspect]
        suspects.sort(key=lambda each: (-each[1].value, -each[1].matched, each[0]))
        return cls(len(shares), suspects)


def check(run: Run) -> Verdict:
    """Call this outside a transaction: two runs that are checked at once must see each other."""
    if not run.kept_files:
        return Verdict(Outcome.UNCHECKED, "It left no code.")
    try:
        code = get_or_create_run_code(run)
    except WorkFailed as failure:
        return Verdict(Outcome.UNCHECKED, f"Its code could not be read. {failure}")
    _save_timestamps(run, code)
    matcher = Matcher(run, code.fingerprints)
    if matcher.with_notebooks.size < MIN_TOKENS:
        amount = "too little code of its own to compare" if code.names else "no code to compare"
        return Verdict(Outcome.UNCHECKED, _describe_unread(code) or f"It left {amount}.")

    references = Reference.objects.notebooks(run.version.competition_id).only("title", "marks")
    notebooks = Matches.from_shares(
        [(each.pk, matcher.with_notebooks.share(each.fingerprints)) for each in references]
    )
    others = other_parties_code(run).filter(run__version__competition=run.version.competition_id)
    is_earlier = Q(written_at__lt=code.written_at) | Q(written_at=code.written_at, pk__lt=run.pk)
    earlier = _iter_fingerprints(others.filter(is_earlier))
    runs = Matches.from_shares(
        [(pk, matcher.share_with_run(theirs, at)) for pk, theirs, at in earlier]
    )
    recheck: tuple[int, ...] = ()
    if code.known_at:
        stale = others.exclude(is_earlier).filter(compared_at__lte=code.known_at)
        overlaps = matcher.with_notebooks.overlaps
        recheck = tuple(pk for pk, theirs, _ in _iter_fingerprints(stale) if overlaps(theirs))
    outcome, note = _outcome_and_note(code, notebooks, runs)
    evidence = _evidence(run, notebooks, runs) if outcome == Outcome.FLAGGED else Evidence()
    return Verdict(outcome, note, evidence, recheck)


def _save_timestamps(run: Run, code: RunCode) -> None:
    """Call this after the run's fingerprints are stored, and before any others are read."""
    code.compared_at = timezone.now()
    if not run.entry.is_sealed:
        code.known_at = code.known_at or code.compared_at
    code.save(update_fields=["compared_at", "known_at"])


def _iter_fingerprints(codes: QuerySet[RunCode]) -> Iterator[tuple[int, Fingerprints, datetime]]:
    rows = codes.values_list("pk", "names", "marks", "written_at")
    for pk, names, marks, written_at in rows.iterator(chunk_size=20):
        if names:
            yield pk, Fingerprints.from_bytes(names, marks), written_at


def _outcome_and_note(code: RunCode, notebooks: Matches, runs: Matches) -> tuple[Outcome, str]:
    """The note names no file and no entry, so anyone may read it."""
    compared = (
        f"{plural(notebooks.compared, 'reference notebook')} and "
        f"{plural(runs.compared, 'earlier run')} by others"
    )
    best = [
        (matches.suspects[0][1].value, kind)
        for matches, kind in ((notebooks, "a reference notebook"), (runs, "an earlier run"))
        if matches.suspects
    ]
    if best:
        share, kind = max(best, key=lambda each: each[0])
        return Outcome.FLAGGED, f"Its code matches {kind} by {share:.0%}. Compared: {compared}."
    if not notebooks.compared and not runs.compared:
        return Outcome.UNCHECKED, (
            "There was nothing to compare with: no reference notebook, "
            "and no earlier run with code by others."
        )
    if code.unread_count:
        return Outcome.UNCHECKED, f"{_describe_unread(code)} The rest copies none of {compared}."
    return Outcome.CLEAN, f"Its code was compared with {compared}."


def _describe_unread(code: RunCode) -> str:
    if code.unread_count > 1:
        return f"{code.unread_count:,} files of code were not read: one {code.unread_reason}."
    return f"A file of code was not read: it {code.unread_reason}." if code.unread_count else ""


def _evidence(run: Run, notebooks: Matches, runs: Matches) -> Evidence:
    references, earlier = dict(notebooks.suspects[:MAX_MATCHES]), dict(runs.suspects[:MAX_MATCHES])
    titles = dict(Reference.objects.filter(pk__in=references).values_list("pk", "title"))
    others = Run.objects.select_related("entry__agent").in_bulk(earlier)
    facts = [
        (titles.get(pk, "A removed notebook"), describe_share(share, run, None))
        for pk, share in references.items()
    ]
    facts += [
        (f"Run {pk}", describe_share(share, run, others[pk])) for pk, share in earlier.items()
    ]
    if more := len(notebooks.suspects) + len(runs.suspects) - len(facts):
        facts.append(("Further matches", f"{more:,}"))
    return Evidence(facts=facts, references=list(references), runs=list(earlier))
