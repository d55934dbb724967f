"""Stopping this site's containers when the site stops."""

from contextlib import suppress

from django.conf import settings

from benchmark.sandbox.engine import engine
from benchmark.sandbox.errors import EngineUnavailable, SandboxFault
from benchmark.sandbox.sandbox import Sandbox
from benchmark.sandbox.workspace import workspace_names
from webapp.workers import outcomes
from webapp.workers.models import LIVE_STATES, Attempt, AttemptState


def stop_sandboxes() -> int:
    """Call it with no worker running. Gives the number of runs that will begin again.

    An agent that has had its time keeps its result. Any other has lost nothing but time: its
    attempt does not count as lost.
    """
    stopped = 0
    if not workspace_names(settings.SANDBOX_ROOT):
        return stopped
    with suppress(EngineUnavailable), engine() as client:
        for attempt in Attempt.objects.filter(state__in=LIVE_STATES):
            sandbox = Sandbox(client, settings.SANDBOX_ROOT, attempt.sandbox_name)
            with suppress(SandboxFault):
                if attempt.state == AttemptState.RUNNING and sandbox.stop_if_late():
                    outcomes.record_result(attempt, sandbox.collect())
            if attempt.state in LIVE_STATES:
                outcomes.stop(attempt, "The site was shut down.")
                stopped += 1
        for name in workspace_names(settings.SANDBOX_ROOT):
            Sandbox(client, settings.SANDBOX_ROOT, name).remove()
    return stopped
