"""The only place where a run's state changes.

    queued → running → grading → finished        an upload begins at grading
       │        │         └────→ failed
       └────────┴──────────────→ cancelled

A failed run goes back only when an operator retries it.
"""

import logging

from django.db import transaction
from django.utils import timezone

from webapp.boards.standings import refresh_standings
from webapp.entries.models import FINAL_STATES, Run, RunState

logger = logging.getLogger(__name__)

MOVES = {
    RunState.QUEUED: {RunState.RUNNING, RunState.GRADING, RunState.CANCELLED},
    RunState.RUNNING: {RunState.GRADING, RunState.FAILED, RunState.CANCELLED},
    RunState.GRADING: {RunState.FINISHED, RunState.FAILED},
    RunState.FAILED: {RunState.QUEUED, RunState.GRADING},
}


@transaction.atomic
def move(run: Run, to: RunState, *, retry: bool = False, **changes: object) -> bool:
    """Move a run by conditional update. False when its state no longer allows that."""
    sources = [
        state
        for state, moves in MOVES.items()
        if to in moves and retry == (state == RunState.FAILED)
    ]
    ended_at = timezone.now() if to in FINAL_STATES else None
    runs = Run.objects.filter(pk=run.pk, state__in=sources)
    if not runs.update(state=to, ended_at=ended_at, **changes):
        return False
    logger.info("Run %s is %s", run.pk, to)
    if to in FINAL_STATES or retry:
        refresh_standings(run.entry_id)
    return True
