"""The only place where a run's state changes.

    queued → running → grading → finished        an upload begins at grading
       │        ├─────────┴────→ failed
       └────────┴──────────────→ cancelled

A failed run moves only when an operator retries it, or closes it as cancelled.
"""

import logging

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp.boards.standings import refresh_standings
from webapp.entries.models import FINAL_STATES, Entry, Run, RunState
from webapp.submissions.endings import note_ending

logger = logging.getLogger(__name__)

MOVES = {
    RunState.QUEUED: {RunState.RUNNING, RunState.GRADING, RunState.CANCELLED},
    RunState.RUNNING: {RunState.GRADING, RunState.FAILED, RunState.CANCELLED},
    RunState.GRADING: {RunState.FINISHED, RunState.FAILED},
    RunState.FAILED: {RunState.QUEUED, RunState.GRADING, RunState.CANCELLED},
}


def move(run: Run, to: RunState, *, retry: bool = False, **changes: object) -> bool:
    """Move a run by conditional update. False when its state no longer allows that."""
    moved = move_all(run.entry_id, Run.objects.filter(pk=run.pk), to, retry=retry, **changes)
    if moved:
        logger.info("Run %s is %s", run.pk, to)
    return moved > 0


@transaction.atomic
def move_all(
    entry_id: int, runs: QuerySet[Run], to: RunState, *, retry: bool = False, **changes: object
) -> int:
    """Move those of an entry's runs whose state allows it, and count them."""
    sources = [
        state
        for state, moves in MOVES.items()
        if to in moves and retry == (state == RunState.FAILED)
    ]
    # The entry before its runs, as everyone takes them: the other order can deadlock.
    list(Entry.objects.select_for_update(no_key=True).filter(pk=entry_id).values_list("pk"))
    ended_at = timezone.now() if to in FINAL_STATES else None
    moved = runs.filter(state__in=sources).update(
        state=to, ended_at=ended_at, needs_attempt=to == RunState.QUEUED, **changes
    )
    if moved and to in FINAL_STATES:
        note_ending(entry_id)
    elif moved and retry:
        refresh_standings(entry_id)
    return moved
