"""The real scheduler on a simulated fleet: python -m tests.perf.placement [--sizing]"""

import argparse
import statistics
import time

from tests.perf import fleet
from tests.perf.fleet import DAY, FLOODER, HOUR, ROUND, TIME_LIMIT, Simulation
from tests.perf.report import percentile, report

MIN_UTILISATION = 0.95
MIN_FAIR_SHARE = 0.5
# No run is ever stopped to make room, so a host can take this long to drain.
MAX_SHUT_OUT = TIME_LIMIT + ROUND


def simulate(*, gpus, runs, seed, load=0.75, flood=0.3):
    entries = fleet.make_entries(gpus=gpus, runs=runs, load=load, flood=flood, seed=seed)
    return Simulation(fleet.make_hosts(gpus), entries).play()


def figures(played):
    runs = sum(len(entry.starts) for entry in played.entries)
    yield "Runs, entries, hosts", f"{runs:,}, {len(played.entries):,}, {len(played.hosts)}"
    yield (
        "Days in all, and with runs waiting for GPUs",
        f"{played.now / DAY:.0f}, {played.contended_s / DAY:.0f}",
    )
    used = played.utilisation
    yield "GPUs in use while runs wait for one", f"{used:.1%}", "> 95%", used > MIN_UTILISATION
    longest = max(played.shut_out_s.values(), default=0)
    yield (
        "Longest that a team waited with no run of that kind at work",
        *(f"{longest / HOUR:.1f} h", "≤ 24 h", longest <= MAX_SHUT_OUT),
    )
    shares = played.fair_shares
    least = min(shares.values())
    yield (
        "Least of its fair share that a team got",
        f"{least:.0%}",
        "≥ 50%",
        least >= MIN_FAIR_SHARE,
    )
    yield "The median team's", f"{statistics.median(shares.values()):.0%}"
    yield "The flooding team's", f"{shares[FLOODER]:.0%}"
    for gpus in sorted(fleet.TRACK_SHARES):
        ordinary = [each for each in played.entries if each.gpus == gpus and each.team != FLOODER]
        if waits := [(each.starts[0] - each.launched) / HOUR for each in ordinary]:
            yield (
                f"Wait for an entry's first run on {gpus} GPUs: median, worst",
                f"{statistics.median(waits):.1f} h, {max(waits):.1f} h",
            )


def print_days_for_a_suite():
    suites = {"Lite, 3 seeds": 66, "All 75, 3 seeds": 225, "All 75, 16 seeds": 1200}
    print(f"| GPUs | {' | '.join(suites)} |\n|--:|{'--:|' * len(suites)}")
    for gpus in (1, 8, 32, 100, 250, 1000):
        alone = [fleet.Entry(1, 1, 0, [TIME_LIMIT] * runs) for runs in suites.values()]
        days = [Simulation(fleet.make_hosts(gpus), [each]).play().now / DAY for each in alone]
        print(f"| {gpus:,} | {' | '.join(f'{each:,.0f}' for each in days)} |")


def print_waits_against_load(seed):
    print("| GPUs | Load | First run, median | 95th percentile | Lite entry, median | 95th |")
    print("|--:|--:|--:|--:|--:|--:|")
    for gpus, runs in ((100, 15_000), (1000, 30_000)):
        for load in (0.5, 0.7, 0.9):
            played = simulate(gpus=gpus, runs=runs, seed=seed, load=load, flood=0)
            plain = [each for each in played.entries if each.gpus == 1]
            first = [(each.starts[0] - each.launched) / HOUR for each in plain]
            lite = [(e.ended - e.launched) / DAY for e in plain if len(e.durations) == 66]
            cells = [f"{percentile(first, percent):.1f} h" for percent in (50, 95)]
            cells += [f"{percentile(lite, percent):.1f} d" for percent in (50, 95)]
            print(f"| {gpus:,} | {load:.0%} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sizing", action="store_true", help="print the sizing guide's tables")
    options = parser.parse_args()
    if options.sizing:
        print_days_for_a_suite()
        print()
        print_waits_against_load(options.seed)
        return 0
    started = time.process_time()
    played = simulate(gpus=options.gpus, runs=options.runs, seed=options.seed)
    round_ms = 1000 * (time.process_time() - started) / played.rounds
    cost = ("Rounds, and CPU time for each", f"{played.rounds:,}, {round_ms:.1f} ms")
    return report([*figures(played), cost])


if __name__ == "__main__":
    raise SystemExit(main())
