"""The figures that other processes record so that any web process can report them."""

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
SWEEP_HEARTBEAT_SECONDS = 5
GRADING_BOUNDS_S = (0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0)
INFINITY_S = 1e9  # stands for infinity, which not every database or file format keeps

_next_heartbeat = 0.0


def record_sweep_heartbeat() -> None:
    """Note that the sweep is alive. Call it in each round: it writes only every few seconds."""
    global _next_heartbeat
    if time.monotonic() >= _next_heartbeat:
        Heartbeat.objects.update_or_create(service=SWEEP, defaults={"seen_at": timezone.now()})
        _next_heartbeat = time.monotonic() + SWEEP_HEARTBEAT_SECONDS


@contextmanager
def timed_grading() -> Iterator[None]:
    """Record how long the block takes, even if it fails, unless the grading is postponed."""
    start, is_postponed = time.monotonic(), False
    try:
        yield
    except GradersBusy:
        is_postponed = True
        raise
    finally:
        if not is_postponed:
            record_grading_time(time.monotonic() - start)


def record_grading_time(seconds: float) -> None:
    bound = next((each for each in GRADING_BOUNDS_S if seconds <= each), INFINITY_S)
    bucket = GradingTimes.objects.filter(up_to_s=bound)
    try:
        while not bucket.update(count=F("count") + 1, total_s=F("total_s") + seconds):
            GradingTimes.objects.bulk_create([GradingTimes(up_to_s=bound)], ignore_conflicts=True)
    except DatabaseError:  # no grade may depend on this
        logger.warning("A grading's time was not recorded", exc_info=True)
