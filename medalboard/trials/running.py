"""Driving one sandbox from start to end, and leaving nothing of it behind."""

import logging
import secrets
import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import docker

from benchmark.sandbox import sidecar_image
from benchmark.sandbox.access import Access
from benchmark.sandbox.gateway.server import Gateway
from benchmark.sandbox.job import Job, Records, Result
from benchmark.sandbox.sandbox import Sandbox, sandbox_names
from medalboard.scratch import is_orphan, owner_mark
from medalboard.terminal import note
from medalboard.trials.competitions import validate
from medalboard.trials.echo import Echo

NAME_PREFIX = "medalboard-try-"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHORTEST_PAUSE_S = 0.3
LONGEST_PAUSE_S = 2  # measuring the disk is work for the engine


class Trial:
    def __init__(self, client: docker.DockerClient, sandbox: Sandbox) -> None:
        self._client = client
        self.sandbox = sandbox
        self.is_stopped = False

    def run(self, job: Job, hidden: Collection[str]) -> Result | Records | None:
        """The result; or if it was stopped, whatever the agent had left by then."""
        self.sandbox.launch(job)
        started = time.monotonic()
        echo = Echo(self._client, self.sandbox.name, hidden)
        echo.start()
        while not self.is_stopped and not self.sandbox.has_ended(job.limits):
            age = time.monotonic() - started
            time.sleep(min(max(age / 20, SHORTEST_PAUSE_S), LONGEST_PAUSE_S))
        left = self.sandbox.abort() if self.is_stopped else self.sandbox.collect()
        if left:
            echo.finish((left.records if isinstance(left, Result) else left).log)
        return left

    def stop(self, *_: object) -> None:
        self.is_stopped = True


@contextmanager
def open_trial(client: docker.DockerClient, root: Path, access: Access) -> Iterator[Trial]:
    """Within it a signal only asks for a stop: one that broke off a request to the engine could
    leave a container that is made after we have looked for it."""
    for name in sandbox_names(client, root):
        if name.startswith(NAME_PREFIX) and is_orphan(name.removeprefix(NAME_PREFIX)):
            note("Removing the sandbox of a trial that was killed.")
            Sandbox(client, root, name).remove()
    sidecar_image.ensure_built(client, scratch=root)  # now, as Ctrl-C would kill its children

    name = f"{NAME_PREFIX}{owner_mark()}-{secrets.token_hex(4)}"
    trial = Trial(client, Sandbox(client, root, name))
    before = {each: signal.getsignal(each) for each in STOP_SIGNALS}
    for each, handler in before.items():
        if handler != signal.SIG_IGN:  # as under nohup
            signal.signal(each, trial.stop)
    try:
        with _gateway(root, access):
            yield trial
    finally:
        trial.sandbox.remove()
        for each, handler in before.items():
            signal.signal(each, handler)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]}" if record.exc_info else ""
        note(f"[gateway] {record.getMessage()}{cause}")


@contextmanager
def _gateway(root: Path, access: Access) -> Iterator[None]:
    logging.getLogger(Gateway.__module__.rpartition(".")[0]).addHandler(_Notes())
    with Gateway(root, validate, lambda _: access) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            gateway.shutdown()
