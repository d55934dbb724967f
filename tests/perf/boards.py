"""Board latency with 100 and 1,000 entries, through a real server: python -m tests.perf.boards"""

import http.client
import os
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import django
from tqdm import tqdm

from tests import needs
from tests.fields import made_up_results
from tests.site import Site

SIZES = (100, 1000)
ROUNDS = 150
GRADES = 7
COMPETITION = "spooky-author-identification"
PATHS = {
    "/healthz": "/healthz",
    "Suite board, page": "/suites/mlebench/",
    "Suite board, page, sorted by percentile": "/suites/mlebench/?sort=-percentile",
    "Suite board, API": "/api/v1/suites/mlebench/leaderboard/",
    "Competition board, page": f"/competitions/{COMPETITION}/",
    "Competition board, API": f"/api/v1/competitions/{COMPETITION}/leaderboard/",
}


def fill(folder):
    """One home for each size. The first entry belongs to the tester, and takes uploads."""
    site = Site(folder / "filling")
    site.import_real_data()
    site.command("token", "tester", "--staff")
    os.environ.update(MEDALBOARD_HOME=str(site.home), DJANGO_SETTINGS_MODULE="webapp.settings")
    django.setup()

    from django.core.management import call_command
    from django.db import connection

    from webapp.accounts.models import User
    from webapp.entries.models import Entry
    from webapp.submissions.reports import import_results

    call_command("load_starter")
    for number in tqdm(range(1, SIZES[-1]), desc="Entries", disable=None):  # one is imported
        entry, _ = import_results(
            key=f"k{number}", name=f"Agent {number}", results=made_up_results(number)
        )
        details = {"scaffold": f"Scaffold {number % 9}", "model": f"Model {number % 14}"}
        if number == 1:
            owner = User.objects.get(username="tester")
            details |= {
                "owner": owner,
                "name": "files",
                "provenance": "uploaded",
                "takes_uploads": True,
            }
        Entry.objects.filter(pk=entry.pk).update(time_limit_s=86400, **details)
        if number + 1 in SIZES:
            connection.close()
            shutil.copytree(site.home, folder / str(number + 1))
    return [Site(folder / str(size)) for size in SIZES]


def latency_ms(site, path):
    with closing(http.client.HTTPConnection("127.0.0.1", site.port)) as connection:
        started = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        assert response.status == 200, path
        return 1000 * (time.perf_counter() - started)


def seconds_to_the_board(site):
    """From the start of an upload until the suite's board ranks its entry with that seed."""
    sample = needs.shared(f"mlebench/data/{COMPETITION}/prepared/public/sample_submission.csv")
    path = "suites/mlebench/leaderboard/?provenance=uploaded"
    [before] = site.get(path)["results"]
    started = time.perf_counter()
    site.submit(COMPETITION, sample.read_bytes())
    while time.perf_counter() - started < 60:
        [row] = site.get(path)["results"]
        if row["complete"] and row["seeds"] > before["seeds"]:
            break
        time.sleep(0.05)
    return time.perf_counter() - started


def measure(sites):
    """Each path's median latency and the slowest upload, for each site."""
    with ExitStack() as running:
        for site in sites:
            site.start()
            running.callback(site.stop)
        samples = {name: [[] for _ in sites] for name in PATHS}
        # Interleaved, so that a busy moment hits every cell alike.
        for _ in tqdm(range(ROUNDS), desc="Rounds", disable=None):
            for name, by_site in samples.items():
                for site, times in zip(sites, by_site, strict=True):
                    times.append(latency_ms(site, PATHS[name]))
        medians = {name: list(map(statistics.median, by_site)) for name, by_site in samples.items()}
        return medians, [max(seconds_to_the_board(site) for _ in range(GRADES)) for site in sites]


def report(medians, uploads):
    """Prints the table, and says whether every target was met."""
    rows = []
    for name, (small, large) in medians.items():
        pairs = zip((small, large), medians["/healthz"], strict=True)
        met = all(ms < 50 or ms <= 5 * healthz for ms, healthz in pairs) and large <= 1.5 * small
        rows.append((f"{name} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f}", met))
    small, large = uploads
    rows.append((f"Upload to board, worst | {small:.2f} s | {large:.2f} s | ", max(uploads) <= 2))
    print("| Median latency | 100 entries | 1,000 entries | Ratio | Targets |\n|" + "---|" * 5)
    for cells, met in rows:
        print(f"| {cells} | {'met' if met else 'MISSED'} |")
    return all(met for _, met in rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        return 0 if report(*measure(fill(Path(folder)))) else 1


if __name__ == "__main__":
    raise SystemExit(main())
