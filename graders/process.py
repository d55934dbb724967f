"""Running work in a child process, under caps on its memory and its time.

A child is a new interpreter, never a fork: polars starts threads as it is imported, and they do not
survive one. It can be given further work, which then finds its libraries loaded.
"""

import atexit
import contextlib
import fcntl
import gc
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from graders.progress import Progress, ignore_progress
from graders.units import describe_bytes

Value = TypeVar("Value")

POLL_SECONDS = 0.01
REPORT_SECONDS = 0.5
IDLE_SECONDS = 600  # after which a child without work exits
OUTPUT_BYTES = 2_000
STALLED_CPU_SHARE = 0.05


class WorkFailed(Exception):
    """The work gave no result. The message can be shown to whoever asked for it."""


class OutOfMemory(WorkFailed):
    pass


class OutOfTime(WorkFailed):
    pass


class Crashed(WorkFailed):
    def __init__(self, status: int, output: str) -> None:
        cause = f"status {status}"
        if status < 0:
            cause = f"signal {-status}, {signal.strsignal(-status)}"
        hint = " The machine may have run out of memory." * (status == -signal.SIGKILL)
        super().__init__(f"Its process crashed ({cause}).{hint}")
        self.output = output  # only for operators, since it may quote any file


def call_in_child(work: Callable[[Progress], Value], **options: Any) -> Value:
    """Call `work` in a process of its own. The options are those of `Child.results`."""
    with contextlib.closing(Child()) as child:
        return next(child.results(partial(_yield_result, work), **options))


class Child:
    """A process that ends with its parent, and is the first that Linux kills when memory is short.

    It calls `warm_up`, which must be picklable, as soon as it has started.
    """

    def __init__(self, warm_up: Callable[[], object] | None = None) -> None:
        import psutil  # only parents need it

        self.calls = 0
        self._pipe, child_end = Pipe()
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (`close` closes it)
        search_path = [*filter(None, sys.path), str(Path(__file__).parent.parent)]
        with child_end:
            self._process = psutil.Popen(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    f"import {__name__} as p; p.serve({child_end.fileno()})",
                ],
                pass_fds=[child_end.fileno()],
                stdin=subprocess.PIPE,  # never written: its closing tells the child to go
                stdout=self._output,
                stderr=self._output,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
                start_new_session=True,  # a Ctrl-C is for the parent, which may finish its work
            )
        with contextlib.suppress(ConnectionError):  # it has died, as its first work will show
            self._pipe.send(warm_up)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def resident_bytes(self) -> int:
        """The memory in use, or 0 once the child has exited.

        The caps apply to this, since polars reserves far more than it uses.
        """
        return self._usage()[0]

    def results(
        self,
        work: Callable[[Progress], Iterable[Value]],
        *,
        memory_bytes: int,
        seconds: float = math.inf,
        refusals: tuple[type[Exception], ...] = (),
        on_progress: Progress = ignore_progress,
    ) -> Generator[Value]:
        """Yield what `work` yields in the child, which waits until each next value is asked for.

        `work` and its values must be picklable. One of `refusals` comes back as `WorkFailed`.
        `on_progress` is called twice a second, with news or without, and may raise. Unless the work
        is followed to its end, the child is closed.
        """
        self.calls += 1
        self._output.truncate(0)
        request: object = (work, refusals)
        try:
            while True:
                match self._request(request, memory_bytes, seconds, on_progress):
                    case "value", value:
                        yield value
                    case "end", _:
                        return
                    case "refusal", message:
                        raise WorkFailed(message)
                    case _, details:
                        raise RuntimeError(f"A child process failed:\n{details}")
                request = "next"
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if not self._pipe.closed:
            if self.is_alive:
                os.kill(self._process.pid, signal.SIGKILL)
            with self._pipe, self._output, self._process:  # the last one waits for it
                pass

    def _request(self, request: object, memory_bytes: int, seconds: float, report: Progress) -> Any:
        progress, reported_at = ("Starting", 0, 0), 0.0
        clock = _WorkClock(self._usage()[1])
        with contextlib.suppress(ConnectionError):  # it has died, as receiving will show
            self._pipe.send(request)
        while True:
            if self._pipe.poll(POLL_SECONDS):
                match self._receive():
                    case "progress", progress:
                        pass
                    case reply:
                        return reply
            resident_bytes, cpu_seconds = self._usage()
            if resident_bytes > memory_bytes:
                raise OutOfMemory(f"It passed its memory cap of {describe_bytes(memory_bytes)}.")
            if clock.read(cpu_seconds) > seconds:
                raise OutOfTime(f"It passed its time cap of {seconds:g} seconds.")
            if time.monotonic() - reported_at > REPORT_SECONDS:
                report(*progress)
                reported_at = time.monotonic()

    def _receive(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            assert status is not None  # it is our own child
            self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - OUTPUT_BYTES))
            raise Crashed(status, self._output.read().decode(errors="replace").strip()) from None

    def _usage(self) -> tuple[int, float]:
        import psutil

        try:
            return self._process.memory_info().rss, sum(self._process.cpu_times()[:2])
        except psutil.NoSuchProcess:
            return 0, 0


class _WorkClock:
    """Elapsed seconds, less those in which the work waited for a CPU that others had."""

    def __init__(self, cpu_seconds: float) -> None:
        self._counted, self._at, self._cpu_seconds = 0.0, time.monotonic(), cpu_seconds

    def read(self, cpu_seconds: float) -> float:
        now = time.monotonic()
        elapsed, used = now - self._at, cpu_seconds - self._cpu_seconds
        if elapsed < 1:  # the kernel counts too coarsely for less
            return self._counted + elapsed
        is_stalled = used < STALLED_CPU_SHARE * elapsed
        self._counted += elapsed if is_stalled else min(elapsed, used)
        self._at, self._cpu_seconds = now, cpu_seconds
        return self._counted


@contextlib.contextmanager
def short_lived_process() -> Iterator[None]:
    """Turn off what pays only in a long-lived process. Enter it before NumPy is imported."""
    # No metric multiplies matrices of floats, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The collector would search every imported object for cycles, and again at exit.
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def serve(descriptor: int) -> None:
    """The child's main loop."""
    _tie_to_parent()
    pipe = Connection(descriptor)
    if warm_up := pipe.recv():
        with short_lived_process():
            warm_up()
    while pipe.poll(IDLE_SECONDS):
        _handle_request(pipe)
        gc.collect()
        gc.freeze()  # what is left are modules, which later collections can skip
    os._exit(0)


def _handle_request(pipe: Connection) -> None:
    sent_stage, sent_at = "", 0.0

    def report(stage: str, done: int, total: int) -> None:
        nonlocal sent_stage, sent_at
        if stage != sent_stage or time.monotonic() - sent_at > REPORT_SECONDS / 10:
            pipe.send(("progress", (stage, done, total)))
            sent_stage, sent_at = stage, time.monotonic()

    work, refusals = pipe.recv()
    try:
        for value in work(report):
            pipe.send(("value", value))
            pipe.recv()
        pipe.send(("end", None))
    except refusals as refusal:
        pipe.send(("refusal", str(refusal)))
    except BaseException:  # noqa: BLE001 (the parent raises it)
        pipe.send(("bug", traceback.format_exc()))


def _yield_result(work: Callable[[Progress], Value], report: Progress) -> Iterator[Value]:
    yield work(report)


def _tie_to_parent() -> None:
    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    # While C code holds the interpreter, no thread sees the parent go. On Linux, SIGIO ends us.
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
