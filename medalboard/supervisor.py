"""Runs several processes as one: restarts one that dies, and stops them all together."""

import ctypes
import gc
import importlib
import logging
import multiprocessing
import os
import runpy
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from medalboard.errors import Refused
from medalboard.services import python_command

logger = logging.getLogger(__name__)

STOP_SECONDS = 5
MAX_EXITS_PER_MINUTE = 5
PR_SET_PDEATHSIG = 1
PR_SET_NAME = 15

_spares: list[tuple[BaseProcess, Connection]] = []


def fork_spares(count: int) -> None:
    """Fork the processes that will be started next, so that they need not import the site again.

    Call it once Django is set up and before anything is opened or computed: neither a connection
    nor polars' threads survive a fork. A process that is restarted is a new interpreter.
    """
    if sys.platform != "linux":  # macOS's own libraries do not survive one either
        return
    from django.conf import settings

    # Not the WSGI application: it lists the static files, which are yet to be collected.
    for module in ("webapp.urls", "webapp.execution.tasks", "celery.bin.celery"):
        importlib.import_module(module)
    if not settings.REDIS_URL:
        importlib.import_module("webapp.core.tasks.sqlite_broker")
    gc.freeze()  # or collecting would copy the memory that they share
    _spares.extend(_fork(is_spare=True) for _ in range(count))


class Process:
    def __init__(self, name: str, module_arguments: Sequence[str], folder: Path) -> None:
        self.name = name
        self._command = (name, list(module_arguments), folder)
        self._exit_times: list[float] = []
        self.child = self._spawn()

    def restart_if_exited(self) -> None:
        status = self.child.exitcode
        if status is None:
            return
        self.signal_group(signal.SIGKILL)
        now = time.monotonic()
        self._exit_times = [*(moment for moment in self._exit_times if now - moment < 60), now]
        if len(self._exit_times) >= MAX_EXITS_PER_MINUTE:
            raise Refused(f"The {self.name} keeps stopping. Its last words are above.")
        logger.warning("The %s stopped with status %s. Restarting it.", self.name, status)
        self.child = self._spawn()

    def signal_group(self, number: int) -> None:
        assert self.child.pid is not None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, number)

    def _spawn(self) -> BaseProcess:
        child, pipe = _spares.pop() if _spares else _fork(is_spare=False)
        with pipe, suppress(BrokenPipeError):  # it has died, and will be restarted
            pipe.send(self._command)
        return child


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
        deadline = time.monotonic() + STOP_SECONDS
        for process in self._processes:
            while process.child.is_alive() and time.monotonic() < deadline:
                time.sleep(0.02)
            process.signal_group(signal.SIGKILL)  # every step can be repeated, so this is safe
            process.child.kill()
            process.child.join()

    def start(self, name: str, *module_arguments: str) -> None:
        self._processes.append(Process(name, module_arguments, self._folder))

    def run_once(self, name: str, *module_arguments: str) -> None:
        """Wait for a process to finish, unless a stop is asked for first."""
        self.start(name, *module_arguments)
        while (status := self._processes[-1].child.exitcode) is None:
            if self.stopping:
                return
            time.sleep(0.05)
        self._processes.pop()
        if status:
            raise Refused(f"The {name} failed. The cause is above.")

    def monitor(self, seconds: float = 0) -> None:
        """Restart processes that exit, for `seconds` (0.1 at least) or until asked to stop."""
        until = time.monotonic() + seconds
        while True:
            time.sleep(0.1)
            for process in self._processes:
                if not self.stopping:
                    process.restart_if_exited()
            if self.stopping or time.monotonic() >= until:
                return

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True


def _fork(*, is_spare: bool) -> tuple[BaseProcess, Connection]:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    # As a daemon, a spare that is never used ends when we do.
    child = multiprocessing.get_context("fork").Process(
        target=_run_module, args=(receiver, is_spare), daemon=True
    )
    with receiver:
        child.start()
    return child, sender


def _run_module(pipe: Connection, is_spare: bool) -> None:
    """Wait to be told a module, and run it as `python -m` would."""
    os.setsid()  # Ctrl-C reaches the supervisor alone, which stops its processes in order
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    with pipe:
        name, arguments, folder = pipe.recv()
    os.chdir(folder)
    if not is_spare:
        os.execv(sys.executable, python_command(*arguments))
    ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())  # its command line is still the parent's
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
