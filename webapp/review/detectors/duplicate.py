"""Flags a run with the same predictions as someone else's earlier run."""

import logging
from functools import lru_cache
from pathlib import Path

from django.core.files import File
from django.db.models import Q, QuerySet
from django.utils import timezone

from graders import GradingFault
from graders.digest import Digest
from graders.report import plural
from webapp.competitions.answers import checked_answers_path
from webapp.competitions.models import CompetitionVersion
from webapp.core.storage.files import sha256_of
from webapp.core.tasks.grader_pool import gradable_copy, grader_pool
from webapp.entries.models import Run
from webapp.review.detectors.base import ARRIVAL_TIME, Verdict, get_arrival_time
from webapp.review.models import Flag, Outcome

logger = logging.getLogger(__name__)

MAX_NAMED_RUNS = 20
GRADER_WAIT_SECONDS = 1


def check(run: Run) -> Verdict:
    if not run.submission:
        return Verdict(Outcome.UNCHECKED, "There is no submission to compare.")
    run.refresh_from_db(fields=["predictions_digest", "is_constant", "leased_until"])
    is_valid = bool(run.raw_grade and run.raw_grade.score is not None)
    if is_valid and not run.predictions_digest:
        # Reading a large file takes minutes, so identical bytes are flagged first.
        if not run.flags.filter(kind="duplicate").exists() and _earlier_matches(run, "").exists():
            return _flagged_verdict(run, retry_in=0)
        if run.leased_until and run.leased_until > timezone.now():
            return Verdict(Outcome.PENDING, "Its file is being read.", retry_in=GRADER_WAIT_SECONDS)
        _compute_missing_digest(run)

    digest = run.predictions_digest
    recheck: tuple[int, ...] = ()
    matches = Run.objects.filter(_same_predictions(run, digest)).exclude(pk=run.pk)
    if matches.exists():  # rarely true, so this spares the queries below
        recheck = _runs_to_recheck(run, digest)
        if _earlier_matches(run, digest).exists():
            return _flagged_verdict(run, recheck=recheck)
    if not is_valid:
        note = "No one else handed in this file before. It is invalid, so only its bytes count."
        return Verdict(Outcome.CLEAN, note, recheck=recheck)
    if not digest:
        note = "Its predictions could not be read again, so only its bytes were compared."
        return Verdict(Outcome.UNCHECKED, note, recheck=recheck)
    return Verdict(Outcome.CLEAN, "No one else made these predictions before.", recheck=recheck)


def _compute_missing_digest(run: Run) -> None:
    """Store a digest for a run whose grader left none, as when it was killed after grading."""
    same_file = Run.objects.filter(version=run.version, submission_sha256=run.submission_sha256)
    known = same_file.exclude(predictions_digest="").exclude(submission_sha256="").first()
    try:
        if known:
            digest: Digest | None = Digest(known.predictions_digest, known.is_constant)
        else:
            answers = checked_answers_path(run.version)
            with gradable_copy(run.submission, answers, run.submission_sha256) as path:
                digest = grader_pool().digest(run.version.grader, path, answers)
    except (GradingFault, FileNotFoundError):  # the message may describe the answers
        logger.exception("The predictions of run %s could not be read", run.pk)
        return
    if digest:
        run.save_digest(digest)


def _same_predictions(run: Run, digest: str) -> Q:
    same = Q(submission_sha256=run.submission_sha256) & ~Q(submission_sha256="")
    return same | Q(predictions_digest=digest) if digest else same


def _matching_runs(run: Run, digest: str) -> tuple[QuerySet[Run], QuerySet[Run]]:
    """The matching runs of its own party and of others, sealed ones too, in order of arrival."""
    assert run.entry.party is not None
    same = _same_predictions(run, digest)
    matches: QuerySet[Run] = (
        Run.objects.originals()
        .filter(same, version__competition=run.version.competition_id, entry__owner__isnull=False)
        .alias(arrived_at=ARRIVAL_TIME)
        .order_by("arrived_at", "pk")
    )
    own = run.entry.party.related("entry__")
    return matches.filter(own), matches.exclude(own)


def _arrived_before(run: Run) -> Q:
    arrived_at = get_arrival_time(run)
    return Q(arrived_at__lt=arrived_at) | Q(arrived_at=arrived_at, pk__lt=run.pk)


def _earlier_matches(run: Run, digest: str) -> QuerySet[Run]:
    """Others' matching runs from before the first matching run of this run's party.

    Later ones do not count, since an author does not copy from someone who copied them. The party's
    own runs count once reviewers have voided them, or a second upload would undo that decision.
    """
    own, others = _matching_runs(run, digest)
    first = own.filter(_arrived_before(run)).select_related("entry").first() or run
    voided = Q(is_disqualified=True) | (Q(entry__is_hidden=True) & ~Q(entry=run.entry_id))
    earlier = others.filter(_arrived_before(first)) | own.filter(_arrived_before(run), voided)
    return earlier.filter(entry__is_sealed=False)


def _runs_to_recheck(run: Run, digest: str) -> tuple[int, ...]:
    """Others' matching runs whose flags do not name this one yet.

    These are later runs, and sealed ones, whose checks ask for this run's again once they are open.
    """
    _, others = _matching_runs(run, digest)
    others = others.filter(~_arrived_before(run) | Q(entry__is_sealed=True))
    flags = Flag.objects.filter(kind="duplicate", run__in=others.values("pk"))
    named = [
        (pk, evidence.get("runs", ())) for pk, evidence in flags.values_list("run", "evidence")
    ]
    up_to_date = {pk for pk, runs in named if run.pk in runs or len(runs) == MAX_NAMED_RUNS}
    return tuple(pk for pk in others.values_list("pk", flat=True) if pk not in up_to_date)


def _flagged_verdict(
    run: Run, *, recheck: tuple[int, ...] = (), retry_in: float | None = None
) -> Verdict:
    earlier = _earlier_matches(run, run.predictions_digest)
    total = earlier.count()
    same_bytes = earlier.filter(submission_sha256=run.submission_sha256).count()
    assert run.entry.party is not None
    has_own = earlier.filter(run.entry.party.related("entry__")).exists()
    whose = ", among them its own team's that reviewers voided" if has_own else " by others"
    note = f"It has the same predictions as {plural(total, 'earlier run')}{whose}."
    facts = [
        ("The same file, byte for byte", plural(same_bytes, "run")),
        ("The same predictions, written another way", plural(total - same_bytes, "run")),
    ]
    if retry_in is None and _is_sample_submission(run, run.predictions_digest):
        facts.append(("Sample submission", "These are its predictions, which anyone can hand in."))
        note += " They are the sample submission's."
    if run.is_constant:
        facts.append(("Constant", "Every row has the same prediction, so two can agree by chance."))
    if not run.raw_grade or run.raw_grade.score is None:
        facts.append(("Invalid", "The file has no score."))
    runs = list(earlier.values_list("pk", flat=True)[:MAX_NAMED_RUNS])
    return Verdict(Outcome.FLAGGED, note, {"facts": facts, "runs": runs}, recheck, retry_in)


def _is_sample_submission(run: Run, digest: str) -> bool:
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
    return bool(digest) and digest == _sample_digest(version, sample, sha256)


@lru_cache(maxsize=256)
def _sample_digest(version: CompetitionVersion, sample: Path, sha256: str) -> str:
    """`sha256` is only part of the cache key, so that a changed file is read again."""
    try:
        digest = grader_pool().digest(version.grader, sample, checked_answers_path(version))
    except GradingFault:
        logger.exception("The sample submission of %s could not be read", version)
        return ""
    return digest.sha256 if digest else ""
