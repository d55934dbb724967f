import csv
from itertools import combinations

import pytest

from benchmark.medals import Medal
from benchmark.rates import Outcome, Rate, Tally, mean_percentile, pass_at_k, published_seeds, rates
from tests import needs

GOLD = Outcome(True, True, True, Medal.GOLD)
BRONZE = Outcome(True, True, True, Medal.BRONZE)
POOR = Outcome(True, True)
INVALID = Outcome(True)


def test_rates_are_means_over_seeds_with_a_standard_error():
    found = rates([[GOLD, BRONZE, POOR], [BRONZE, INVALID, Outcome()]], seeds=3)
    # Any medal, by seed: 100, 50, 0. Their standard deviation is 50.
    assert found["any_medal"] == Rate(50, pytest.approx(50 / 3**0.5))
    means = {name: round(rate.mean, 2) for name, rate in found.items()}
    assert means == {
        "made": 83.33,
        "valid": 66.67,
        "above_median": 50,
        "bronze": 33.33,
        "silver": 0,
        "gold": 16.67,
        "any_medal": 50,
    }


def test_a_missing_run_never_shrinks_the_denominator():
    assert rates([[GOLD, GOLD], [GOLD]], seeds=2)["gold"] == Rate(75, pytest.approx(25))


def test_one_seed_has_no_error_bar():
    assert rates([[GOLD]], seeds=1)["gold"] == Rate(100, None)


@pytest.mark.parametrize("medals", range(7))
def test_pass_at_k_is_the_share_of_subsets_with_a_medal(medals):
    runs = [True] * medals + [False] * (6 - medals)
    subsets = [list(combinations(runs, k)) for k in range(1, 7)]
    expected = [100 * sum(map(any, each)) / len(each) for each in subsets]
    assert pass_at_k([Tally(6, medals)]) == pytest.approx(expected)


def test_a_competition_without_runs_counts_against_pass_at_k():
    assert pass_at_k([Tally(2, 2), Tally(0, 0)]) == [50, 50]


def test_the_mean_percentile_counts_a_missing_run_as_zero():
    outcomes = [[Outcome(percentile=90), Outcome(percentile=70)], [Outcome(percentile=30)]]
    assert mean_percentile(outcomes, seeds=2) == Rate(47.5, pytest.approx(12.5))  # 60 and 35


@pytest.mark.parametrize(
    ("counts", "seeds"), [([5, 3, 4], 3), ([5, 2], 5), ([1, 1], 1), ([3, 0], 3)]
)
def test_published_seeds_are_the_fewest_unless_that_is_under_three(counts, seeds):
    assert published_seeds(counts) == seeds


def test_pass_at_k_stops_at_the_smallest_number_of_runs():
    assert pass_at_k([Tally(4, 1), Tally(2, 0)]) == pytest.approx([12.5, 25])


@pytest.mark.parametrize(
    ("experiment", "expected"),
    [
        ("models-o1-preview-aide", [16.98, 32.40, 34.78]),
        ("scaffolding-gpt4o-aide", [8.74, 18.47, 19.86]),
    ],
)
def test_published_medal_counts_give_the_published_pass_at_k(experiment, expected):
    with needs.shared("mlebench/medal-counts.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["experiment"] == experiment]
    curve = pass_at_k([Tally(int(row["seeds"]), int(row["medals"])) for row in rows])
    assert [round(curve[k - 1], 2) for k in (1, 6, 8)] == expected
