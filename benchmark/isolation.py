"""Slow work in a child process: under a memory cap, with its progress, and stoppable."""

import contextlib
import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import psutil

from graders.limits import describe_bytes

Value = TypeVar("Value")
Progress = Callable[[str, int, int], object]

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
        try:
            result: Value = _await(ours, psutil.Process(child.pid), memory_bytes, on_progress)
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


def _await(pipe: Connection, child: psutil.Process, memory_bytes: int, report: Progress) -> Any:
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
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.memory_info().rss > memory_bytes:
                raise WorkFailed(f"It passed its memory cap of {describe_bytes(memory_bytes)}.")
        if time.monotonic() - reported_at > REPORT_SECONDS:
            report(*progress)
            reported_at = time.monotonic()


def _serve(
    work: Callable[[Progress], object], refusals: tuple[type[Exception], ...], pipe: Connection
) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # When the machine runs short of memory, Linux should end this process and not the site.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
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


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
