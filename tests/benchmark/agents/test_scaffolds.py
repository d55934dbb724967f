"""The scaffolds' own logic. tests/slow runs their real programs."""

import json
import time
from argparse import Namespace

import pytest

from benchmark.agents.scaffolds.runner import contract, machine, task
from benchmark.agents.scaffolds.runner.cli.programs import Codex
from benchmark.agents.scaffolds.runner.cli.session import MAX_UNEXPLAINED_FAILURES, Session
from benchmark.sandbox.access import Network

STARTED = {"type": "thread.started", "thread_id": "abc"}
STEP = {"type": "item.completed", "item": {"aggregated_output": "ok"}}


def failed(message):
    return {"type": "turn.failed", "error": {"message": message}}


class ScriptedCli(Codex):
    """Prints the next of these turns, and then the last one for ever."""

    def __init__(self, turns):
        self.turns, self.sessions = list(turns), []

    def configure(self):
        return {}

    def command(self, session):
        self.sessions.append(session)
        lines = self.turns.pop(0) if len(self.turns) > 1 else self.turns[0]
        return ["printf", r"%s\n", "not JSON", *map(json.dumps, [STARTED, *lines])]


@pytest.fixture
def work(monkeypatch, tmp_path):
    monkeypatch.setattr(contract, "CODE", tmp_path)
    monkeypatch.setattr(contract, "LOGS", tmp_path)
    monkeypatch.setattr(contract, "SUBMISSION", tmp_path / "submission.csv")
    monkeypatch.setattr(contract, "back_off", lambda failures: None)
    monkeypatch.setattr(task, "first_message", lambda run, step: "The task.")

    def work(*turns):
        cli, run = ScriptedCli(turns), contract.Run(1, 3, 60, time.monotonic() + 60)
        try:
            return Session(cli, run).work(Namespace(until="finished")), cli.sessions
        except contract.Stop as stop:
            return str(stop), cli.sessions

    return work


def test_an_outage_is_outlasted_and_only_a_session_with_a_history_is_resumed(work):
    outage = [failed("unexpected status 503, url: http://localhost:5000")]
    reason, sessions = work(*[outage] * 5, [STEP, *outage], [STEP])
    assert (reason, sessions) == ("all 3 steps are done", [None] * 6 + ["abc"] * 2)


@pytest.mark.parametrize(
    ("turns", "reason", "count"),
    [
        ([[failed("status 402")]], "the budget is spent", 1),
        ([[failed("No such option.")]], "the CLI keeps failing: No such option.", 3),
        ([[STEP], [failed("status 404")]], "the CLI keeps failing: status 404", 4),
        ([[STEP], [failed("Busy")]], "the CLI keeps failing: Busy", 1 + MAX_UNEXPLAINED_FAILURES),
        ([[]], task.IDLE, task.MAX_IDLE_TURNS),
    ],
)
def test_a_session_ends_when_more_turns_are_of_no_use(work, turns, reason, count):
    ended, sessions = work(*turns)
    assert (ended, len(sessions)) == (reason, count)


@pytest.mark.parametrize("network", Network)
def test_the_model_is_told_what_its_track_lets_it_download(monkeypatch, network):
    monkeypatch.setattr(machine.os, "environ", {"MEDALBOARD_NETWORK": network})
    monkeypatch.setattr(machine, "_packages", list)
    machine.prepare_environment(seed=1)
    text = " ".join(machine.describe(seed=1))
    is_closed = network in (Network.OFFLINE, Network.MODELS)
    assert ("cannot be downloaded" in text) == is_closed == ("HF_HUB_OFFLINE" in machine.os.environ)
    assert ("`pip install`" in text) == (network in (Network.MIRROR, Network.OPEN))
