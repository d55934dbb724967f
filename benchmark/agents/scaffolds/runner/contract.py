"""The agent's side of the sandbox contract."""

import argparse
import http.client
import itertools
import json
import logging
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NoReturn

from . import machine

INSTRUCTIONS = Path("/home/instructions.txt")
DATA = Path("/home/data")
CODE = Path("/home/code")
LOGS = Path("/home/logs")
SCRATCH = Path("/home/scratch")  # not kept after the run, so large files belong here
SUBMISSION = Path("/home/submission/submission.csv")

BUDGET_SPENT = 402  # the status of the gateway's refusal
MAX_REFUSALS_IN_A_ROW = 3
CALL_TIMEOUT_S = 1800
MAX_CLOSING_SECONDS = 15
GATEWAY_TIMEOUT_S = 900  # checking a large file can take this long
VALIDATOR_TRIES = 8
MAX_PAUSE_SECONDS = 60

log = logging.getLogger("runner")


class Stop(BaseException):
    """Ends the run. It is no `Exception`, so that no scaffold's retry loop swallows it."""

    def __init__(self, reason: str, *, status: int = 0) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Run:
    seed: int
    steps: int
    seconds: float
    ends: float  # on the monotonic clock

    @property
    def seconds_left(self) -> float:
        return self.ends - time.monotonic()


@dataclass(frozen=True)
class Validation:
    valid: bool | None  # None when the validator did not answer
    message: str


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def make_parser(scaffold: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=scaffold, allow_abbrev=False)
    add = parser.add_argument
    add("--model", required=True, help="a model that the site lists, or an alias of one")
    add("--reasoning-effort", help="such as low or high; default: the provider's")
    add("--steps", type=positive_int, help="default: STEP_LIMIT")
    return parser


def add_call_options(parser: argparse.ArgumentParser) -> None:
    """For a scaffold whose model calls we make or configure."""
    add = parser.add_argument
    add("--api", choices=["chat", "responses", "anthropic", "gemini"], help="default: the model's")
    add("--temperature", type=float, help="default: the provider's")
    add("--max-tokens", type=positive_int, help="the most output tokens of one call")


@cache
def default_api(model: str) -> str:
    """The API on which the site offers the model. A lab may serve any name on OpenAI's."""
    for failures in itertools.count():
        with closing(_connect_to_gateway()) as connection:
            try:
                connection.request("GET", "/v1/models")
                reply = connection.getresponse()
                if not is_transient(reply.status):
                    listed = json.load(reply).get("data", [])
                    break
            except (OSError, http.client.HTTPException) as error:
                log.warning("The gateway did not list its models: %s", error)
        back_off(failures)
    api = next((each["owned_by"] for each in listed if each["id"] == model), None)
    if api is None:  # as for a model that a provider offers by a pattern
        api = {"claude": "anthropic", "gemini": "gemini"}.get(model.partition("-")[0], "openai")
    return "chat" if api == "openai" else str(api)


def supervise(work: Callable[[Run], str], options: argparse.Namespace) -> int:
    """Do the work until it ends or the time does, and give the exit status."""
    _start_log()
    limit = float(os.environ.get("TIME_LIMIT_SECS", 24 * 3600))
    seconds = limit - min(limit / 10, MAX_CLOSING_SECONDS)
    run = Run(
        seed=int(os.environ.get("SEED", 0)),
        steps=options.steps or int(os.environ.get("STEP_LIMIT", 500)),
        seconds=seconds,
        ends=time.monotonic() + seconds,
    )
    try:
        # Without the gateway's address, the SDKs would try the providers' own.
        if "OPENAI_BASE_URL" not in os.environ:
            raise Stop("this track gives no access to models", status=1)
        machine.prepare_environment(run.seed)
        signal.signal(signal.SIGALRM, _raise_time_is_up)
        signal.signal(signal.SIGTERM, _raise_time_is_up)
        # It repeats, because an exception that is raised inside a finalizer is lost.
        signal.setitimer(signal.ITIMER_REAL, seconds, 5)
        try:
            reason, status = work(run), 0
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except Stop as stop:
        reason, status = str(stop), stop.status
    log.info("Ended: %s.", reason.rstrip("."))
    return status


def read_task() -> tuple[str, str]:
    """Return the instructions and the description."""
    instructions, description = (
        path.read_text(encoding="utf-8", errors="replace")
        for path in (INSTRUCTIONS, DATA / "description.md")
    )
    return instructions, description


def validate(file: Path) -> Validation:
    """Ask the validator, and wait for it if it is busy or its worker is restarting."""
    for tries in range(VALIDATOR_TRIES):
        connection = _connect_to_gateway()
        try:
            with file.open("rb") as body:
                length = {"Content-Length": str(file.stat().st_size)}
                connection.request("POST", "/validate", body, length)
            reply = connection.getresponse()
            text = reply.read().decode(errors="replace")
            if not is_transient(reply.status):
                message = json.loads(text).get("result", text)
                return Validation(message == "Submission is valid.", message)
        except (OSError, ValueError, http.client.HTTPException) as error:
            text = str(error)
        finally:
            connection.close()
        log.warning("The validator did not answer: %s", text)
        back_off(tries)
    return Validation(None, "The validator did not answer, so the file is unchecked.")


def hand_in(file: Path) -> None:
    """Replace the submission atomically, since it can be copied out at any moment."""
    copy_atomically(file, SUBMISSION)


def copy_atomically(source: Path, target: Path) -> None:
    partial = target.with_suffix(f".{os.getpid()}.draft")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copyfile(source, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def budget_is_spent(error: BaseException) -> bool:
    return getattr(error, "status_code", None) == BUDGET_SPENT


def is_transient(status: int) -> bool:
    """Whether a call that got this HTTP status is worth repeating."""
    return status in (408, 409, 429) or status >= 500


def back_off(failures: int) -> None:
    time.sleep(min(2**failures, MAX_PAUSE_SECONDS))


def _connect_to_gateway() -> http.client.HTTPConnection:
    return http.client.HTTPConnection("localhost", 5000, timeout=GATEWAY_TIMEOUT_S)


def _start_log() -> None:
    for folder in (CODE, LOGS, SCRATCH):
        folder.mkdir(parents=True, exist_ok=True)
    file = logging.FileHandler(LOGS / "agent.log", encoding="utf-8")
    for handler in (logging.StreamHandler(sys.stdout), file):
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _raise_time_is_up(_signal: int, _frame: object) -> NoReturn:
    raise Stop("the time is up")
