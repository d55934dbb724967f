"""When the kernel killed a process for memory. It counts these for the whole host."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

COUNTERS = Path("/proc/vmstat")
PAUSE_SECONDS = 0.2
MAX_MOMENTS = 1000


def kills() -> int | None:
    """None under a runtime that does not count them."""
    try:
        return int(dict(line.split() for line in COUNTERS.read_text().splitlines())["oom_kill"])
    except (OSError, ValueError, KeyError):
        return None


def note_forever(counted: int, report: Callable[[str], None]) -> None:
    # More than the last is kept, since a worker that was down collects late.
    moments: deque[float] = deque(maxlen=MAX_MOMENTS)
    while True:
        time.sleep(PAUSE_SECONDS)
        if (count := kills() or 0) > counted:
            moments.append(time.time())
            with suppress(OSError):
                report(" ".join(map(str, moments)))
            counted = count
