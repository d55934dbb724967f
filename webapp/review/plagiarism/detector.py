"""Whether a run's code is a copy of a reference notebook, or of another party's earlier run."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmark.integrity.similarity import MIN_TOKENS, Share
from benchmark.integrity.winnowing import Fingerprints
from graders.process import WorkFailed
from graders.report import counted
from webapp.entries.models import Run
from webapp.review.models import Outcome
from webapp.review.plagiarism.discounts import of_other_parties
from webapp.review.plagiarism.matching import Matcher, code_of, sentence_for
from webapp.review.plagiarism.models import Reference, RunCode
from webapp.review.verdicts import Evidence, Verdict

MAX_MATCHES = 5  # of notebooks, and of runs


@dataclass(frozen=True)
class Findings:
    compared: int
    suspects: list[tuple[int, Share]]  # best first, and among equals the oldest

    @classmethod
    def among(cls, shares: list[tuple[int, Share | None]]) -> "Findings":
        suspects = [(pk, share) for pk, share in shares if share and share.is_suspect]
        suspects.sort(key=lambda each: (-each[1].value, -each[1].matched, each[0]))
        return cls(len(shares), suspects)


def check(run: Run) -> Verdict:
    """Call it outside a transaction: two runs that are checked at once must see each other."""
    if not run.kept_files:
        return Verdict(Outcome.UNCHECKED, "It left no code.")
    try:
        code = code_of(run)
    except WorkFailed as failure:
        return Verdict(Outcome.UNCHECKED, f"Its code could not be read. {failure}")
    _note_times(run, code)
    matcher = Matcher(run, code.fingerprints)
    if matcher.with_notebooks.size < MIN_TOKENS:
        little = "too little code of its own to compare" if code.names else "no code to compare"
        return Verdict(Outcome.UNCHECKED, _unread(code) or f"It left {little}.")

    references = Reference.objects.notebooks(run.version.competition_id).only("title", "marks")
    notebooks = Findings.among(
        [(each.pk, matcher.with_notebooks.share(each.fingerprints)) for each in references]
    )
    rivals = of_other_parties(run).filter(run__version__competition=run.version.competition_id)
    is_earlier = Q(written_at__lt=code.written_at) | Q(written_at=code.written_at, pk__lt=run.pk)
    earlier = _each(rivals.filter(is_earlier))
    runs = Findings.among([(pk, matcher.share_with_run(theirs, at)) for pk, theirs, at in earlier])
    recheck: tuple[int, ...] = ()
    if code.known_at:
        unaware = rivals.exclude(is_earlier).filter(compared_at__lte=code.known_at)
        overlaps = matcher.with_notebooks.overlaps
        recheck = tuple(pk for pk, theirs, _ in _each(unaware) if overlaps(theirs))
    outcome, note = _conclusion(code, notebooks, runs)
    evidence = _evidence(run, notebooks, runs) if outcome == Outcome.FLAGGED else Evidence()
    return Verdict(outcome, note, evidence, recheck)


def _note_times(run: Run, code: RunCode) -> None:
    """After its fingerprints are stored, and before any others are read."""
    code.compared_at = timezone.now()
    if not run.entry.is_sealed:
        code.known_at = code.known_at or code.compared_at
    code.save(update_fields=["compared_at", "known_at"])


def _each(codes: QuerySet[RunCode]) -> Iterator[tuple[int, Fingerprints, datetime]]:
    rows = codes.values_list("pk", "names", "marks", "written_at")
    for pk, names, marks, written_at in rows.iterator(chunk_size=20):
        if names:
            yield pk, Fingerprints.from_bytes(names, marks), written_at


def _conclusion(code: RunCode, notebooks: Findings, runs: Findings) -> tuple[Outcome, str]:
    """It names no file and no entry, so anyone may read it."""
    compared = (
        f"{counted(notebooks.compared, 'reference notebook')} and "
        f"{counted(runs.compared, 'earlier run')} by others"
    )
    best = [
        (findings.suspects[0][1].value, kind)
        for findings, kind in ((notebooks, "a reference notebook"), (runs, "an earlier run"))
        if findings.suspects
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
        return Outcome.UNCHECKED, f"{_unread(code)} The rest copies none of {compared}."
    return Outcome.CLEAN, f"Its code was compared with {compared}."


def _unread(code: RunCode) -> str:
    if code.unread_count > 1:
        return f"{code.unread_count:,} files of code were not read: one {code.unread_reason}."
    return f"A file of code was not read: it {code.unread_reason}." if code.unread_count else ""


def _evidence(run: Run, notebooks: Findings, runs: Findings) -> Evidence:
    references, earlier = dict(notebooks.suspects[:MAX_MATCHES]), dict(runs.suspects[:MAX_MATCHES])
    titles = dict(Reference.objects.filter(pk__in=references).values_list("pk", "title"))
    others = Run.objects.select_related("entry__agent").in_bulk(earlier)
    facts = [
        (titles.get(pk, "A removed notebook"), sentence_for(share, run, None))
        for pk, share in references.items()
    ]
    facts += [(f"Run {pk}", sentence_for(share, run, others[pk])) for pk, share in earlier.items()]
    if more := len(notebooks.suspects) + len(runs.suspects) - len(facts):
        facts.append(("Further matches", f"{more:,}"))
    return Evidence(facts=facts, references=list(references), runs=list(earlier))
