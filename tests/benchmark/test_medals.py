import math

import pytest

from benchmark.medals import Thresholds, medal_ranks


@pytest.mark.parametrize(
    ("teams", "ranks"),
    [
        (1, (1, 1, 1)),
        (19, (1, 3, 7)),
        (99, (9, 19, 39)),
        (100, (10, 20, 40)),
        (249, (10, 49, 99)),
        (250, (10, 50, 100)),
        (500, (11, 50, 100)),
        (999, (11, 50, 100)),
        (1000, (12, 50, 100)),
        (4539, (19, 226, 453)),
    ],
)
def test_medal_ranks_at_each_edge_of_the_table(teams, ranks):
    assert medal_ranks(teams) == ranks


def test_a_field_gives_its_thresholds_in_either_direction():
    scores = range(1, 21)
    assert Thresholds.from_field(scores, lower_is_better=True) == Thresholds(2, 4, 8, 10.5, True)
    assert Thresholds.from_field(scores, lower_is_better=False).gold == 19


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("score", "medal", "above_median"),
    [
        (0.9, "gold", True),
        (0.899996, "gold", True),  # rounds up to the line
        (0.89999, "silver", True),
        (0.7, "bronze", True),
        (0.50001, None, True),
        (0.5, None, False),
        (math.nan, None, False),
        (math.inf, None, False),
    ],
)
def test_a_tie_wins_a_medal_but_is_not_above_the_median(sign, score, medal, above_median):
    thresholds = Thresholds(sign * 0.9, sign * 0.8, sign * 0.7, sign * 0.5, sign < 0)
    assert thresholds.medal(sign * score) == medal
    assert thresholds.is_above_median(sign * score) is above_median
