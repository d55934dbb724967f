"""Which waiting run starts where. Pure, so that it can be tested and simulated at any size.

Teams take turns: the one that holds the fewest GPUs, then the fewest runs, then has waited the
longest goes first, with its oldest entry. A run that must wait has its needs set aside on one host,
so that smaller runs use what is left over and cannot starve it.
"""

import heapq
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from benchmark.sandbox.gpus import Gpu


@dataclass(frozen=True)
class Needs:
    cpus: int
    memory_mb: int
    disk_mb: int
    gpus: int = 0
    gpu_model: str = ""
    architecture: str = "amd64"

    def usable(self, gpus: Iterable[Gpu]) -> list[Gpu]:
        """The model must be whole words of a GPU's name: an A100 is no A10."""
        words = f" {_words(self.gpu_model)} "
        return [gpu for gpu in gpus if not self.gpu_model or words in f" {_words(gpu.name)} "]


@dataclass(frozen=True)
class Room:
    cpus: int
    memory_mb: int
    disk_mb: int
    gpus: tuple[Gpu, ...] = ()

    def shortfall(self, needs: Needs) -> tuple[int, int, int, int]:
        usable = len(needs.usable(self.gpus)) if needs.gpus else 0
        return (
            max(needs.gpus - usable, 0),
            max(needs.cpus - self.cpus, 0),
            max(needs.memory_mb - self.memory_mb, 0),
            max(needs.disk_mb - self.disk_mb, 0),
        )

    def fits(self, needs: Needs) -> bool:
        return not any(self.shortfall(needs))


@dataclass
class Host:
    name: str
    architecture: str
    whole: Room  # if it ran nothing
    free: Room

    def could_run(self, needs: Needs) -> bool:
        return self.architecture == needs.architecture and self.whole.fits(needs)

    def take(self, needs: Needs) -> tuple[Gpu, ...]:
        taken = tuple(needs.usable(self.free.gpus)[: needs.gpus])
        self.free = Room(
            self.free.cpus - needs.cpus,
            self.free.memory_mb - needs.memory_mb,
            self.free.disk_mb - needs.disk_mb,
            tuple(gpu for gpu in self.free.gpus if gpu not in taken),
        )
        return taken


@dataclass(frozen=True)
class Line:
    """An entry's waiting runs. A lower `entry` is an older one."""

    entry: int
    team: int
    needs: Needs
    length: int


class Share(NamedTuple):
    """Sorts the team whose turn it is first."""

    gpus: int = 0
    runs: int = 0
    last_turn: float = 0


class Wait(Enum):
    FOR_ROOM = auto()
    FOR_DISK = auto()  # a host would do, if its disk had the space
    FOR_HOST = auto()


class Placement(NamedTuple):
    entry: int
    host: str
    gpus: tuple[Gpu, ...]


@dataclass
class Plan:
    placements: list[Placement] = field(default_factory=list)
    waits: dict[int, Wait] = field(default_factory=dict)  # by entry


def plan(lines: Iterable[Line], hosts: Iterable[Host], shares: Mapping[int, Share]) -> Plan:
    hosts = [replace(host) for host in hosts]
    queues: dict[int, deque[Line]] = {}
    for line in sorted(lines, key=lambda line: line.entry):
        queues.setdefault(line.team, deque()).append(line)
    turns = [(shares.get(team, Share()), queue[0].entry, team) for team, queue in queues.items()]
    heapq.heapify(turns)
    clock = max((share.last_turn for share in shares.values()), default=0)

    result = Plan()
    blocked: dict[Needs, Wait] = {}
    while turns:
        share, _, team = heapq.heappop(turns)
        queue = queues[team]
        line = queue.popleft()
        needs = line.needs
        if needs not in blocked and (host := _tightest_fit(hosts, needs)):
            result.placements.append(Placement(line.entry, host.name, host.take(needs)))
            clock += 1
            share = Share(share.gpus + needs.gpus, share.runs + 1, clock)
            if line.length > 1:
                queue.appendleft(replace(line, length=line.length - 1))
        else:
            if needs not in blocked:
                blocked[needs] = _set_aside(hosts, needs)
            result.waits[line.entry] = blocked[needs]
        if queue:
            heapq.heappush(turns, (share, queue[0].entry, team))
    return result


def position(lines: Sequence[Line], shares: Mapping[int, Share], line: Line, ahead: int = 0) -> int:
    """The place, among runs of the same needs, of a run with `ahead` before it in its line.

    It assumes that teams alternate, so it is an estimate: who goes next depends on whose run ends.
    """
    lengths: dict[int, int] = {}
    oldest: dict[int, int] = {}
    for other in lines:
        if other.needs != line.needs:
            continue
        lengths[other.team] = lengths.get(other.team, 0) + other.length
        oldest[other.team] = min(oldest.get(other.team, other.entry), other.entry)
        if other.team == line.team and other.entry < line.entry:
            ahead += other.length
    turn = {team: (shares.get(team, Share()), entry) for team, entry in oldest.items()}
    others = sum(
        min(length, ahead + (turn[team] < turn[line.team]))
        for team, length in lengths.items()
        if team != line.team
    )
    return 1 + ahead + others


def _tightest_fit(hosts: Sequence[Host], needs: Needs) -> Host | None:
    """Filling hosts one by one keeps others whole for large runs, and GPU hosts for GPU runs."""
    fitting = [
        host for host in hosts if host.architecture == needs.architecture and host.free.fits(needs)
    ]
    return min(
        fitting,
        key=lambda host: (bool(host.whole.gpus), len(host.free.gpus), host.free.cpus),
        default=None,
    )


def _set_aside(hosts: Sequence[Host], needs: Needs) -> Wait:
    if able := [host for host in hosts if host.could_run(needs)]:
        min(able, key=lambda host: host.free.shortfall(needs)).take(needs)
        return Wait.FOR_ROOM
    diskless = replace(needs, disk_mb=0)
    return Wait.FOR_DISK if any(host.could_run(diskless) for host in hosts) else Wait.FOR_HOST


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", name.lower()))
