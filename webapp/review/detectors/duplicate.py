"""The same predictions as an earlier run by someone else."""

import logging
from functools import lru_cache
from pathlib import Path

from django.core.files import File
from django.db.models import Q, QuerySet
from django.utils import timezone

from graders import GradingFault
from graders.digest import Digest
from graders.report import counted
from webapp.competitions.answers import recorded_answers
from webapp.competitions.models import CompetitionVersion
from webapp.core.grader_pool import gradable_copy, grader_pool
from webapp.core.uploads import sha256_of
from webapp.entries.models import Run
from webapp.review.detectors.arrival import CAME_AT, came_at
from webapp.review.models import Flag, Kind, Outcome
from webapp.review.verdicts import Verdict

logger = logging.getLogger(__name__)

MAX_NAMED_RUNS = 20
GRADER_WAIT_SECONDS = 1


def check(run: Run) -> Verdict:
    if not run.submission:
        return Verdict(Outcome.UNCHECKED, "There is no submission to compare.")
    run.refresh_from_db(fields=["predictions_digest", "is_constant", "leased_until"])
    is_valid = bool(run.judged and run.judged.score is not None)
    if is_valid and not run.predictions_digest:
        # Reading a large file takes minutes, and equal bytes need not wait for that.
        if not run.flags.filter(kind=Kind.DUPLICATE).exists() and _earlier(run, "").exists():
            return _flagged(run, again_in=0)
        if run.leased_until and run.leased_until > timezone.now():
            return Verdict(Outcome.PENDING, "Its file is being read.", again_in=GRADER_WAIT_SECONDS)
        _note_digest(run)

    digest = run.predictions_digest
    recheck: tuple[int, ...] = ()
    if Run.objects.filter(_same_as(run, digest)).exclude(pk=run.pk).exists():  # it rarely does
        recheck = _to_recheck(run, digest)
        if _earlier(run, digest).exists():
            return _flagged(run, recheck=recheck)
    if not is_valid:
        note = "No one else handed in this file before. It is invalid, so only its bytes count."
        return Verdict(Outcome.CLEAN, note, recheck=recheck)
    if not digest:
        note = "Its predictions could not be read again, so only its bytes were compared."
        return Verdict(Outcome.UNCHECKED, note, recheck=recheck)
    return Verdict(Outcome.CLEAN, "No one else made these predictions before.", recheck=recheck)


def _note_digest(run: Run) -> None:
    """For a run whose grader left none, as when it was killed just after the grade."""
    same_file = Run.objects.filter(version=run.version, submission_sha256=run.submission_sha256)
    known = same_file.exclude(predictions_digest="").exclude(submission_sha256="").first()
    try:
        if known:
            digest: Digest | None = Digest(known.predictions_digest, known.is_constant)
        else:
            answers = recorded_answers(run.version)
            with gradable_copy(run.submission, answers, run.submission_sha256) as path:
                digest = _digest(run.version, path)
    except (GradingFault, FileNotFoundError):  # the words may describe the answers
        logger.exception("The predictions of run %s could not be read", run.pk)
        return
    if digest:
        run.save_digest(digest)


def _digest(version: CompetitionVersion, path: Path) -> Digest | None:
    return grader_pool().digest(version.grader, path, recorded_answers(version))


def _same_as(run: Run, digest: str) -> Q:
    same = Q(submission_sha256=run.submission_sha256) & ~Q(submission_sha256="")
    return same | Q(predictions_digest=digest) if digest else same


def _matches(run: Run, digest: str) -> tuple[QuerySet[Run], QuerySet[Run]]:
    """Its own party's runs and the others', sealed ones too, in the order of their coming."""
    assert run.entry.party is not None
    same = _same_as(run, digest)
    matches: QuerySet[Run] = (
        Run.objects.originals()
        .filter(same, version__competition=run.version.competition_id, entry__owner__isnull=False)
        .alias(came_at=CAME_AT)
        .order_by("came_at", "pk")
    )
    own = run.entry.party.related("entry__")
    return matches.filter(own), matches.exclude(own)


def _before(run: Run) -> Q:
    return Q(came_at__lt=came_at(run)) | Q(came_at=came_at(run), pk__lt=run.pk)


def _earlier(run: Run, digest: str) -> QuerySet[Run]:
    """Than its party's first such run: an author does not copy from someone who copied them.

    Its party's own runs count once reviewers have voided them, or a second upload would undo that.
    """
    own, others = _matches(run, digest)
    first = own.filter(_before(run)).select_related("entry").first() or run
    voided = Q(is_disqualified=True) | (Q(entry__is_hidden=True) & ~Q(entry=run.entry_id))
    earlier = others.filter(_before(first)) | own.filter(_before(run), voided)
    return earlier.filter(entry__is_sealed=False)


def _to_recheck(run: Run, digest: str) -> tuple[int, ...]:
    """Later runs that have yet to hear of this one, and sealed ones, which tell it when opened."""
    _, others = _matches(run, digest)
    others = others.filter(~_before(run) | Q(entry__is_sealed=True))
    flags = Flag.objects.filter(kind=Kind.DUPLICATE, run__in=others.values("pk"))
    named = [
        (pk, evidence.get("runs", ())) for pk, evidence in flags.values_list("run", "evidence")
    ]
    aware = {pk for pk, runs in named if run.pk in runs or len(runs) == MAX_NAMED_RUNS}
    return tuple(pk for pk in others.values_list("pk", flat=True) if pk not in aware)


def _flagged(run: Run, *, recheck: tuple[int, ...] = (), again_in: float | None = None) -> Verdict:
    earlier = _earlier(run, run.predictions_digest)
    total = earlier.count()
    same_bytes = earlier.filter(submission_sha256=run.submission_sha256).count()
    assert run.entry.party is not None
    has_own = earlier.filter(run.entry.party.related("entry__")).exists()
    whose = ", among them its own team's that reviewers voided" if has_own else " by others"
    note = f"It has the same predictions as {counted(total, 'earlier run')}{whose}."
    facts = [
        ("The same file, byte for byte", counted(same_bytes, "run")),
        ("The same predictions, written another way", counted(total - same_bytes, "run")),
    ]
    if again_in is None and _is_sample(run, run.predictions_digest):
        facts.append(("Sample submission", "These are its predictions, which anyone can hand in."))
        note += " They are the sample submission's."
    if run.is_constant:
        facts.append(("Constant", "Every row has the same prediction, so two can agree by chance."))
    if not run.judged or run.judged.score is None:
        facts.append(("Invalid", "The file has no score."))
    runs = list(earlier.values_list("pk", flat=True)[:MAX_NAMED_RUNS])
    return Verdict(Outcome.FLAGGED, note, {"facts": facts, "runs": runs}, recheck, again_in)


def _is_sample(run: Run, digest: str) -> bool:
    version = run.version
    if not version.is_installed:
        return False
    sample = version.data.prepared_dir / version.sample_submission
    if not sample.is_file():
        return False
    with File(sample.open("rb")) as file:
        sha256 = sha256_of(file)
    if sha256 == run.submission_sha256:
        return True
    return bool(digest) and digest == _digest_of_sample(version, sample, sha256)


@lru_cache(maxsize=256)
def _digest_of_sample(version: CompetitionVersion, sample: Path, sha256: str) -> str:
    """`sha256` is there so that a file that changes is read again."""
    try:
        digest = _digest(version, sample)
    except GradingFault:
        logger.exception("The sample submission of %s could not be read", version)
        return ""
    return digest.sha256 if digest else ""
