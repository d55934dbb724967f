"""A CLI's session, which is resumed until there is a valid file or nothing is left to spend."""

import argparse
import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from .. import contract, task
from .programs import Cli, Event, Kind

MAX_LOGGED_CHARACTERS = 2000  # of one event; events.jsonl has all of it
MAX_UNEXPLAINED_FAILURES = 60  # in a row, which takes an hour or more


@dataclass(frozen=True)
class Failure:
    text: str
    http_status: int | None


class Session:
    def __init__(self, cli: Cli, run: contract.Run) -> None:
        self._cli, self._run = cli, run
        self._environment = {**cli.configure(), **os.environ}
        self._id: str | None = None  # once it has a history to resume
        self._steps = 0

    def work(self, options: argparse.Namespace) -> str:
        message, idle_turns = task.first_message(self._run, step="tool calls"), 0
        while True:
            before = self._steps
            self._finish_turn(message)
            if (advice := task.reason_to_go_on(options)) is None:
                return task.FINISHED
            idle_turns = idle_turns + 1 if self._steps == before else 0
            if idle_turns == task.MAX_IDLE_TURNS:
                return task.IDLE
            message = task.next_message(self._run, advice, steps_done=self._steps)

    def _finish_turn(self, message: str) -> None:
        """Let the model work until it stops, outlasting any outage of its provider."""
        failures = refusals = 0
        while True:
            before = self._steps
            if (failure := self._try_turn(message)) is None:
                return
            if self._steps > before:
                failures = refusals = 0
                message = task.next_message(self._run, "Go on.", steps_done=self._steps)
            status = failure.http_status
            if status == contract.BUDGET_SPENT:
                raise contract.Stop("the budget is spent")
            refusals += not (status and contract.is_transient(status))
            # Once the CLI has worked, a failure that it does not explain may well be an outage.
            may_pass = status is None and self._id
            if refusals >= (
                MAX_UNEXPLAINED_FAILURES if may_pass else contract.MAX_REFUSALS_IN_A_ROW
            ):
                raise contract.Stop(f"the CLI keeps failing: {failure.text}", status=1)
            contract.log.warning("The turn will be repeated.")
            contract.back_off(failures)
            failures += 1

    def _try_turn(self, message: str) -> Failure | None:
        session, failure = self._id, None
        with self._start(message) as process:
            assert process.stdout is not None
            for event in self._read_events(process.stdout):
                contract.log.info("%s: %s", event.kind.name, event.text[:MAX_LOGGED_CHARACTERS])
                if event.kind == Kind.SESSION:
                    session = event.text
                elif event.kind == Kind.FAILURE:
                    failure = event.text.strip()
                elif event.kind == Kind.TOOL_RESULT:
                    self._id, self._steps = session, self._steps + 1
                    if self._steps >= self._run.steps:
                        raise contract.Stop(f"all {self._run.steps} steps are done")
            if process.wait():
                failure = failure or f"it exited with status {process.returncode}"
        if failure is not None:
            return Failure(failure, self._cli.http_status(failure, process.returncode))
        self._id = session
        return None

    @contextmanager
    def _start(self, message: str) -> Iterator["subprocess.Popen[bytes]"]:
        with TemporaryFile() as given:  # a description can be too long for an argument or a pipe
            given.write(message.encode())
            given.seek(0)
            process = subprocess.Popen(
                self._cli.command(self._id),
                cwd=contract.CODE,
                env=self._environment,
                stdin=given,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        with process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _read_events(self, output: IO[bytes]) -> Iterator[Event]:
        with (contract.LOGS / "events.jsonl").open("ab", buffering=0) as kept:
            for line in output:
                try:
                    parsed = json.loads(line)
                except ValueError:
                    yield Event(Kind.MESSAGE, line.decode(errors="replace").strip())
                else:
                    kept.write(line)
                    yield from self._cli.read(parsed)
