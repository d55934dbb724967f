"""Slow work in a child process: under a memory cap, with its progress, and stoppable."""

import multiprocessing
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from benchmark.progress import Progress
from graders.limits import describe_bytes
from graders.process import become_expendable, resident_bytes

__all__ = ["Progress", "WorkFailed", "call_in_child"]

Value = TypeVar("Value")

POLL_SECONDS = 0.05
REPORT_SECONDS = 0.5


class WorkFailed(Exception):
    """The message can be shown to whoever asked for the work."""


def call_in_child(
    work: Callable[[Progress], Value],
    *,
    refusals: tuple[type[Exception], ...],
    memory_bytes: int,
    on_progress: Progress,
) -> Value:
    """`work` and its result must be picklable. One of `refusals` comes back as `WorkFailed`.

    `on_progress` is called twice a second, with news or without. Raising in it ends the child.
    """
    context = multiprocessing.get_context("spawn")  # polars' threads do not survive a fork
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(work, refusals, theirs), daemon=True)
    with ours:
        with theirs:
            child.start()
        assert child.pid is not None
        try:
            result: Value = _await(ours, child.pid, memory_bytes, on_progress)
        except EOFError:
            child.join()
            raise WorkFailed(
                f"Its process ended with status {child.exitcode}. "
                "The machine may have run out of memory."
            ) from None
        finally:
            child.kill()
            child.join()
    return result


def _await(pipe: Connection, pid: int, memory_bytes: int, report: Progress) -> Any:
    progress, reported_at = ("Starting", 0, 0), 0.0
    while True:
        if pipe.poll(POLL_SECONDS):
            match pipe.recv():
                case "progress", progress:
                    pass
                case "result", result:
                    return result
                case "refusal", message:
                    raise WorkFailed(message)
                case _, details:
                    raise RuntimeError(f"A child process failed:\n{details}")
        if resident_bytes(pid) > memory_bytes:
            raise WorkFailed(f"It passed its memory cap of {describe_bytes(memory_bytes)}.")
        if time.monotonic() - reported_at > REPORT_SECONDS:
            report(*progress)
            reported_at = time.monotonic()


def _serve(
    work: Callable[[Progress], object], refusals: tuple[type[Exception], ...], pipe: Connection
) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    become_expendable(parent.join)
    sent_stage, sent_at = "", 0.0

    def report(stage: str, done: int, total: int) -> None:
        nonlocal sent_stage, sent_at
        if stage != sent_stage or time.monotonic() - sent_at > POLL_SECONDS:
            pipe.send(("progress", (stage, done, total)))
            sent_stage, sent_at = stage, time.monotonic()

    try:
        pipe.send(("result", work(report)))
    except refusals as refusal:
        pipe.send(("refusal", str(refusal)))
    except BaseException:  # noqa: BLE001 (the parent raises it)
        pipe.send(("crash", traceback.format_exc()))
