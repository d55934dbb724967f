import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from graders.process import WorkFailed, _WorkClock, call_in_child
from tests import child_work, needs
from tests.site import alive, wait_for


def call(work, on_progress=lambda *_: None, memory_bytes=1024**3):
    return call_in_child(
        work, refusals=(KeyError,), memory_bytes=memory_bytes, on_progress=on_progress
    )


def test_a_result_or_a_refusal_comes_back():
    assert call(partial(child_work.look_up, "a")) == 1
    with pytest.raises(WorkFailed, match="'b'"):
        call(partial(child_work.look_up, "b"))


def test_a_bug_is_no_refusal():
    with pytest.raises(RuntimeError, match="TypeError: unhashable"):
        call(partial(child_work.look_up, []))


def test_a_killed_child_is_reported():
    with pytest.raises(WorkFailed, match="signal 9"):
        call(child_work.die)


def test_a_child_that_grows_past_the_cap_is_ended():
    with pytest.raises(WorkFailed, match="memory cap of 200 MiB"):
        call(child_work.grow, memory_bytes=200 * 1024**2)


@pytest.mark.parametrize(
    ("cpus_used", "counted"),
    [(0, 10), (0.25, 2.5), (1, 10), (4, 10)],
    ids=["hanging", "on a crowded host", "alone", "in parallel"],
)
def test_waiting_for_a_cpu_does_not_count_against_the_time_cap(monkeypatch, cpus_used, counted):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    clock = _WorkClock(cpu_seconds=7)
    for now in range(1, 11):
        reading = clock.read(7 + cpus_used * now)
    assert reading == counted


def test_raising_in_the_progress_callback_ends_the_child():
    def stop(stage, pid, total):
        if stage == "Waiting":
            raise InterruptedError(pid)

    with pytest.raises(InterruptedError) as stopped:
        call(child_work.wait, stop)
    assert not psutil.pid_exists(stopped.value.args[0])


def test_the_child_ends_with_its_parent():
    script = (
        "from graders.process import call_in_child; from tests.child_work import wait;"
        "call_in_child(wait, refusals=(), memory_bytes=2**30,"
        "on_progress=lambda stage, pid, _: pid and print(pid, flush=True))"
    )
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=needs.REPOSITORY) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_for(lambda: not alive([child]), "the child to end")
