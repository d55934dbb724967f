"""A large upload, from its reply to its grade: python -m tests.perf.large_files --beside COMMIT"""

import argparse
import statistics
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.perf import boxes, ledger, masks, pixels, releases
from tests.perf.burst import running_site
from tests.perf.grading import DENOISING, LYFT, UW_MADISON
from tests.perf.report import report
from tests.site import wait_for

CASES = {
    "denoising, 5.8 million rows, shuffled": (DENOISING, partial(pixels.denoising, shuffled=True)),
    "uw-madison, 50 scans": (UW_MADISON, masks.uw_madison),
    "3d-object-detection, 4,540 samples": (LYFT, boxes.lyft),
}
REPEATS = 15  # single times vary by a tenth, which is more than the releases differ on denoising


def graded(site, competition, file):
    """Its seconds and its score. The site is at rest again when this returns."""
    run = site.ended(site.submit(competition, file))
    wait_for(lambda: ledger.ask(site, ledger.is_at_rest), "the detectors")
    assert run["score"] is not None, run
    return ledger.ask(site, ledger.seconds_to_grade, run["id"]), run["score"]


def measure(sites, commit):
    """The sites take turns, so that a busy spell does not fall on one alone."""
    for label, (competition, generate) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            submission, answers = generate(Path(folder))
            for site in sites:
                ledger.ask(site, ledger.install_answers, competition, str(answers))
            file = submission.read_bytes()
            # Blank lines make each file distinct, so that no digest is taken from the last.
            rounds = [
                [graded(site, competition, file + b"\n" * number) for site in sites]
                for number in range(REPEATS)
            ]
        assert len({score for each in rounds for _, score in each}) == 1
        ours, *theirs = (
            statistics.median(seconds for seconds, _ in site) for site in zip(*rounds, strict=True)
        )
        if theirs:
            yield label, f"{ours:.2f} s", f"≤ {theirs[0]:.2f} s, as {commit}", ours <= theirs[0]
        else:
            yield label, f"{ours:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    releases.add_option(parser)
    commit = parser.parse_args().beside
    with ExitStack() as stack:
        codes = [{}, stack.enter_context(releases.code_of(commit))] if commit else [{}]
        running = [running_site("embedded", Path("/dev/null"), code) for code in codes]
        return report(list(measure(list(map(stack.enter_context, running)), commit)))


if __name__ == "__main__":
    raise SystemExit(main())
