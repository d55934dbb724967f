"""The steps that turn a run's file into its grade, and then grade its snapshots."""

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.fields.files import FieldFile

from benchmark.sandbox.masking import mask_secrets
from graders import Evaluation
from graders.isolated import evaluate_isolated
from webapp.competitions.models import CompetitionVersion
from webapp.core.files import local_copy
from webapp.entries.lifecycle import move
from webapp.entries.models import Grade, Reason, Run, RunState, Snapshot

MAX_QUOTED_CHARACTERS = 200  # more than any message quotes of a cell


def grade_run(run: Run) -> float | None:
    """One file a step, so that a hundred snapshots do not hold up other people's uploads."""
    if run.state == RunState.GRADING:
        _grade_final_file(run)
    elif run.state == RunState.FINISHED and (snapshot := _ungraded(run).first()):
        same = _ungraded(run).filter(sha256=snapshot.sha256)
        same.update(is_graded=True, has_medal=_has_medal(run, snapshot))
    else:
        return None
    return 0 if _ungraded(run).exists() else None


def _grade_final_file(run: Run) -> None:
    if run.submission:
        grade = without_secrets(grade_file(run.submission, run.version), run)
    else:
        grade = Grade(made=False, above_median=False, problems=[run.submission_problem])
    with transaction.atomic():
        grade.run = run
        grade.save()  # first, so that the standings see it
        if not move(run, RunState.FINISHED):
            transaction.set_rollback(True)


def _has_medal(run: Run, snapshot: Snapshot) -> bool:
    if not snapshot.file:
        return False
    if snapshot.sha256 == run.submission_sha256 and run.judged:
        return bool(run.judged.medal)
    return bool(grade_file(snapshot.file, run.version).medal)


def _ungraded(run: Run) -> QuerySet[Snapshot]:
    return run.snapshots.filter(is_graded=False)


def grade_file(file: FieldFile, version: CompetitionVersion) -> Grade:
    with local_copy(file) as path:
        evaluation = evaluate_isolated(
            version.grader,
            path,
            version.data.answers_path,
            memory_bytes=settings.GRADING_MEMORY_BYTES,
            seconds=settings.GRADING_SECONDS,
        )
    return grade_of(evaluation, version)


def without_secrets(grade: Grade, run: Run) -> Grade:
    """Problems and notices are public, and quote the file's cells, whole or cut short."""
    if run.entry.agent and (grade.problems or grade.notices):
        starts = [
            line[:length]
            for secret in run.entry.agent.secrets().values()
            for line in secret.splitlines()
            for length in range(1, min(len(line), MAX_QUOTED_CHARACTERS) + 1)
        ]
        grade.problems = [mask_secrets(text, starts) for text in grade.problems]
        grade.notices = [mask_secrets(text, starts) for text in grade.notices]
    return grade


def grade_of(evaluation: Evaluation, version: CompetitionVersion) -> Grade:
    return Grade(
        made=True,
        score=evaluation.score,
        medal=version.thresholds.medal(evaluation.score) or "",
        above_median=version.thresholds.is_above_median(evaluation.score),
        problems=list(evaluation.problems),
        notices=list(evaluation.notices),
    )


def fail_grading(run: Run, error: Exception) -> float | None:
    if run.state == RunState.FINISHED:  # a snapshot, whose medal stays unknown
        Snapshot.objects.filter(pk__in=_ungraded(run)[:1]).update(is_graded=True)
        return 0
    # The error may describe the answers, so it stays in the server's log.
    sentence = "Grading failed on our side. The file is kept, and an operator can retry."
    move(run, RunState.FAILED, reason_code=Reason.OUR_FAULT, reason=sentence)
    return None
