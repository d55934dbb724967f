"""One sandbox's counts and transcript, saved at each change, as the gateway can die at any time."""

import logging
import mmap
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

from benchmark.sandbox.access import Access, Route
from benchmark.sandbox.gateway import prices
from benchmark.sandbox.gateway.http import Refusal, unavailable
from benchmark.sandbox.gateway.tokens import Tokens
from benchmark.sandbox.usage import (
    TRANSCRIPT_FILE,
    USAGE_FILE,
    HostUsage,
    ModelUsage,
    Usage,
    read_usage,
)
from benchmark.sandbox.workspace import Workspace
from graders.units import MIB

MAX_TRANSCRIPT_BYTES = 512 * MIB
ISSUED_IDS_FILE = "issued-ids.txt"
logger = logging.getLogger(__name__)
# Refused hosts have less room, so that a flood of them cannot hide those that were reached.
MAX_HOSTS = 300
MAX_REFUSED_HOSTS = 100
OTHER_HOSTS = "(others)"
MAX_REFUSALS = 20  # the latest reasons
MAX_REFUSAL_CHARACTERS = 400
MAX_LEFT_OUT = 50
MAX_LOGGED = 100


class Transcript:
    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.folder / TRANSCRIPT_FILE
        _drop_torn_line(self._path)

    def append(self, line: bytes) -> bool:
        """Write the whole line or nothing, and say which."""
        try:
            with self._path.open("ab") as file:
                if file.tell() + len(line) >= MAX_TRANSCRIPT_BYTES:
                    return False
                file.write(line + b"\n")
        except OSError:
            _drop_torn_line(self._path)
            return False
        return True


class IssuedIds:
    """What the provider has stored for this run. All else in its store is the owner's."""

    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.folder / ISSUED_IDS_FILE
        _drop_torn_line(self._path)
        self._ids = set(self._path.read_text().split()) if self._path.exists() else set()

    def __contains__(self, value: object) -> bool:
        return isinstance(value, str) and value in self._ids

    def add(self, ids: list[str]) -> None:
        if not (ids := [each for each in ids if each not in self._ids]):
            return
        self._ids.update(ids)
        with suppress(OSError), self._path.open("a") as file:  # they hold until a restart
            file.write("".join(f"{each}\n" for each in ids))


def _drop_torn_line(path: Path) -> None:
    with suppress(OSError, ValueError), path.open("r+b") as file:  # an empty file cannot be mapped
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            whole = content.rfind(b"\n") + 1
        os.truncate(file.fileno(), whole)


@dataclass(frozen=True)
class Charge:
    model: str
    tokens: Tokens
    cost_usd: float | None

    @classmethod
    def of(cls, route: Route, tokens: Tokens) -> "Charge":
        return cls(route.model, tokens, prices.cost(route, tokens))


@dataclass(frozen=True, eq=False)
class OpenCall:
    route: Route
    deposit: Charge  # what it is charged if we never learn more
    ceiling: Charge  # the most that we expect of it


@dataclass(frozen=True)
class Record:
    """A line of the transcript, and what of it the agent's owner should see at once."""

    line: bytes
    refusal: str = ""
    left_out: Sequence[str] = ()
    cited_web: bool = False


class Ledger:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._changed = threading.Condition()
        self._open: list[OpenCall] = []
        self._logged = 0
        self._transcript = Transcript(workspace)
        self._usage = read_usage(workspace)  # without the open calls
        if self._usage.open_calls:  # a gateway died under them, so their deposits stand
            self._usage.open_calls = 0
            self._usage.transcript_whole = False
            self._save()

    def open_call(self, call: OpenCall, access: Access) -> None:
        """Charge the deposit first: a call that cannot be written down is not made."""
        route = call.route
        only_dollars = access.budget_tokens is None and access.budget_usd is not None
        if route.key and call.deposit.cost_usd is None and only_dollars:
            message = f"{route.model} has no price, so this run's budget could not hold for it."
            raise Refusal(HTTPStatus.PAYMENT_REQUIRED, message)
        with self._changed:
            # Near the budget, calls take turns, so that they cannot all overshoot it together.
            self._changed.wait_for(
                lambda: (
                    _is_over_budget(self._usage, access)
                    or not _is_over_budget(self._at_worst(), access)
                )
            )
            self._usage.budget_spent = _is_over_budget(self._usage, access)
            if self._usage.budget_spent:
                raise Refusal(HTTPStatus.PAYMENT_REQUIRED, "This run's model budget is spent.")
            self._open.append(call)
            if not self._save():
                self._open.remove(call)
                raise unavailable()

    def close_call(
        self, call: OpenCall, access: Access, charge: Charge | None, record: Record
    ) -> None:
        """Swap the deposit for `charge`, which is None when the provider charges nothing."""
        with self._changed:
            self._open.remove(call)
            if charge:
                _charge(self._usage, charge)
            self._usage.budget_spent = _is_over_budget(self._usage, access)
            self._changed.notify_all()
            self.record(record)

    def record(self, record: Record) -> None:
        with self._changed:
            usage = self._usage
            if not self._transcript.append(record.line):
                usage.transcript_whole = False
            usage.web_replies += record.cited_web
            if record.refusal:
                self._count_refusal(_printable(record.refusal[:MAX_REFUSAL_CHARACTERS]))
            for path in map(_printable, record.left_out):
                if path in usage.left_out or len(usage.left_out) < MAX_LEFT_OUT:
                    usage.left_out[path] = usage.left_out.get(path, 0) + 1
            self._save()

    def _count_refusal(self, reason: str) -> None:
        refusals = self._usage.refusals
        if reason not in refusals and self._logged < MAX_LOGGED:
            self._logged += 1
            logger.warning(
                "A model call failed: %s", reason, extra={"sandbox": self.workspace.name}
            )
        self._usage.refused_calls += 1
        refusals[reason] = refusals.pop(reason, 0) + 1
        if len(refusals) > MAX_REFUSALS:
            del refusals[next(iter(refusals))]

    @property
    def has_cited_web(self) -> bool:
        return self._usage.web_replies > 0

    def count_validation(self, *, refused: bool) -> None:
        with self._changed:
            if refused:
                self._usage.refused_validations += 1
            else:
                self._usage.validations += 1
            self._save()

    def count_host(self, host: str, more: HostUsage) -> None:
        with self._changed:
            hosts = self._usage.hosts
            room = MAX_REFUSED_HOSTS if more.refused else MAX_HOSTS
            name = host if host in hosts or len(hosts) < room else OTHER_HOSTS
            counted = hosts.setdefault(name, HostUsage())
            counted.allowed += more.allowed
            counted.refused += more.refused
            counted.bytes_sent += more.bytes_sent
            counted.bytes_received += more.bytes_received
            self._save()

    def _copy(self) -> Usage:
        models = {name: replace(model) for name, model in self._usage.models.items()}
        return replace(self._usage, models=models, open_calls=len(self._open))

    def _at_worst(self) -> Usage:
        usage = self._copy()
        for call in self._open:
            _charge(usage, call.ceiling)
        return usage

    def _save(self) -> bool:
        """On a full disk the counts stay in memory, and the next save catches up."""
        usage = self._copy()
        for call in self._open:
            _charge(usage, call.deposit)
        temporary = self.workspace.folder / f"{USAGE_FILE}.tmp"
        try:
            temporary.write_text(usage.to_json())
            temporary.replace(self.workspace.folder / USAGE_FILE)
        except OSError as error:
            logger.warning("The usage of %s was not saved: %s", self.workspace.name, error)
            return False
        return True


def _printable(text: str) -> str:
    """The agent chose parts of it, and it goes to a terminal and a database."""
    return "".join(each if each.isprintable() else " " for each in text)


def _charge(usage: Usage, charge: Charge) -> None:
    tokens, cost = charge.tokens, charge.cost_usd
    if not (tokens.input or tokens.output):
        return
    model = usage.models.setdefault(charge.model, ModelUsage())
    model.calls += 1
    model.estimated_calls += tokens.estimated
    model.input_tokens += tokens.input
    model.output_tokens += tokens.output
    model.cost_usd = None if cost is None or model.cost_usd is None else model.cost_usd + cost
    usage.priced_usd += cost or 0.0


def _is_over_budget(usage: Usage, access: Access) -> bool:
    spending = [(usage.priced_usd, access.budget_usd), (usage.tokens, access.budget_tokens)]
    return any(budget is not None and spent >= budget for spent, budget in spending)
