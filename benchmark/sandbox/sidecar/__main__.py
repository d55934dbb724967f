"""Prepare /home, relay the validator, measure the disk, and freeze the submission on time.

The deadline is kept here, not in the worker, so that a busy or dead worker gives no extra time.
"""

import json
import threading
import time
from pathlib import Path

from . import home, protocol, relay

HOME = Path(protocol.HOME)
CONTROL = Path(protocol.CONTROL)


def report(name: str, value: object) -> None:
    draft = CONTROL / f"{name}.draft"
    draft.write_text(str(value))
    draft.replace(CONTROL / name)


def measure_disk_forever() -> None:
    while True:
        started = time.monotonic()
        report(protocol.DISK_USED, home.bytes_used(HOME))
        time.sleep(max(1, 10 * (time.monotonic() - started)))  # a tenth of a core at most


def wait_for_deadline() -> None:
    while True:  # read anew each time: the worker corrects it once the agent has started
        deadline = CONTROL / protocol.DEADLINE
        left = float(deadline.read_text()) - time.time() if deadline.exists() else 0.1
        if left <= 0:
            return
        time.sleep(min(left, 0.5))


def main() -> None:
    settings = json.loads((CONTROL / protocol.SETTINGS).read_text())
    home.hand_over(HOME, Path(protocol.GIVEN), settings["uid"], settings["gid"])
    gateway = f"{protocol.GATEWAY}/{protocol.SOCKET}"
    relaying = (relay.listen(protocol.GATEWAY_PORT), gateway, settings["name"])
    threading.Thread(target=relay.relay_forever, args=relaying, daemon=True).start()
    threading.Thread(target=measure_disk_forever, daemon=True).start()
    report(protocol.READY, "")

    wait_for_deadline()
    target = CONTROL / protocol.FROZEN_SUBMISSION
    report(protocol.FROZEN, home.freeze_submission(HOME, target, settings["max_submission_bytes"]))
    threading.Event().wait()  # the agent keeps its loopback through the grace period


if __name__ == "__main__":
    main()
