"""The steps of an attempt: launch, watch, collect, and clear away."""

from datetime import timedelta

import docker
from django.conf import settings
from django.utils import timezone

from benchmark.sandbox.contract import grace_seconds
from benchmark.sandbox.engine import engine
from benchmark.sandbox.errors import BadImage, EngineUnavailable
from benchmark.sandbox.sandbox import Sandbox
from webapp.entries.models import Reason, Run, RunState
from webapp.workers import outcomes
from webapp.workers.jobs import limits_of, prepare_job, waiting_for_engine
from webapp.workers.models import LIVE_STATES, Attempt, AttemptState

ENGINE_RETRY_SECONDS = 3
CLEAR_RETRY_SECONDS = 60
MIN_WATCH_SECONDS = 0.5
MAX_WATCH_SECONDS = 5
LIVE_LOG_LINES = 500
LIVE_LOG_CHARACTERS = 64 * 1024


def advance_attempt(attempt: Attempt) -> float | None:
    try:
        with engine() as client:
            sandbox = Sandbox(client, settings.SANDBOX_ROOT, attempt.sandbox_name)
            if attempt.run.state == RunState.CANCELLED:
                outcomes.stop(attempt, "The run was cancelled.")
            if attempt.state == AttemptState.STARTING:
                _launch(client, sandbox, attempt)
            if attempt.state == AttemptState.RUNNING:
                _watch(sandbox, attempt)
            if attempt.state in LIVE_STATES:
                return _until_next_look(attempt)
            sandbox.remove()  # only now: until its result is stored, the sandbox is the only copy
            return None
    except EngineUnavailable as error:
        if attempt.state in LIVE_STATES:
            _say(attempt, waiting_for_engine(error), Reason.WAITING_FOR_ENGINE)
        return ENGINE_RETRY_SECONDS


def give_up_attempt(attempt: Attempt, error: Exception) -> float:
    """Void the attempt. Its next step clears the sandbox away."""
    if attempt.state not in LIVE_STATES:
        return CLEAR_RETRY_SECONDS
    outcomes.lose(attempt, str(error) or type(error).__name__)
    return 0


def _launch(client: docker.DockerClient, sandbox: Sandbox, attempt: Attempt) -> None:
    run = attempt.run
    assert run.entry.agent is not None
    try:
        job = prepare_job(
            client,
            agent=run.entry.agent,
            version=run.version,
            seed=run.seed,
            limits=limits_of(run.entry),
        )
        started_at = sandbox.launch(job)
    except BadImage as error:
        outcomes.record_failed_start(attempt, str(error))
        return
    starting = Attempt.objects.filter(pk=attempt.pk, state=AttemptState.STARTING)
    starting.update(state=AttemptState.RUNNING, started_at=started_at)
    attempt.refresh_from_db(fields=["state", "started_at"])


def _watch(sandbox: Sandbox, attempt: Attempt) -> None:
    if sandbox.has_ended(limits_of(attempt.run.entry)):
        outcomes.record_result(attempt, sandbox.collect())
        return
    _say(attempt, "The agent is at work.")
    tail = sandbox.log(last_lines=LIVE_LOG_LINES)[-LIVE_LOG_CHARACTERS:]
    if tail != attempt.log_tail:
        Attempt.objects.filter(pk=attempt.pk).update(log_tail=tail)


def _until_next_look(attempt: Attempt) -> float:
    """Often at first, since many agents end within seconds, and again when time is up."""
    limits = limits_of(attempt.run.entry)
    age = (timezone.now() - (attempt.started_at or timezone.now())) / timedelta(seconds=1)
    left = limits.time_limit_s + grace_seconds(limits.time_limit_s) - age
    return max(min(age / 20, left, MAX_WATCH_SECONDS), MIN_WATCH_SECONDS)


def _say(attempt: Attempt, sentence: str, code: str = "") -> None:
    if attempt.run.reason != sentence:
        running = Run.objects.filter(pk=attempt.run_id, state=RunState.RUNNING)
        running.update(reason=sentence, reason_code=code)
