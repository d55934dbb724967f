"""What other processes write down so that any web process can report it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DatabaseError
from django.db.models import F
from django.utils import timezone

from graders.isolated import GradersBusy
from webapp.core.models import GradingTimes, Heartbeat

logger = logging.getLogger(__name__)

SWEEP = "sweep"
PULSE_SECONDS = 5
GRADING_BOUNDS_S = (0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0)
BEYOND_S = 1e9  # stands for infinity, which not every database or file format keeps

_next_pulse = 0.0


def note_sweep() -> None:
    """Call it in each round of the sweep. It writes only every few seconds."""
    global _next_pulse
    if time.monotonic() >= _next_pulse:
        Heartbeat.objects.update_or_create(service=SWEEP, defaults={"seen_at": timezone.now()})
        _next_pulse = time.monotonic() + PULSE_SECONDS


@contextmanager
def timed_grading() -> Iterator[None]:
    """A grading that fails counts too: it took a grader's time. One that is postponed does not."""
    start, is_postponed = time.monotonic(), False
    try:
        yield
    except GradersBusy:
        is_postponed = True
        raise
    finally:
        if not is_postponed:
            note_grading(time.monotonic() - start)


def note_grading(seconds: float) -> None:
    bound = next((each for each in GRADING_BOUNDS_S if seconds <= each), BEYOND_S)
    bucket = GradingTimes.objects.filter(up_to_s=bound)
    try:
        while not bucket.update(count=F("count") + 1, total_s=F("total_s") + seconds):
            GradingTimes.objects.bulk_create([GradingTimes(up_to_s=bound)], ignore_conflicts=True)
    except DatabaseError:  # no grade may depend on this
        logger.warning("A grading's time was not recorded", exc_info=True)
