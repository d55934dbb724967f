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
    "Suite board, page, sorted by gold": "/suites/mlebench/?sort=-gold",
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
    from webapp.entries.reports import import_results

    call_command("load_starter")
    for number in range(1, SIZES[-1]):  # the import brought one real entry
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


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        sites = [running.enter_context(site.running()) for site in fill(Path(folder))]
        samples = {(name, site): [] for name in PATHS for site in sites}
        for _ in range(ROUNDS):  # interleaved, so that a busy moment hits every cell alike
            for (name, site), times in samples.items():
                times.append(latency_ms(site, PATHS[name]))
        median = {key: statistics.median(times) for key, times in samples.items()}

        print("| Median latency | 100 entries | 1,000 entries | Ratio | Targets |\n|" + "---|" * 5)
        for name in PATHS:
            small, large = (median[name, site] for site in sites)
            fast = all(
                median[name, s] < 50 or median[name, s] <= 5 * median["/healthz", s] for s in sites
            )
            verdict = "met" if fast and large <= 1.5 * small else "MISSED"
            print(f"| {name} | {small:.1f} ms | {large:.1f} ms | {large / small:.2f} | {verdict} |")
        small, large = (max(seconds_to_the_board(site) for _ in range(GRADES)) for site in sites)
        verdict = "met" if max(small, large) <= 2 else "MISSED"
        print(f"| Upload to board, worst | {small:.2f} s | {large:.2f} s | | {verdict} |\n")


if __name__ == "__main__":
    main()
