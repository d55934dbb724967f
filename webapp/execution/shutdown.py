"""Stopping this worker's containers when it stops."""

from contextlib import suppress

from django.conf import settings

from benchmark.sandbox.engine import engine
from benchmark.sandbox.errors import EngineUnavailable, SandboxFault
from benchmark.sandbox.sandbox import Sandbox
from benchmark.sandbox.workspace import workspace_names
from webapp.core.files import StorageOutage
from webapp.execution import monitoring, outcomes, results
from webapp.workers import spending
from webapp.workers.membership import our_row
from webapp.workers.models import LIVE_STATES, Attempt, AttemptState


def sign_off() -> None:
    """So that no run is placed here in the seconds before its silence would show."""
    our_row().update(seen_at=None)


def stop_sandboxes() -> int:
    """Call it with the worker stopped. Gives the number of runs that were cut short.

    An agent that has had its time keeps its result. Any other has lost nothing but time: its
    attempt does not count as lost.
    """
    stopped = 0
    here = Attempt.objects.filter(worker=settings.WORKER_NAME)
    if not (workspace_names(settings.SANDBOX_ROOT) or here.holding().exists()):
        return stopped
    with suppress(EngineUnavailable), engine() as client:
        uncollected = set()
        for attempt in here.filter(state__in=LIVE_STATES):
            sandbox = Sandbox(client, settings.SANDBOX_ROOT, attempt.sandbox_name)
            monitoring.note_usage(attempt, sandbox)
            try:
                with suppress(SandboxFault):
                    if attempt.state == AttemptState.RUNNING and sandbox.stop_if_late():
                        results.record_result(attempt, sandbox.collect())
            except StorageOutage:  # its result waits in its sandbox for the next start
                uncollected.add(attempt.sandbox_name)
                continue
            if attempt.state in LIVE_STATES:
                outcomes.stop(attempt, "Its worker was shut down.")
                stopped += 1
            spending.update_cost(attempt.run.entry_id)
        for name in set(workspace_names(settings.SANDBOX_ROOT)) - uncollected:
            Sandbox(client, settings.SANDBOX_ROOT, name).remove()
        here.holding().exclude(state__in=LIVE_STATES).update(due_at=None)
    return stopped
