"""A board's read beside uploads that have stalled: python -m tests.perf.stalls"""

import argparse
import statistics
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests import services
from tests.perf import ledger, outcome, releases
from tests.perf.burst import BOARDS, UPLOADS_PER_ENTRANT, running_site, tally
from tests.perf.report import report
from tests.predictions import Predictions
from tests.uploaders import PausedUpload, connect

UPLOADS = 100
READS = 100
BLOCKED_SECONDS = 20
SETTLING_SECONDS = 3  # for the site to take in what was sent


def median_read(port):
    """None if a read is blocked."""
    times = []
    for _ in range(READS):
        started = time.perf_counter()
        with closing(connect(port, BLOCKED_SECONDS)) as connection:
            try:
                connection.request("GET", BOARDS[0])
                response = connection.getresponse()
                response.read()
            except TimeoutError:
                return None
        assert response.status == 200
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(stack, variables):
    with running_site(stack, Path("/dev/null"), variables) as site, ExitStack() as opened:
        port = site.port
        if stack == "cluster":
            port = opened.enter_context(services.Caddy(port)).port
        tokens = ledger.ask(site, ledger.add_entrants, UPLOADS // UPLOADS_PER_ENTRANT)
        files = list(map(Predictions(site.home).make, range(UPLOADS)))
        median_read(port)  # the first reads load templates
        idle = median_read(port)
        uploads = [
            PausedUpload(
                opened.enter_context(closing(connect(port))),
                tokens[number // UPLOADS_PER_ENTRANT],
                each.competition,
                each.file,
            )
            for number, each in enumerate(files)
        ]
        time.sleep(SETTLING_SECONDS)
        stalled = median_read(port)
        if stalled is None:
            return idle, None, []
        time.sleep(BLOCKED_SECONDS)
        replies = [each.finish() for each in uploads]
        outcome.wait_for_all_runs(site, 600)
        scores = {run["id"]: each.score for (_, run), each in zip(replies, files, strict=True)}
        rows = [("Replies to the uploads, once they go on", *tally([s for s, _ in replies], 201))]
        return idle, stalled, [*rows, *outcome.judge(ledger.ask(site, ledger.audit), scores)]


def described(idle, stalled):
    if stalled is None:
        return f"{idle * 1000:.0f} ms, blocked"
    return f"{idle * 1000:.0f} ms, {stalled * 1000:.0f} ms: {stalled / idle:.2f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", choices=["embedded", "cluster"], help="a cluster is behind Caddy")
    releases.add_option(parser)
    options = parser.parse_args()
    label, rows = f"A board's median read: idle, beside {UPLOADS} stalled uploads", []
    if options.beside:
        with releases.code_of(options.beside) as variables:
            idle, stalled, _ = measure(options.stack, variables)
        rows.append((f"{label}, at {options.beside}", described(idle, stalled)))
    idle, stalled, checks = measure(options.stack, {})
    is_met = stalled is not None and stalled <= 2 * idle
    return report([*rows, (label, described(idle, stalled), "≤ 2×", is_met), *checks])


if __name__ == "__main__":
    raise SystemExit(main())
