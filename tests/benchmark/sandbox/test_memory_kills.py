"""A kill for memory is named even when the engine misses it."""

import pytest
from docker import APIClient

from benchmark.sandbox.sidecar import memory, protocol
from benchmark.sandbox.workspace import Workspace

GREEDY = "dd if=/dev/zero of=/dev/null bs=200M count=1"


@pytest.fixture
def forgetful_engine(monkeypatch):
    """A real engine loses about one notice in a hundred under load. This one loses them all."""
    inspect = APIClient.inspect_container

    def without_the_notice(client, container):
        attributes = inspect(client, container)
        attributes["State"]["OOMKilled"] = False
        return attributes

    monkeypatch.setattr(APIClient, "inspect_container", without_the_notice)


@pytest.mark.parametrize("script", [f"exec {GREEDY}", f"{GREEDY}; exit $?"], ids=["self", "child"])
def test_a_kill_that_the_engine_missed_is_named(run, forgetful_engine, script):
    result = run(script, memory_bytes=32 * 1024**2)
    assert (result.exit_reason, result.exit_code) == ("out-of-memory", 137)


@pytest.mark.parametrize(
    ("exit_code", "kills_after_the_end_s", "ending"),
    [
        (137, [], "exited"),
        (137, [-60, 60], "exited"),
        (137, [-60, -1, 60], "out-of-memory"),
        (137, [1], "out-of-memory"),
        (1, [-1], "exited"),
        (0, [-1], "exited"),
    ],
)
def test_only_a_kill_at_the_end_of_a_killed_agent_counts(
    run, sandbox, monkeypatch, exit_code, kills_after_the_end_s, ending
):
    ended_at = run(f"exit {exit_code}").ended_at.timestamp()
    # The host's own count also rises for tests that run beside this one.
    moments = " ".join(str(ended_at + seconds) for seconds in kills_after_the_end_s)
    read = Workspace.read
    monkeypatch.setattr(
        Workspace,
        "read",
        lambda space, name: moments if name == protocol.MEMORY_KILLS else read(space, name),
    )
    assert sandbox.collect().exit_reason == ending


@pytest.mark.parametrize(
    ("counters", "kills"), [("pgfault 9\noom_kill 3\n", 3), ("pgfault 9\n", None), (None, None)]
)
def test_the_count_is_read_where_the_kernel_has_one(tmp_path, monkeypatch, counters, kills):
    monkeypatch.setattr(memory, "COUNTERS", tmp_path / "vmstat")
    if counters is not None:
        memory.COUNTERS.write_text(counters)
    assert memory.kills() == kills
