"""Prepared MLE-bench data, and files that agents wrote for it."""

import pytest

from graders import evaluate, get_grader
from tests.needs import shared

NOMAD = "nomad2018-predict-transparent-conductors"


def grade(competition_id, submission):
    answers = shared(f"mlebench/data/{competition_id}/prepared/private/test.csv")
    return evaluate(get_grader(competition_id), shared(f"mlebench/{submission}"), answers)


def test_an_agents_file_gets_its_published_score():
    assert grade(NOMAD, "submissions/nomad2018-agent.csv").score == 0.05373


def test_a_file_for_kaggles_own_test_set_is_refused_with_that_cause():
    [problem] = grade(NOMAD, "submissions/nomad2018-wrong-test-set.csv").problems
    assert "360 ids" in problem
    assert "another test set" in problem


@pytest.mark.parametrize(
    ("competition_id", "file", "score"),
    [
        (NOMAD, "public/sample_submission.csv", 0.21174),
        ("playground-series-s3e18", "public/sample_submission.csv", 0.5),
        ("detecting-insults-in-social-commentary", "public/sample_submission_null.csv", 0.5),
        ("spaceship-titanic", "private/test.csv", 1),
        ("spooky-author-identification", "private/test.csv", 0),
    ],
)
def test_prepared_files_get_their_known_scores(competition_id, file, score):
    assert grade(competition_id, f"data/{competition_id}/prepared/{file}").score == score


@pytest.mark.parametrize("competition_id", ["spaceship-titanic", "spooky-author-identification"])
def test_a_sample_submission_is_valid_as_it_stands(competition_id):
    result = grade(competition_id, f"data/{competition_id}/prepared/public/sample_submission.csv")
    assert (result.problems, result.notices) == ((), ())
