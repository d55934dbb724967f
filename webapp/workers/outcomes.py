"""How an attempt ends, and what that means for its run."""

from contextlib import ExitStack

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from benchmark.sandbox.contract import SUBMISSION
from benchmark.sandbox.job import Ending, Result, SubmissionFound
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.core.steps import schedule
from webapp.core.uploads import sha256_of, stored
from webapp.entries.lifecycle import move
from webapp.entries.models import Reason, Run, RunState
from webapp.workers.models import LIVE_STATES, Attempt, AttemptState

MAX_LOST_ATTEMPTS = 3

ENDINGS = {
    Ending.DEADLINE: (
        Reason.DEADLINE,
        "The agent reached its time limit. Its file counts as it stood at the deadline.",
    ),
    Ending.OUT_OF_MEMORY: (Reason.OUT_OF_MEMORY, "The agent ran out of memory."),
    Ending.OUT_OF_DISK: (Reason.OUT_OF_DISK, "The agent was stopped for passing its disk limit."),
}
SUBMISSION_PROBLEMS = {
    SubmissionFound.MISSING: f"The agent left no file at {SUBMISSION}.",
    SubmissionFound.IRREGULAR: f"{SUBMISSION} is not a regular file. Links are not followed.",
    SubmissionFound.TOO_LARGE: f"{SUBMISSION} is over {filesizeformat(MAX_SUBMISSION_BYTES)}.",
}


class _TooLate(Exception):
    """The run was cancelled, or the attempt given up, while its result was being stored."""


def record_result(attempt: Attempt, result: Result) -> None:
    code, sentence = _explain(result)
    changes = {"reason_code": code, "reason": sentence}
    try:
        with ExitStack() as files:
            changes["log"] = files.enter_context(stored(ContentFile(result.log.encode()), "logs"))
            kept = files.enter_context(File(result.kept_files.open("rb")))
            changes["kept_files"] = files.enter_context(stored(kept, "kept"))
            if result.submission:
                submission = files.enter_context(File(result.submission.open("rb")))
                changes["submission_sha256"] = sha256_of(submission)
                changes["submission"] = files.enter_context(stored(submission, "submissions"))
            else:
                changes["submission_problem"] = SUBMISSION_PROBLEMS[result.found]
            with transaction.atomic():
                ending = {
                    "exit_code": result.exit_code,
                    "ended_at": result.ended_at,
                    "log_tail": "",
                }
                ended = _end(attempt, AttemptState.ENDED, **ending)
                if not (ended and _send_to_grading(attempt.run, **changes)):
                    raise _TooLate
    except _TooLate:
        stop(attempt, "Its result came too late to count.")


@transaction.atomic
def record_failed_start(attempt: Attempt, why: str) -> None:
    if _end(attempt, AttemptState.ENDED):
        judge_unstartable(attempt.run, why)


def judge_unstartable(run: Run, why: str) -> None:
    """An image that cannot start is its owner's fault, so the run finishes without a score."""
    problem = "The agent never started, so there is no file."
    _send_to_grading(run, reason_code=Reason.CANNOT_START, reason=why, submission_problem=problem)


def stop(attempt: Attempt, note: str) -> None:
    _end(attempt, AttemptState.STOPPED, note=note)


@transaction.atomic
def lose(attempt: Attempt, note: str) -> None:
    """Our fault. The run is placed again, until too many attempts have been lost."""
    if not _end(attempt, AttemptState.LOST, note=note):
        return
    lost = attempt.run.attempts.filter(state=AttemptState.LOST).count()
    if lost % MAX_LOST_ATTEMPTS == 0:  # an operator's retry grants as many again
        sentence = f"{lost} attempts were lost through faults of ours. An operator can retry it."
        move(attempt.run, RunState.FAILED, reason_code=Reason.OUR_FAULT, reason=sentence)


def _end(attempt: Attempt, state: AttemptState, **changes: object) -> bool:
    live = Attempt.objects.filter(pk=attempt.pk, state__in=LIVE_STATES)
    ended = live.update(state=state, **{"ended_at": timezone.now(), **changes})
    attempt.refresh_from_db(fields=["state"])
    return bool(ended)


@transaction.atomic
def _send_to_grading(run: Run, **changes: str) -> bool:
    moved = move(run, RunState.GRADING, retry=False, **changes)
    if moved:
        schedule(run)
    return moved


def _explain(result: Result) -> tuple[str, str]:
    if result.ending in ENDINGS:
        code, sentence = ENDINGS[result.ending]
    elif result.exit_code:
        code, sentence = Reason.CRASHED, f"The agent exited with status {result.exit_code}."
    else:
        code, sentence = Reason.EXITED, "The agent exited normally."
    if not result.kept_whole:
        sentence += " Some of its logs or code were past the size limit, and were not kept."
    return code, sentence
