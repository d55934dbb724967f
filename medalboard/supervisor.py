"""Runs several processes as one: restarts one that dies, and stops them all together."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from medalboard.errors import Refused
from medalboard.services import python_command

logger = logging.getLogger(__name__)

STOP_SECONDS = 5
MAX_DEATHS_A_MINUTE = 5
PR_SET_PDEATHSIG = 1


class Process:
    def __init__(self, name: str, module_arguments: Sequence[str], folder: Path) -> None:
        self.name = name
        self._command = python_command(*module_arguments)
        self._folder = folder
        self._deaths: list[float] = []
        self.child = self._spawn()

    def revive(self) -> None:
        status = self.child.poll()
        if status is None:
            return
        self.signal_group(signal.SIGKILL)
        now = time.monotonic()
        self._deaths = [*(moment for moment in self._deaths if now - moment < 60), now]
        if len(self._deaths) >= MAX_DEATHS_A_MINUTE:
            raise Refused(f"The {self.name} keeps stopping. Its last words are above.")
        logger.warning("The %s stopped with status %s. Restarting it.", self.name, status)
        self.child = self._spawn()

    def signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, number)

    def _spawn(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C reaches us alone, and we stop them in order
            preexec_fn=_stop_with_parent if sys.platform == "linux" else None,
        )


class Supervisor:
    """Within its block, SIGINT, SIGTERM and SIGHUP ask for a stop."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._processes: list[Process] = []
        self.stopping = False

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._ask_to_stop)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.child.terminate()
        give_up = time.monotonic() + STOP_SECONDS
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.child.wait(max(give_up - time.monotonic(), 0))
            process.signal_group(signal.SIGKILL)  # every step can be repeated, so this is safe
            process.child.wait()

    def start(self, name: str, *module_arguments: str) -> None:
        self._processes.append(Process(name, module_arguments, self._folder))

    def run_once(self, name: str, *module_arguments: str) -> None:
        """Wait for a process to finish, unless a stop is asked for first."""
        self.start(name, *module_arguments)
        while (status := self._processes[-1].child.poll()) is None:
            if self.stopping:
                return
            time.sleep(0.05)
        self._processes.pop()
        if status:
            raise Refused(f"The {name} failed. The cause is above.")

    def tend(self, seconds: float = 0) -> None:
        """For that long, and for a moment at least, unless a stop is asked for."""
        until = time.monotonic() + seconds
        while True:
            time.sleep(0.1)
            for process in self._processes:
                if not self.stopping:
                    process.revive()
            if self.stopping or time.monotonic() >= until:
                return

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True


def _stop_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
