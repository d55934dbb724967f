"""The processes that run agents on this host."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import OperationalError, connection

from medalboard.errors import Refused
from medalboard.joining import confirm_membership, join, patiently
from medalboard.site import locked
from medalboard.supervisor import Supervisor
from webapp.core.broker import prepare_broker
from webapp.core.templatetags.formatting import mebibytes
from webapp.execution.hosting import send_heartbeat
from webapp.execution.shutdown import sign_off, stop_sandboxes
from webapp.workers.membership import CannotJoin
from webapp.workers.models import LIVE_STATES, Attempt, Worker
from webapp.workers.models.worker import queue_of

CONFIRM_SECONDS = 5
BEGIN_AGAIN = "Each begins again, or fails if it lacks the model budget for that."


def work(*, keep_runs: bool) -> None:
    try:
        has_own_home = join()
        with being_the_worker(keep_runs=keep_runs), Supervisor(Path(settings.HOME)) as supervisor:
            worker = start_worker(supervisor)
            print(f"Worker {worker.name}: {describe(worker)}.\nPress Ctrl-C to stop.", flush=True)
            while not supervisor.stopping:
                supervisor.tend(CONFIRM_SECONDS)
                if has_own_home and not supervisor.stopping:
                    confirm_membership()
            say_at_parting("Stopping.")
    except CannotJoin as refusal:
        raise Refused(str(refusal)) from None


@contextmanager
def being_the_worker(*, keep_runs: bool) -> Iterator[None]:
    """Its processes must start and stop within the block."""
    name = settings.WORKER_NAME
    with locked(Path(settings.HOME) / f"worker-{name}.lock", holder=f"A worker named {name}"):
        yield
        connection.close()  # the database may have restarted since this one was last used
        try:
            sign_off()
            if not keep_runs and (stopped := stop_sandboxes()):
                say_at_parting(f"Agent runs that were cut short: {stopped}. {BEGIN_AGAIN}")
            elif left := Attempt.objects.filter(worker=name, state__in=LIVE_STATES).count():
                say_at_parting(
                    f"Agents that go on running: {left}. Start this again to collect their "
                    "results; their model calls wait until then. To stop them instead, start it "
                    "with --stop-runs, and press Ctrl-C. Their work so far is then lost."
                )
        except OperationalError:
            say_at_parting("The database does not answer, so any agents here were left running.")


def say_at_parting(sentence: str) -> None:
    with suppress(OSError):  # after SIGHUP the terminal has gone, and the stop must go on
        os.write(sys.stdout.fileno(), f"{sentence}\n".encode())


def start_worker(supervisor: Supervisor) -> Worker:
    def report() -> Worker:
        if supervisor.stopping:
            raise CannotJoin("It was stopped before it could join.")
        return send_heartbeat()  # which claims the name, before any of its messages is taken

    prepare_broker(queue_of(settings.WORKER_NAME))  # before anyone can send to it
    try:
        worker = patiently("the database", report)  # it may have gone since the first look
    except CannotJoin as refusal:
        raise Refused(str(refusal)) from None
    supervisor.start("worker", "django", "work")
    if sys.platform == "linux":
        supervisor.start("gateway", "django", "gateway")
    return worker


def describe(worker: Worker) -> str:
    if worker.engine_problem:
        return f"no engine ({worker.engine_problem}). Agent runs will wait for one"
    if worker.problem:
        return f"it takes no runs. {worker.problem.removesuffix('.')}"
    return (
        f"{worker.gpu_summary or 'no GPU'}, {worker.cpus} CPUs, "
        f"{mebibytes(worker.memory_mb)} of memory, {mebibytes(worker.free_disk_mb)} of free disk"
    )
