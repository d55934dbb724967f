"""The step that turns a run's file into its grade."""

from pathlib import Path

from django.conf import settings
from django.db import transaction

from graders import Evaluation
from graders.isolated import evaluate_isolated
from webapp.competitions.models import CompetitionVersion
from webapp.entries.lifecycle import move
from webapp.entries.models import Grade, Reason, Run, RunState


def grade_run(run: Run) -> None:
    if run.state != RunState.GRADING:
        return
    if run.submission:
        evaluation = evaluate_isolated(
            run.version.grader,
            Path(run.submission.path),
            run.version.data.answers_path,
            memory_bytes=settings.GRADING_MEMORY_BYTES,
            seconds=settings.GRADING_SECONDS,
        )
        grade = grade_of(evaluation, run.version)
    else:
        grade = Grade(made=False, above_median=False, problems=[run.submission_problem])
    with transaction.atomic():
        grade.run = run
        grade.save()  # first, so that the standings see it
        if not move(run, RunState.FINISHED):
            transaction.set_rollback(True)


def grade_of(evaluation: Evaluation, version: CompetitionVersion) -> Grade:
    return Grade(
        made=True,
        score=evaluation.score,
        medal=version.thresholds.medal(evaluation.score) or "",
        above_median=version.thresholds.is_above_median(evaluation.score),
        problems=list(evaluation.problems),
        notices=list(evaluation.notices),
    )


def fail_grading(run: Run, error: Exception) -> None:
    # The error may describe the answers, so it stays in the server's log.
    sentence = "Grading failed on our side. The file is kept, and an operator can retry."
    move(run, RunState.FAILED, reason_code=Reason.OUR_FAULT, reason=sentence)
