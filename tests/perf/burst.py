"""Many uploads at once, while boards are read: python -m tests.perf.burst embedded|cluster"""

import argparse
import http.client
import json
import math
import resource
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle
from pathlib import Path

import psutil
from urllib3 import encode_multipart_formdata

from tests.cluster import running_cluster
from tests.perf import ledger, outcome, releases
from tests.perf.report import percentile, report
from tests.predictions import Predictions
from tests.site import Site

UPLOADS = {"embedded": 200, "cluster": 2000}
UPLOADS_PER_ENTRANT = 10  # two seeds of the starter suite
READERS = 4
READ_PAUSE_SECONDS = 0.5
PATIENCE_SECONDS = 900
LAST_GRADE = "First byte to last grade"
SPEED_UP = 5
BOARDS = (
    "/suites/starter/",
    "/api/v1/suites/starter/leaderboard/",
    "/competitions/starter-wine/",
    "/api/v1/competitions/starter-digits/leaderboard/",
)


@contextmanager
def running_site(stack, log, variables):
    if stack == "cluster":
        with running_cluster(log=log, **variables) as cluster:
            yield cluster
        return
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder) / "home", **variables)
        site.command("setup")
        try:
            site.start()
            yield site
        finally:
            site.stop()
            log.write_text(site.output)


def connect(site):
    return closing(http.client.HTTPConnection("127.0.0.1", site.port, timeout=PATIENCE_SECONDS))


def upload(site, token, prediction, all_ready):
    """Each holds its last byte back until every other has sent all but its own."""
    fields = {"name": "files", "competition": prediction.competition}
    body, kind = encode_multipart_formdata({**fields, "file": ("s.csv", prediction.file)})
    headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
    with connect(site) as connection:
        try:
            try:
                headers["Content-Length"] = str(len(body))
                connection.request("POST", "/api/v1/submissions/", body[:-1], headers)
            finally:
                all_ready.wait()
            connection.send(body[-1:])
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            return type(error).__name__, b""


def read_boards(site, done):
    reads = []
    for path in cycle(BOARDS):
        if done.wait(READ_PAUSE_SECONDS):
            break
        started = time.perf_counter()
        with connect(site) as connection:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
                response.read()
                status = response.status
            except (OSError, http.client.HTTPException) as error:
                status = type(error).__name__
        reads.append((status, time.perf_counter() - started))
    return reads


def count_connections(site):
    return sum(
        each.status == psutil.CONN_ESTABLISHED and each.raddr.port == site.port
        for each in psutil.Process().net_connections()
    )


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.system


def measure(site, count):
    tokens = ledger.ask(site, ledger.add_entrants, math.ceil(count / UPLOADS_PER_ENTRANT))
    sent = list(map(Predictions(site.home).make, range(count)))
    assert len({each.file for each in sent}) == count
    assert outcome.count_unfinished(site) == 0
    gradings_before = ledger.ask(site, ledger.audit)["gradings"]
    errors_before = len(outcome.LOGGED_ERROR.findall(site.output))  # of /readyz, while starting

    done, released = threading.Event(), []
    all_ready = threading.Barrier(count, lambda: released.append(count_connections(site)))
    started, cpu_before = time.perf_counter(), busy_seconds()
    with ThreadPoolExecutor(count + READERS) as pool:
        try:
            sending = [
                pool.submit(upload, site, tokens[number // UPLOADS_PER_ENTRANT], each, all_ready)
                for number, each in enumerate(sent)
            ]
            readers = [pool.submit(read_boards, site, done) for _ in range(READERS)]
            replies = [each.result() for each in sending]
            answered = time.perf_counter()
            outcome.wait_for_all_runs(site, PATIENCE_SECONDS + 2 * count)
            graded, cpu = time.perf_counter(), busy_seconds() - cpu_before
        finally:
            done.set()
    reads = [read for reader in readers for read in reader.result()]
    [together] = released

    yield "Uploads, and their entrants", f"{count:,}, {len(tokens)}"
    yield "Connections open together", f"{together:,}", f"≥ {count:,}", together >= count
    yield "Replies to uploads", *tally([status for status, _ in replies], 201)
    yield "First byte to last reply", f"{answered - started:.1f} s"
    yield LAST_GRADE, f"{graded - started:.1f} s"
    yield "The machine's CPU time until then, for each upload", f"{cpu / count:.3f} s"
    yield "Replies to reads of boards", *tally([status for status, _ in reads], 200)
    times = [seconds for _, seconds in reads]
    spread = (statistics.median(times), percentile(times, 99), max(times))
    yield "A read: median, 99th percentile, worst", ", ".join(f"{each:.2f} s" for each in spread)
    quick = sum(each < 1 for each in times) / len(times)
    yield "Reads under 1 s", f"{quick:.1%}", "≥ 99%", quick >= 0.99

    expected = {
        json.loads(body)["id"]: prediction.score
        for (status, body), prediction in zip(replies, sent, strict=True)
        if status == 201
    }
    audit = ledger.ask(site, ledger.audit)
    gradings = audit["gradings"] - gradings_before
    yield "Times that a file was graded", f"{gradings:,}", f"{count:,}", gradings == count
    yield from outcome.judge(audit, expected)
    errors = len(outcome.LOGGED_ERROR.findall(site.output)) - errors_before
    yield "Errors in the site's logs", errors, "0", not errors


def tally(statuses, wanted):
    counts = Counter(statuses)
    said = ", ".join(f"{number:,} × {status}" for status, number in counts.most_common())
    return said, f"all {wanted}", set(counts) == {wanted}


def run(options, variables):
    with running_site(options.stack, options.log, variables) as site:
        # Only now, so that the site keeps the limit that it would have without us.
        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        try:
            return list(measure(site, options.uploads or UPLOADS[options.stack]))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (usual, most))


def seconds_to_last_grade(rows):
    return float(next(row[1] for row in rows if row[0] == LAST_GRADE).removesuffix(" s"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", choices=UPLOADS)
    parser.add_argument("--uploads", type=int, help="default: 200 embedded, 2,000 on the cluster")
    parser.add_argument("--log", type=Path, default=Path("/dev/null"), help="keep the site's log")
    releases.add_option(parser)
    options = parser.parse_args()
    if not options.beside:
        return report(run(options, {}))
    ours = run(options, {})
    missed = report(ours)
    with releases.code_of(options.beside) as variables:
        theirs = run(options, variables)
    print(f"\nAt {options.beside}:")
    report(theirs)
    print()
    ratio = seconds_to_last_grade(theirs) / seconds_to_last_grade(ours)
    return missed | report([("As fast", f"{ratio:.1f}×", f"≥ {SPEED_UP}×", ratio >= SPEED_UP)])


if __name__ == "__main__":
    raise SystemExit(main())
