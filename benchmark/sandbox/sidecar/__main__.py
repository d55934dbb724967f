"""Prepare /home, relay to the gateway, watch the disk, and copy the submission on time.

The deadline is kept here, not in the worker, so that a busy or dead worker gives no extra time.
"""

import json
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from . import home, memory, protocol, relay, routing

HOME = Path(protocol.HOME)
CONTROL = Path(protocol.CONTROL)
FULL_BELOW_BYTES = 8 * 1024**2
ALARM_BYTES = 64
MAX_SNAPSHOTS_BYTES = 20 * 1024**3


def report(name: str, value: object) -> None:
    temporary = CONTROL / f"{name}.tmp"
    temporary.write_text(str(value))
    temporary.replace(CONTROL / name)


def measure_disk_forever() -> None:
    while True:
        started = time.monotonic()
        with suppress(OSError):
            report(protocol.DISK_USED, home.bytes_used(HOME))
        time.sleep(max(1, 10 * (time.monotonic() - started)))  # a tenth of a core at most


def watch_for_full_disk() -> None:
    # Written now and overwritten in place, since a full disk has no room for a new file.
    report(protocol.DISK_FULL, " " * ALARM_BYTES)
    alarm = os.open(CONTROL / protocol.DISK_FULL, os.O_WRONLY)
    # Under the containerd image store, containers' own layers can be on another disk than volumes.
    while min(shutil.disk_usage(each).free for each in (HOME, "/")) >= FULL_BELOW_BYTES:
        time.sleep(0.2)
    os.pwrite(alarm, f"{time.time()} {home.bytes_used(HOME)}".encode(), 0)


def wait_until(seconds_before_deadline: float) -> None:
    while True:  # read anew each time: the worker corrects it once the agent has started
        deadline = CONTROL / protocol.DEADLINE
        if not deadline.exists():
            time.sleep(0.1)
            continue
        left = float(deadline.read_text()) - seconds_before_deadline - time.time()
        if left <= 0:
            return
        time.sleep(min(left, 0.5))


def take_snapshots(time_limit_s: int, interval_s: int, max_bytes: int) -> None:
    """Copy the submission at each interval, if it has changed. Its loss is noted once."""
    seen, had_file, room = None, False, MAX_SNAPSHOTS_BYTES
    temporary = CONTROL / "tmp-snapshot"
    for at_s in range(interval_s, time_limit_s, interval_s):
        wait_until(time_limit_s - at_s)
        version = home.submission_version(HOME)
        if version == seen or room <= 0:
            continue
        with suppress(OSError):
            name = f"{protocol.SNAPSHOT}{at_s}"
            has_file = home.freeze_submission(HOME, temporary, max_bytes) == "ok"
            if has_file:
                room -= temporary.stat().st_size
                temporary.replace(CONTROL / f"{name}.csv")
            elif had_file:
                (CONTROL / f"{name}.none").touch()
            seen, had_file = version, has_file


def in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def main() -> None:
    settings = json.loads((CONTROL / protocol.SETTINGS).read_text())
    max_bytes = settings["max_submission_bytes"]
    given = [*Path(protocol.GIVEN).iterdir(), CONTROL / protocol.TIKTOKEN_CACHE]
    if home.keep_as(HOME, settings["own_instructions"], protocol.INSTRUCTIONS):
        report(protocol.KEPT_INSTRUCTIONS, "")
    else:
        given.append(CONTROL / protocol.INSTRUCTIONS)
    for path, target in settings["links"].items():
        home.add_link(HOME, path, target)
    for path, text in settings["files"].items():
        home.add_file(HOME, path, text)
    home.hand_over(HOME, given, settings["uid"], settings["gid"])
    in_background(
        relay.relay_forever,
        relay.listen(protocol.GATEWAY_PORT),
        f"{protocol.GATEWAY}/{protocol.SOCKET}",
        settings["name"],
        (CONTROL / protocol.GATEWAY_MISSED).touch,
    )
    in_background(measure_disk_forever)
    in_background(watch_for_full_disk)
    if (start := routing.tested_start()) is not None:
        in_background(routing.count_forever, start, partial(report, protocol.UNROUTED))
    if (kills := memory.kills()) is not None:
        in_background(memory.note_forever, kills, partial(report, protocol.MEMORY_KILLS))
    if interval_s := settings["snapshot_interval_s"]:
        in_background(take_snapshots, settings["time_limit_s"], interval_s, max_bytes)
    report(protocol.READY, "")

    wait_until(0)
    target = CONTROL / protocol.FROZEN_SUBMISSION
    report(protocol.FROZEN, home.freeze_submission(HOME, target, max_bytes))
    threading.Event().wait()  # the agent keeps its loopback through the grace period


if __name__ == "__main__":
    main()
