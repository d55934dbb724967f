"""Subjects made of the catalog's competitions."""

from benchmark import catalog
from benchmark.upstream.checkout import Checkout
from benchmark.vetting import Subject
from graders import get_grader
from tests.needs import shared

SPACESHIP = "spaceship-titanic"
S3E18 = "playground-series-s3e18"
SPOOKY = "spooky-author-identification"
NOMAD = "nomad2018-predict-transparent-conductors"
INSULTS = "detecting-insults-in-social-commentary"
WITH_DATA = (SPACESHIP, S3E18, SPOOKY, NOMAD, INSULTS)


def checkout():
    return Checkout(shared("mlebench/checkout"))


def catalog_subject(competition_id, prepared, **changes):
    listed = catalog.competitions()[competition_id]
    fields = {
        "prepared": prepared,
        "grader": get_grader(competition_id),
        "answers": listed.answers,
        "sample_submission": listed.sample_submission,
        "train": "public/train.csv",
        "test": "public/test.csv",
        "leaderboard": listed.percentiles,
        "teams": listed.teams,
        "thresholds": listed.thresholds,
    }
    return Subject(**fields | changes)


def real_subject(competition_id):
    prepared = shared(f"mlebench/data/{competition_id}/prepared")
    leaderboard = checkout().leaderboard(competition_id)
    return catalog_subject(competition_id, prepared, leaderboard=leaderboard)
