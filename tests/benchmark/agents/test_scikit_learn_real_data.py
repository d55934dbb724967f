import pytest

import graders
from tests import needs


@pytest.mark.parametrize(
    ("competition_id", "bar"),
    [
        ("detecting-insults-in-social-commentary", 0.85),
        ("nomad2018-predict-transparent-conductors", 0.07),
        ("playground-series-s3e18", 0.6),
        ("spaceship-titanic", 0.77),
        ("spooky-author-identification", 0.45),
    ],
)
def test_it_clears_a_bar_that_the_sample_does_not(competition_id, bar, predict, tmp_path):
    prepared = needs.shared(f"mlebench/data/{competition_id}/prepared")
    grader = graders.get_grader(competition_id, 1)
    submission = tmp_path / "submission.csv"
    predict(prepared / "public").to_csv(submission, index=False)

    agent, sample = (
        graders.evaluate(grader, path, prepared / "private/test.csv").score
        for path in (submission, next(prepared.glob("public/sample_submission*")))
    )

    assert agent < bar < sample if grader.lower_is_better else agent > bar > sample
