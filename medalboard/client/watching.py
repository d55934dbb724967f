"""Waiting for the site to finish something."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from medalboard.client.connection import Connection, Json
from medalboard.terminal import note, one_line

T = TypeVar("T")

UNDER_WAY = ("queued", "running", "grading", "checking", "unpacking")
FIRST_LOOK_S = 0.3
SLOWDOWN = 1.25


def is_under_way(row: Json) -> bool:
    """For an entry, a run, an agent, an archive or a format check."""
    if "run_counts" in row:
        return any(row["run_counts"].get(state) for state in UNDER_WAY)
    return row["state"] in UNDER_WAY


def looks(connection: Connection, *, longest_pause_s: float) -> Iterator[None]:
    """Often at first, since much ends within seconds."""
    connection.watch_from_now_on()
    pause = FIRST_LOOK_S
    while True:
        yield
        time.sleep(pause)
        pause = min(pause * SLOWDOWN, longest_pause_s)


def wait_for(
    connection: Connection, look: Callable[[], T], progress: Callable[[T], str | None]
) -> T:
    """Look until `progress` has nothing to tell, and note each change meanwhile."""
    said = ""
    for _ in looks(connection, longest_pause_s=10):
        seen = look()
        if (line := progress(seen)) is None:
            return seen
        if line != said:
            note(f"{time.strftime('%H:%M:%S')} {one_line(line)}")
        said = line
    raise AssertionError("looks() has no end")
