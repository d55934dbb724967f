import numpy as np
import pytest
from scipy import stats

from benchmark.contamination.correlation import (
    NoCorrelation,
    NormalisedScore,
    correlate,
    normalise_scores,
)


@pytest.mark.parametrize("n", [3, 4, 5, 22, 75])
@pytest.mark.parametrize("slope", [-40, 0, 3])
def test_r_p_the_interval_and_the_line_equal_scipys(n, slope):
    generator = np.random.default_rng(n)
    x = generator.uniform(0.1, 0.4, n)
    y = slope * x + generator.normal(size=n)
    found = correlate(x.tolist(), y.tolist())
    pearson, line = stats.pearsonr(x, y), stats.linregress(x, y)
    assert (found.r, found.p) == pytest.approx(tuple(pearson), rel=1e-9, abs=0)
    assert (found.low, found.high) == pytest.approx(tuple(pearson.confidence_interval()))
    assert (found.slope, found.intercept) == pytest.approx((line.slope, line.intercept))


def test_points_on_a_line_have_an_r_of_one():
    found = correlate([0.1, 0.2, 0.3, 0.4], [2, 1.5, 1, 0.5])
    assert (found.r, found.p, found.low, found.high) == pytest.approx((-1, 0, -1, -1))


@pytest.mark.parametrize(
    ("x", "y", "said"),
    [
        ([], [], "needs 3 .* has none"),
        ([0.1, 0.2], [0, 1], "needs 3 .* has 2"),
        ([0.3, 0.1 + 0.2, 0.3], [0, 1, 2], "same familiarity"),
        ([0.1, 0.2, 0.3], [0, 0, 0], "same normalised score"),
    ],
)
def test_where_r_is_not_defined_the_reason_is_given(x, y, said):
    with pytest.raises(NoCorrelation, match=said):
        correlate(x, y)


def test_the_sample_is_0_and_gold_is_1_in_either_direction():
    assert normalise_scores([0.625, 0.75], sample=0.5, gold=0.75) == NormalisedScore(
        0.75, scoreless=0, clipped=0
    )
    assert normalise_scores([7, 9], sample=9, gold=1) == NormalisedScore(
        0.125, scoreless=0, clipped=0
    )


def test_wild_scores_are_clipped_and_a_missing_one_counts_as_the_sample():
    scores = [1.7e308, -1.7e308, None, 0.5]
    assert normalise_scores(scores, sample=1, gold=0.5) == NormalisedScore(
        (0 + 2 + 0 + 1) / 4, scoreless=1, clipped=2
    )
