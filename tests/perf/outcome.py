"""What the load benchmarks ask of a site once its work is done."""

import re
import time
from contextlib import suppress

import requests

from tests.predictions import is_same_score

UNFINISHED = "runs/?state=queued&state=running&state=grading&page_size=1"
LOGGED_ERROR = re.compile(r"^\S+ \S+ (?:ERROR|CRITICAL) .*", re.MULTILINE)


def count_unfinished(site):
    """None while the site does not answer."""
    with suppress(AssertionError, requests.RequestException):
        return site.get(UNFINISHED)["count"]
    return None


def wait_for_all_runs(site, seconds):
    """Past the limit, the audit shows what is missing."""
    give_up = time.monotonic() + seconds
    while count_unfinished(site) != 0 and time.monotonic() < give_up:
        time.sleep(0.5)


def judge(audit, expected):
    """`expected` has the score of each run that the site accepted, or a function of its seed."""
    runs = {run["id"]: run for run in audit["runs"]}

    def is_right(pk, score):
        run = runs.get(pk)
        if not run or (run["state"], run["grades"], len(run["scores"])) != ("finished", 1, 1):
            return False
        return is_same_score(run["scores"][0], score(run["seed"]) if callable(score) else score)

    wrong = [runs.get(pk, pk) for pk, score in expected.items() if not is_right(pk, score)]
    for each in wrong[:10]:
        print(f"Wrong: {each}")
    right = f"{len(expected) - len(wrong):,} of {len(expected):,}"
    yield "Accepted runs with one grade, and the right score", right, "all", not wrong
    extra = len(runs.keys() - expected.keys())
    yield "Runs that no sender was told of", extra, "0", not extra
    rows, differing = audit["standings"].values()
    yield "Standings that differ from a rebuild", f"{differing} of {rows:,}", "0", not differing
