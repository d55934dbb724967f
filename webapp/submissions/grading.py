"""The steps that turn a run's file into its grade, and then grade its snapshots."""

from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.fields.files import FieldFile
from django.utils import timezone

from benchmark.sandbox.masking import mask_secrets
from graders import Evaluation
from webapp.competitions.answers import checked_answers_path
from webapp.competitions.models import CompetitionVersion
from webapp.core.tasks.grader_pool import gradable_copy, grader_pool
from webapp.entries.models import Entry, Grade, Reason, Run, RunState, Snapshot
from webapp.submissions.lifecycle import move_run

MAX_QUOTED_CHARACTERS = 200  # more than any message quotes of a cell
NOT_COUNTED_REASON = (
    "Its format was refused, so it counts neither as a seed nor as one of the day's uploads."
)


def grade_run(run: Run) -> float | None:
    """Grade one file in each step, so that a hundred snapshots do not hold up others' uploads."""
    if run.state == RunState.GRADING:
        _grade_final_file(run)
    elif run.state == RunState.FINISHED and (snapshot := _ungraded_snapshots(run).first()):
        same = _ungraded_snapshots(run).filter(sha256=snapshot.sha256)
        score = _score(run, snapshot)
        has_medal = bool(run.version.thresholds.medal(score))
        same.update(is_graded=True, is_valid=score is not None, score=score, has_medal=has_medal)
    else:
        return None
    return 0 if _ungraded_snapshots(run).exists() else None


def fail_grading(run: Run, error: Exception) -> float | None:
    if run.state == RunState.FINISHED:  # a snapshot, whose medal stays unknown
        Snapshot.objects.filter(pk__in=_ungraded_snapshots(run)[:1]).update(is_graded=True)
        return 0
    # The error may describe the answers, so it stays in the server's log.
    reason = "Grading failed on our side. An operator can retry it."
    move_run(run, RunState.FAILED, reason_code=Reason.OUR_FAULT, reason=reason)
    return None


def grade_file(file: FieldFile, sha256: str, version: CompetitionVersion) -> Grade:
    answers = checked_answers_path(version)
    with gradable_copy(file, answers, sha256) as path:
        evaluation = grader_pool().evaluate(version.grader, path, answers)
    checked_answers_path(version)  # they may have changed while they were read
    return build_grade(evaluation, version)


def build_grade(evaluation: Evaluation, version: CompetitionVersion) -> Grade:
    return Grade(
        made=True,
        score=evaluation.score,
        medal=version.thresholds.medal(evaluation.score) or "",
        above_median=version.thresholds.is_above_median(evaluation.score),
        problems=list(evaluation.problems),
        notices=list(evaluation.notices),
    )


def mask_grade_secrets(grade: Grade, run: Run) -> Grade:
    """Mask the problems and notices, which are public and quote cells, whole or cut short."""
    if run.entry.agent and (grade.problems or grade.notices):
        prefixes = [
            line[:length]
            for secret in run.entry.agent.hidden_values()
            for line in secret.splitlines()
            for length in range(1, min(len(line), MAX_QUOTED_CHARACTERS) + 1)
        ]
        grade.problems = [mask_secrets(text, prefixes) for text in grade.problems]
        grade.notices = [mask_secrets(text, prefixes) for text in grade.notices]
    return grade


def _grade_final_file(run: Run) -> None:
    if not run.submission:
        _finish(run, Grade(made=False, above_median=False, problems=[run.submission_problem]))
        return
    answers = checked_answers_path(run.version)
    with gradable_copy(run.submission, answers, run.submission_sha256) as path:
        finish = partial(_finish_with_evaluation, run)
        digest = grader_pool().evaluate_and_digest(run.version.grader, path, answers, finish)
    if digest:
        run.save_digest(digest)


def _finish_with_evaluation(run: Run, evaluation: Evaluation) -> None:
    checked_answers_path(run.version)  # they may have changed while they were read
    grade = mask_grade_secrets(build_grade(evaluation, run.version), run)
    if evaluation.is_malformed and run.entry.takes_uploads:
        # The free format check says the same, so its sender has learnt nothing.
        _finish(run, grade, is_counted=False, reason=NOT_COUNTED_REASON)
    else:
        _finish(run, grade)


@transaction.atomic
def _finish(run: Run, grade: Grade, **changes: object) -> None:
    if run.entry.takes_uploads and grade.made and changes.get("is_counted", True):
        # The result is as late as its last file that counts, or it could set a record in the past.
        day = timezone.localdate(run.created_at)
        Entry.objects.filter(pk=run.entry_id, dated__lt=day).update(dated=day)
    grade.run = run
    grade.save()  # first, so that the standings see it
    if not move_run(run, RunState.FINISHED, retry=False, **changes):
        transaction.set_rollback(True)


def _score(run: Run, snapshot: Snapshot) -> float | None:
    if not snapshot.file:
        return None
    if snapshot.sha256 == run.submission_sha256 and run.raw_grade:
        return run.raw_grade.score
    return grade_file(snapshot.file, snapshot.sha256, run.version).score


def _ungraded_snapshots(run: Run) -> QuerySet[Snapshot]:
    return run.snapshots.filter(is_graded=False)
