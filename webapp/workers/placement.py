"""Gives waiting runs an attempt where there is room, oldest first, and tells the rest why not."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Sum

from benchmark.sandbox.engine import PING_SECONDS, Capacity, capacity, engine
from benchmark.sandbox.errors import EngineUnavailable
from webapp.core.steps import schedule
from webapp.entries.lifecycle import move
from webapp.entries.models import Agent, AgentState, Reason, Run, RunState, Track
from webapp.workers.jobs import waiting_for_engine
from webapp.workers.models import LIVE_STATES, Attempt
from webapp.workers.outcomes import judge_unstartable

MIB = 1024**2


def place_runs() -> None:
    live = Attempt.objects.filter(run=OuterRef("pk"), state__in=LIVE_STATES)
    waiting = Run.objects.filter(~Exists(live), state__in=[RunState.QUEUED, RunState.RUNNING])
    if not waiting.exists():
        return
    for agent in Agent.objects.filter(
        state=AgentState.REJECTED, entries__runs__in=waiting
    ).distinct():
        for run in waiting.filter(entry__agent=agent):
            judge_unstartable(run, agent.reason)

    try:
        with engine(timeout=PING_SECONDS) as client:
            host = capacity(client)
    except EngineUnavailable as error:
        _explain(waiting, Reason.WAITING_FOR_ENGINE, waiting_for_engine(error))
        return

    unchecked = waiting.filter(entry__agent__state=AgentState.CHECKING)
    _explain(unchecked, Reason.WAITING_FOR_IMAGE, "Waiting for the agent's image to be checked.")
    ready = waiting.filter(entry__agent__state=AgentState.READY)
    sentence = "Waiting for an operator to install the competition's data again."
    _explain(ready.filter(version__data=None), Reason.WAITING_FOR_DATA, sentence)
    ready = ready.exclude(version__data=None)

    for track in Track.objects.all():
        if not _fits(track, host, cpus_used=0, memory_mb_used=0):
            sentence = f"Waiting for a larger machine: the track needs {track.hardware}."
            _explain(ready.filter(entry__track=track), Reason.WAITING_FOR_ROOM, sentence)
            ready = ready.exclude(entry__track=track)

    while _place_oldest(ready, host):
        pass
    _explain(ready, Reason.WAITING_FOR_ROOM, "Waiting for earlier runs to free CPUs and memory.")


@transaction.atomic
def _place_oldest(ready: QuerySet[Run], host: Capacity) -> bool:
    """No run overtakes, so that a large track is not starved by small ones."""
    run = ready.select_related("entry__track").first()
    if run is None or run.entry.track is None:
        return False
    used = Attempt.objects.filter(state__in=LIVE_STATES).aggregate(
        cpus_used=Sum("run__entry__track__cpus", default=0),
        memory_mb_used=Sum("run__entry__track__memory_mb", default=0),
    )
    if not _fits(run.entry.track, host, **used):
        return False
    move(run, RunState.RUNNING)  # it is already, if an earlier attempt was lost
    running = Run.objects.filter(pk=run.pk, state=RunState.RUNNING)
    if running.update(reason_code="", reason="Its sandbox is starting."):
        schedule(run.attempts.create(number=run.attempts.count() + 1))
    return True


def _fits(track: Track, host: Capacity, *, cpus_used: int, memory_mb_used: int) -> bool:
    memory_bytes = (memory_mb_used + track.memory_mb) * MIB
    return cpus_used + track.cpus <= host.cpus and memory_bytes <= host.memory_bytes


def _explain(runs: QuerySet[Run], code: Reason, sentence: str) -> None:
    outdated = runs.exclude(reason=sentence)
    if outdated.exists():  # an update would take SQLite's write lock, even for no rows
        outdated.update(reason_code=code, reason=sentence)
