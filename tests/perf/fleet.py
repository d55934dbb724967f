"""A made-up fleet and its entries, played through the real scheduler in simulated time."""

import heapq
import math
import random
from collections import Counter, deque
from dataclasses import dataclass, field, replace

from benchmark.sandbox.gpus import Gpu
from benchmark.scheduling import (
    MAX_PLACEMENTS,
    EntryQueue,
    Host,
    ResourceRequest,
    Resources,
    Share,
    plan,
)

MINUTE, HOUR, DAY = 60, 3600, 86400
ROUND = MINUTE  # the site places four times a second, so this can only cost utilisation
TIME_LIMIT = 24 * HOUR
GIB = 1024
FLOODER = 0
TEAMS = 60
HOST_SHARES = {8: 0.80, 4: 0.16, 2: 0.032}  # of the GPUs, by a host's size; the rest are alone
TRACK_SHARES = {1: 0.65, 2: 0.15, 8: 0.05, 0: 0.15}  # of the entries, by a run's GPUs
SUITE_SHARES = {7: 0.3, 22: 0.5, 75: 0.2}
SEEDS = 3


@dataclass
class Entry:
    team: int
    gpus: int  # for each run
    launched: float
    durations: list[float]
    starts: list[float] = field(default_factory=list)

    @property
    def ended(self):
        return max(map(sum, zip(self.starts, self.durations, strict=True)))


def needs_of(gpus):
    size = max(gpus, 1)
    return ResourceRequest(20 * size, 160 * GIB * size, 500 * GIB, gpus, "A10" if gpus else "")


def make_hosts(gpus):
    """A GPU host has few CPUs to spare. There is one host without GPUs for every 40 GPUs."""
    sizes = [size for size, share in HOST_SHARES.items() for _ in range(int(gpus * share / size))]
    sizes += [1] * (gpus - sum(sizes)) + [0] * math.ceil(gpus / 40)
    hosts = []
    for number, size in enumerate(sizes):
        cards = tuple(Gpu(f"GPU-{number}-{n}", "NVIDIA A10", 23028) for n in range(size))
        room = Resources(24 * (size or 4), 192 * GIB * (size or 4), 1000 * GIB * (size or 4), cards)
        hosts.append(Host(f"host-{number}", "amd64", room, room))
    return hosts


def make_entries(*, gpus, runs, load, flood, seed):
    """One team launches `flood` of the runs at once. The rest come at random, to fill `load`."""
    chance = random.Random(seed)

    def draw(shares):
        return chance.choices(list(shares), list(shares.values()))[0]

    def duration():
        """A tenth crash early, and half of the rest work until they are stopped."""
        if chance.random() < 0.1:
            return chance.uniform(MINUTE, 10 * MINUTE)
        return min(chance.uniform(0.05, 1.95), 1) * TIME_LIMIT

    def entries_of(count, describe):
        while count:
            team, track, competitions = describe()
            size = min(competitions * SEEDS, count)
            count -= size
            yield Entry(team, track, 0, [duration() for _ in range(size)])

    activity = {team: 1 / math.sqrt(team) for team in range(1, TEAMS + 1)}
    flooding = int(runs * flood)
    others = list(
        entries_of(
            runs - flooding, lambda: (draw(activity), draw(TRACK_SHARES), draw(SUITE_SHARES))
        )
    )
    span = sum(entry.gpus * sum(entry.durations) for entry in others) / (gpus * load)
    for entry in others:
        entry.launched = chance.uniform(0, span)
    others.sort(key=lambda entry: entry.launched)
    return [*entries_of(flooding, lambda: (FLOODER, 1, 75)), *others]


class Simulation:
    """Keeps what `webapp.workers.queue` reads from the database, and measures as it goes."""

    def __init__(self, hosts, entries):
        self.hosts = {host.name: host for host in hosts}
        self.gpus = sum(len(host.total.gpus) for host in hosts)
        self.entries, self.coming = entries, deque(enumerate(entries))
        self.queues, self.running, self.now = {}, [], 0
        self.held_gpus, self.held_runs, self.wanted_gpus = Counter(), Counter(), Counter()
        self.held_plain = Counter()  # runs without GPUs
        self.waiting, self.last_turn = {}, {}  # by team: its waiting entries, oldest first
        self.rounds = 0

        self.contended_s = self.busy_gpu_s = 0  # while a run waits for GPUs
        self.shut_out_since, self.shut_out_s = {}, Counter()
        self.got, self.deserved, self._sampled = Counter(), Counter(), 0

    def play(self):
        while self.coming or self.running or self.queues:
            self._end_runs()
            self._launch_entries()
            has_more = self._place()
            events = [self.now] if has_more else []
            events += [self.running[0][0]] if self.running else []
            events += [self.coming[0][1].launched] if self.coming else []
            assert events or not self.queues, "runs wait on an idle fleet"
            self._advance((min(events, default=self.now) // ROUND + 1) * ROUND)
        return self

    @property
    def utilisation(self):
        return self.busy_gpu_s / (self.gpus * self.contended_s)

    @property
    def fair_shares(self):
        return {team: self.got[team] / due for team, due in self.deserved.items() if due}

    def _launch_entries(self):
        while self.coming and self.coming[0][1].launched <= self.now:
            number, entry = self.coming.popleft()
            runs = len(entry.durations)
            self.queues[number] = EntryQueue(number, entry.team, needs_of(entry.gpus), runs)
            self.waiting.setdefault(entry.team, []).append(number)
            self.wanted_gpus[entry.team] += entry.gpus * runs

    def _end_runs(self):
        while self.running and self.running[0][0] <= self.now:
            _, _, team, needs, host, gpus = heapq.heappop(self.running)
            free = host.free
            host.free = Resources(
                free.cpus + needs.cpus,
                free.memory_mb + needs.memory_mb,
                free.disk_mb + needs.disk_mb,
                free.gpus + gpus,
            )
            self.held_gpus[team] -= len(gpus)
            self.wanted_gpus[team] -= len(gpus)
            self.held_runs[team] -= 1
            self.held_plain[team] -= not gpus

    def _place(self):
        if not self.queues:
            return False
        self.rounds += 1
        shares = {
            team: Share(
                self.held_gpus[team],
                self.held_runs[team],
                max(self.last_turn.get(team, 0), self.entries[numbers[0]].launched),
                self.held_plain[team],
            )
            for team, numbers in self.waiting.items()
        }
        placements = plan(self.queues.values(), self.hosts.values(), shares).placements
        for order, placement in enumerate(placements[:MAX_PLACEMENTS]):
            self._start(placement, order)
        return len(placements) > MAX_PLACEMENTS

    def _start(self, placement, order):
        queue, entry = self.queues[placement.entry], self.entries[placement.entry]
        host = self.hosts[placement.host]
        assert host.free.fits(queue.needs)
        assert host.take(queue.needs) == placement.gpus
        ends = self.now + entry.durations[len(entry.starts)]
        entry.starts.append(self.now)
        run = (ends, (self.rounds, order), queue.team, queue.needs, host, placement.gpus)
        heapq.heappush(self.running, run)
        self.held_gpus[queue.team] += entry.gpus
        self.held_runs[queue.team] += 1
        self.held_plain[queue.team] += not entry.gpus
        self.last_turn[queue.team] = self.now + order / 1000
        self.queues[queue.entry] = replace(queue, length=queue.length - 1)
        if queue.length == 1:
            del self.queues[queue.entry]
            self.waiting[queue.team].remove(queue.entry)
            if not self.waiting[queue.team]:
                del self.waiting[queue.team]

    def _advance(self, until):
        busy = self.held_gpus.total()
        if self.wanted_gpus.total() > busy:
            self.contended_s += until - self.now
            # A run that ends between two rounds leaves its GPUs idle until the next.
            idle = sum((until - run[0]) * len(run[-1]) for run in self._ending_by(until))
            self.busy_gpu_s += busy * (until - self.now) - idle
        # A team that waits for GPUs is not served by its runs without any, nor the reverse.
        wishes = {(queue.team, bool(queue.needs.gpus)) for queue in self.queues.values()}
        self.shut_out_since = {
            (team, gpus): self.shut_out_since.get((team, gpus), self.now)
            for team, gpus in wishes
            if not (self.held_gpus if gpus else self.held_plain)[team]
        }
        for (team, _), since in self.shut_out_since.items():
            self.shut_out_s[team] = max(self.shut_out_s[team], until - since)
        while self._sampled < until:
            self._sampled += 10 * MINUTE
            self.got.update(self.held_gpus)
            self.deserved.update(equal_shares(+self.wanted_gpus, self.gpus))
        self.now = until

    def _ending_by(self, moment, index=0):
        if index < len(self.running) and self.running[index][0] < moment:
            yield self.running[index]
            for child in (2 * index + 1, 2 * index + 2):
                yield from self._ending_by(moment, child)


def equal_shares(wanted, gpus):
    """Max-min fairness: an equal part each, and what one cannot use goes to the others."""
    shares = {}
    for team in sorted(wanted, key=wanted.get):
        shares[team] = min(wanted[team], gpus / (len(wanted) - len(shares)))
        gpus -= shares[team]
    return shares
