"""Reading a run's log, and following it while the agent works."""

import time
from collections.abc import Callable

from medalboard.client import describing
from medalboard.client.connection import Connection, Json
from medalboard.client.ids import Id
from medalboard.client.lookups import read
from medalboard.client.moving_tail import MovingTail, is_full
from medalboard.client.watching import looks
from medalboard.terminal import counted, note, with_newlines

WORKING = ("queued", "running")
LIVE_ATTEMPTS = ("starting", "running")
STOPPING_SECONDS = 120


def read_log(connection: Connection, run: Id) -> str:
    def attempt() -> str:
        with connection.fetch(f"{run.path}log/") as response:
            return response.content.decode(errors="replace")

    return connection.persist(attempt)


def follow_log(connection: Connection, run: Id, show: Callable[[str], object]) -> Json:
    """Show each line once, and give the run when its agent has ended."""
    tail, attempt, last_look, said, had_gap = MovingTail(), 0, "", "", False
    row = read(connection, run)
    for _ in looks(connection, longest_pause_s=2):
        # The log first: if the run is still working afterwards, this was a tail.
        look = read_log(connection, run) if row["state"] in WORKING else ""
        row = read(connection, run)
        if row["state"] not in WORKING:
            break
        if not look and said != (said := describing.progress(run, row)):
            note(said)
        if look == last_look:
            continue
        latest = len(_attempts(connection, run))
        if attempt and latest != attempt:
            note(f"The site lost that attempt. The log of attempt {latest} follows.")
            tail, attempt, last_look = MovingTail(), latest, ""
            continue  # this look may be of either attempt
        attempt, last_look = latest, look
        step = tail.step(with_newlines(look), is_full=is_full(look))
        if step.after_gap:
            had_gap = True
            note("[Lines are missing here. They follow when the run ends.]")
        show(step.text)

    attempts = _await_storing(connection, run)
    if attempt and attempts != attempt:
        note(f"The site lost that attempt. The log of attempt {attempts} follows.")
        tail = MovingTail()
    remainder = tail.finish(with_newlines(read_log(connection, run)))
    if had_gap and not remainder.is_whole:
        note("[The site keeps only the end of so long a log, so some missing lines are gone.]")
    if remainder.missed:
        note(f"[Missed earlier: {counted(len(remainder.missed.splitlines()), 'line')}]")
        show(remainder.missed)
        note("[End of the missed lines]")
    show(remainder.rest)
    return row


def _attempts(connection: Connection, run: Id) -> list[Json]:
    return list(connection.each(f"{run.path}attempts/"))


def _await_storing(connection: Connection, run: Id) -> int:
    """A cancelled run's log is stored only once its agent has stopped. Counts the attempts."""
    give_up = time.monotonic() + STOPPING_SECONDS
    for _ in looks(connection, longest_pause_s=2):
        attempts = _attempts(connection, run)
        if not any(each["state"] in LIVE_ATTEMPTS for each in attempts):
            break
        if time.monotonic() > give_up:
            note(f"[Its agent has not stopped yet. `medalboard logs {run}` will have it all.]")
            break
    return len(attempts)
