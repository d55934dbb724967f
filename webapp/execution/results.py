"""Storing what an agent leaves."""

import math
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction

from benchmark.sandbox.collecting import SUBMISSION_PROBLEMS
from benchmark.sandbox.job import Ending, Records, Result
from webapp.core.uploads import sha256_of, stored
from webapp.entries.models import Reason, Run, Snapshot
from webapp.entries.models.run import NOT_ALL_KEPT
from webapp.execution import outcomes
from webapp.execution.jobs import limits_of
from webapp.workers import spending
from webapp.workers.models import Attempt, AttemptState

ENDINGS = {
    Ending.DEADLINE: (
        Reason.DEADLINE,
        "The agent reached its time limit. Its file counts as it stood at the deadline.",
    ),
    Ending.OUT_OF_MEMORY: (Reason.OUT_OF_MEMORY, "The agent ran out of memory."),
    Ending.OUT_OF_DISK: (Reason.OUT_OF_DISK, "The agent was stopped for passing its disk limit."),
}


class _TooLate(Exception):
    """The run was cancelled, or the attempt given up, while its result was being stored."""


def record_result(attempt: Attempt, result: Result) -> None:
    run = attempt.run
    code, sentence = _explain(result)
    assert attempt.started_at is not None
    lifetime = math.ceil((result.ended_at - attempt.started_at) / timedelta(seconds=1))
    changes: dict[str, object] = {
        "reason_code": code,
        "reason": sentence,
        "final_at_s": min(max(lifetime, 0), limits_of(run.entry).time_limit_s),
    }
    try:
        with ExitStack() as files:  # which are deleted again if the block fails
            changes |= _stored_records(run, result.records, files)
            if result.submission:
                changes["submission_sha256"] = _sha256(result.submission)
                changes["submission"] = _store(result.submission, "submissions", files)
            else:
                changes["submission_problem"] = SUBMISSION_PROBLEMS[result.found]
            snapshots = _stored_snapshots(run, result, files)
            with transaction.atomic():
                ending = {"exit_code": result.exit_code, "ended_at": result.ended_at}
                ended = outcomes.end(attempt, AttemptState.ENDED, log_tail="", **ending)
                if not (ended and outcomes.send_to_grading(run, **changes)):
                    raise _TooLate
                Snapshot.objects.bulk_create(snapshots)
                spending.update_cost(run.entry_id)
    except _TooLate:
        outcomes.stop(attempt, "Its result came too late to count.")


def record_cancellation(attempt: Attempt, records: Records | None) -> None:
    """The logs and code are kept. The file is never graded."""
    with ExitStack() as files:
        changes = _stored_records(attempt.run, records, files) if records else {}
        with transaction.atomic():
            Run.objects.filter(pk=attempt.run_id).update(**changes)
            outcomes.stop(attempt, "The run was cancelled.")


def _stored_records(run: Run, records: Records, files: ExitStack) -> dict[str, object]:
    assert run.entry.agent is not None
    log = ContentFile(run.entry.agent.masked(records.log).encode())
    return {
        "log": files.enter_context(stored(log, "logs")),
        "kept_files": _store(records.kept_files, "kept", files),
        "lost_records": not records.kept_whole,
        "transcript": _store(records.transcript, "transcripts", files),
    }


def _stored_snapshots(run: Run, result: Result, files: ExitStack) -> list[Snapshot]:
    """Only those that differ from the one before."""
    snapshots, previous = [], ""
    for each in result.snapshots:
        sha256 = _sha256(each.file) if each.file else ""
        if sha256 != previous:
            name = _store(each.file, "snapshots", files)
            snapshots.append(Snapshot(run=run, at_s=each.at_s, file=name, sha256=sha256))
        previous = sha256
    return snapshots


def _store(path: Path | None, folder: str, files: ExitStack) -> str:
    if path is None:
        return ""
    with File(path.open("rb")) as file:
        return files.enter_context(stored(file, folder))


def _sha256(path: Path) -> str:
    with File(path.open("rb")) as file:
        return sha256_of(file)


def _explain(result: Result) -> tuple[str, str]:
    if result.ending in ENDINGS:
        code, sentence = ENDINGS[result.ending]
    elif result.exit_code:
        code, sentence = Reason.CRASHED, f"The agent exited with status {result.exit_code}."
    else:
        code, sentence = Reason.EXITED, "The agent exited normally."
    if not result.records.kept_whole:
        sentence += f" {NOT_ALL_KEPT}"
    return code, sentence
