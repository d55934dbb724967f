"""The steps of an attempt: launch, watch, collect, and clear away."""

import logging

import docker
from django.conf import settings
from django.db import DatabaseError

from benchmark.sandbox.contract import grace_seconds
from benchmark.sandbox.engine import engine
from benchmark.sandbox.errors import BadImage, EngineUnavailable, Fault, SandboxFault
from benchmark.sandbox.gpus import DriverMismatch, working_gpus
from benchmark.sandbox.sandbox import Sandbox
from webapp.core.chores import survive
from webapp.core.files import NoRoomForCopy, StorageOutage, is_disk_full
from webapp.datasets.errors import DataPending
from webapp.entries.models import Reason, RunState
from webapp.execution import monitoring, outcomes, results
from webapp.execution.hosting import send_heartbeat
from webapp.execution.jobs import job_of, limits_of, waiting_for_engine
from webapp.workers import spending
from webapp.workers.models import LIVE_STATES, Attempt, AttemptState

logger = logging.getLogger(__name__)

ENGINE_RETRY_SECONDS = 3
DATA_RETRY_SECONDS = 1
STORE_RETRY_SECONDS = 10
CLEAR_RETRY_SECONDS = 60
MIN_WATCH_SECONDS = 0.3
MAX_WATCH_SECONDS = 5
MAY_PASS = (Fault.ERROR, Fault.GPU_LOST)  # so the step is tried again before days of work are void


def advance_attempt(attempt: Attempt) -> float | None:
    try:
        with engine() as client:
            sandbox = Sandbox(client, settings.SANDBOX_ROOT, attempt.sandbox_name)
            if attempt.state in LIVE_STATES:
                _advance(client, sandbox, attempt)
            if attempt.state in LIVE_STATES:
                return _until_next_look(attempt)
            monitoring.note_usage(attempt, sandbox)
            spending.update_cost(attempt.run.entry_id)
            sandbox.remove()  # only now: until its result is stored, the sandbox is the only copy
            return None
    except EngineUnavailable as error:
        if attempt.state in LIVE_STATES:
            outcomes.say(attempt, waiting_for_engine(error), Reason.WAITING_FOR_ENGINE)
        return ENGINE_RETRY_SECONDS
    except DatabaseError:
        logger.exception("%s waits for the database", attempt)
        return STORE_RETRY_SECONDS
    except DataPending as pending:
        outcomes.say(attempt, str(pending), Reason.WAITING_FOR_DATA)
        return DATA_RETRY_SECONDS
    except StorageOutage as error:
        logger.warning("%s waits for storage. %s", attempt, error)
        code = Reason.WAITING_FOR_DISK if isinstance(error, NoRoomForCopy) else ""
        outcomes.say(attempt, error.sentence, code)
        return STORE_RETRY_SECONDS
    except OSError as error:
        if not is_disk_full(error):
            raise
        outcomes.say(attempt, NoRoomForCopy.sentence, Reason.WAITING_FOR_DISK)
        return STORE_RETRY_SECONDS


def give_up_attempt(attempt: Attempt, error: Exception) -> float:
    """Void the attempt. Its next step clears the sandbox away."""
    if attempt.state not in LIVE_STATES:
        return CLEAR_RETRY_SECONDS
    fault = error.fault if isinstance(error, SandboxFault) else Fault.ERROR
    _lose(attempt, str(error) or type(error).__name__, fault)
    return 0


def _advance(client: docker.DockerClient, sandbox: Sandbox, attempt: Attempt) -> None:
    if attempt.run.state == RunState.CANCELLED:
        results.record_cancellation(attempt, sandbox.abort())
        return
    try:
        _require_gpus(attempt)
        if attempt.state == AttemptState.STARTING:
            _launch(client, sandbox, attempt)
        if attempt.state == AttemptState.RUNNING:
            _watch(sandbox, attempt)
    except SandboxFault as error:
        if error.fault in MAY_PASS:
            raise
        _lose(attempt, str(error), error.fault)


def _lose(attempt: Attempt, note: str, fault: Fault) -> None:
    # The run is placed again at once, and the last heartbeat may not show the full disk or the
    # lost GPU yet. One fault would then use up all its attempts.
    survive(send_heartbeat)
    monitoring.note_spending(attempt)  # which decides whether there is money for another
    outcomes.lose(attempt, note, fault)


def _require_gpus(attempt: Attempt) -> None:
    if not attempt.gpus:
        return
    try:
        working = {gpu.uuid for gpu in working_gpus()}
    except DriverMismatch:  # containers that have started keep the libraries that they were given
        return
    for gpu in attempt.gpu_list:
        if gpu.uuid not in working:
            raise SandboxFault(f"{gpu.uuid} no longer answers.", Fault.GPU_LOST)


def _launch(client: docker.DockerClient, sandbox: Sandbox, attempt: Attempt) -> None:
    try:
        started_at = sandbox.launch(job_of(client, attempt))
    except BadImage as error:
        outcomes.record_failed_start(attempt, str(error))
        return
    starting = Attempt.objects.filter(pk=attempt.pk, state=AttemptState.STARTING)
    starting.update(state=AttemptState.RUNNING, started_at=started_at)
    attempt.refresh_from_db(fields=["state", "started_at"])


def _watch(sandbox: Sandbox, attempt: Attempt) -> None:
    if sandbox.has_ended(limits_of(attempt.run.entry)):
        monitoring.note_usage(attempt, sandbox)
        results.record_result(attempt, sandbox.collect())
    else:
        outcomes.say(attempt, "The agent is at work.")
        monitoring.look_in(attempt, sandbox)


def _until_next_look(attempt: Attempt) -> float:
    """Often at first, since many agents end within seconds, and again when time is up."""
    limits = limits_of(attempt.run.entry)
    age = attempt.age_s
    left = limits.time_limit_s + grace_seconds(limits.time_limit_s) - age
    return max(min(age / 20, left, MAX_WATCH_SECONDS), MIN_WATCH_SECONDS)
