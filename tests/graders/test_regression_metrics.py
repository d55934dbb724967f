"""Errors, correlations and distances, by hand and against SciPy, scikit-learn and pandas."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics.pairwise import haversine_distances

from graders import Grader, GradingFault, evaluate, get_grader, validate
from tests.graders.support import write_rows

ROWS = 200
OSIC = "osic-pulmonary-fibrosis-progression"
VISITS = {"a_-1": 1, "a_2": 1, "a_9": 2000, "a_10": 2000, "a_11": 2000, "a_12": "", "b_1": 2000}


@pytest.fixture
def grade(tmp_path):
    def run(grader, truth, predicted, task=evaluate):
        paths = [
            write_rows(tmp_path / name, [list(columns), *zip(*columns.values(), strict=True)])
            for name, columns in (("submission", predicted), ("answers", truth))
        ]
        return task(get_grader(grader) if isinstance(grader, str) else grader, *paths)

    return run


@pytest.fixture
def correlate(grade):
    def run(metric, truth, predicted):
        ids = {"id": range(len(truth))}
        return grade(Grader(("id",), ("y",), metric), ids | {"y": truth}, ids | {"y": predicted})

    return run


@pytest.fixture
def forecast(grade):
    def run(**changes):
        rows = dict.fromkeys(VISITS, (2000, 70)) | changes
        columns = zip(*rows.values(), strict=True)
        predicted = {"Patient_Week": rows, "FVC": next(columns), "Confidence": next(columns)}
        return grade(OSIC, {"Patient_Week": VISITS, "FVC": VISITS.values()}, predicted)

    return run


@pytest.mark.parametrize(
    ("metric", "reference"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]
)
def test_correlations_equal_scipys(correlate, metric, reference):
    random = np.random.default_rng(1)
    truth = random.integers(0, 4, ROWS) / 3
    predicted = (truth + random.normal(size=ROWS)).round(0)  # with ties, 0.0 and -0.0 among them
    assert correlate(metric, truth, predicted).score == round(reference(truth, predicted)[0], 5)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e300, 0), (1e-300, 0), (1, 2**52)])
def test_pearson_is_unmoved_by_extreme_scales_and_offsets(correlate, scale, offset):
    predicted = [value * scale + offset for value in (1, 3, 2, 4)]
    assert correlate("pearson", [1, 2, 3, 4], predicted).score == 0.8


def test_infinity_has_a_rank_but_no_pearson_correlation(correlate):
    assert correlate("spearman", [1, 2, 3], ["-inf", 0, "inf"]).score == 1
    assert not correlate("pearson", [1, 2, 3], ["-inf", 0, "inf"]).valid


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_a_constant_column_is_the_fault_of_whoever_wrote_it(correlate, metric):
    [problem] = correlate(metric, [1, 2, 3], [0.0, -0.0, 0]).problems
    assert "one value on every row" in problem
    with pytest.raises(GradingFault, match="constant"):
        correlate(metric, [0.1] * 3, [1, 2, 3])


def test_log_errors_are_floored_and_grouped_by_the_answers_types(grade):
    ids, target = {"id": [1, 2, 3]}, "scalar_coupling_constant"
    truth = ids | {"type": "aba", target: [0, 5, 0]}
    result = grade("champs-scalar-coupling", truth, ids | {"type": "aaa", target: [1, 5, -3]})
    assert result.score == round((math.log(2) + math.log(1e-9)) / 2, 5)


@pytest.mark.parametrize(("error", "score"), [(2.5, 2), (3.5, 4), (2.500001, 3)])
def test_a_rounded_error_sends_halves_to_the_even_number(grade, error, score):
    truth, predicted = ({"segment_id": [1], "time_to_eruption": [value]} for value in (0, error))
    assert grade("predict-volcanic-eruptions-ingv-oe", truth, predicted).score == score


@pytest.mark.parametrize("junk", ["", "NaN", "inf"])
def test_only_scored_rows_need_a_finite_number(grade, junk):
    name, ids = "ventilator-pressure-prediction", {"id": [1, 2, 3]}
    truth = ids | {"u_out": [0, 1, 0], "pressure": [1, 1, 1]}
    assert grade(name, truth, ids | {"pressure": [2, junk, 4]}).score == 2
    [problem] = grade(name, truth, ids | {"pressure": [2, 3, junk]}, validate).problems
    assert "row 4" in problem


@pytest.mark.parametrize("metric", ["rmse", "mae", "grouped-log-mae"])
def test_validation_and_scoring_agree_on_numbers_that_could_overflow(grade, metric):
    options = {"group": "id"} if metric == "grouped-log-mae" else {}
    grader, ids = Grader(("id",), ("y",), metric, options), {"id": [1, 2]}
    truth, huge = ids | {"y": [0, 0]}, ids | {"y": [1e308, -1e308]}
    assert grade(grader, truth, huge) == grade(grader, truth, huge, validate)
    assert "2 rows with a number in `y` past the limit" in grade(grader, truth, huge).problems[0]
    expected = math.log(1e150) if options else 1e150
    assert grade(grader, truth, ids | {"y": [1e150, -1e150]}).score == pytest.approx(expected)


def test_only_scored_rows_have_a_limit_on_their_numbers(grade):
    name, ids = "ventilator-pressure-prediction", {"id": [1, 2]}
    truth = ids | {"u_out": [0, 1], "pressure": [1, 1]}
    assert grade(name, truth, ids | {"pressure": [2, 1e308]}).score == 1
    assert not grade(name, truth, ids | {"pressure": [1e308, 2]}, validate).valid


def test_a_score_that_is_not_finite_is_refused_even_without_checks(grade):
    grader = Grader(("id",), ("y",), "rmse", checks=[])
    result = grade(grader, {"id": [1], "y": [0]}, {"id": [1], "y": [1e308]})
    assert (result.score, "no finite score" in result.problems[0]) == (None, True)


@pytest.mark.parametrize(("where", "cause"), [({"id": "9"}, "No row"), ({"z": 1}, "neither")])
def test_a_filter_that_cannot_be_met_is_our_fault(grade, where, cause):
    table = {"id": [1], "y": [1]}
    with pytest.raises(GradingFault, match=cause):
        grade(Grader(("id",), ("y",), "mae", {"where": where}), table, table)


@pytest.mark.parametrize(("metric", "order"), [("rmse", 2), ("mae", 1)])
def test_errors_add_up_across_blocks(correlate, monkeypatch, metric, order):
    monkeypatch.setattr("graders.metrics.regression._BLOCK_ROWS", 64)
    truth, predicted = np.random.default_rng(4).normal(size=(2, ROWS))
    expected = np.linalg.norm(predicted - truth, order) / ROWS ** (1 / order)
    assert correlate(metric, truth, predicted).score == round(expected, 5)


def test_angular_error_equals_the_great_circle_distance(grade, monkeypatch):
    monkeypatch.setattr("graders.metrics.spherical._BLOCK_ROWS", 64)
    angles = np.random.default_rng(2).uniform(-7, 7, (2, 2, ROWS))
    tables = [{"event_id": range(ROWS), "azimuth": a, "zenith": z} for a, z in angles]
    points = [np.column_stack([np.pi / 2 - zenith, azimuth]) for azimuth, zenith in angles]
    expected = haversine_distances(*points).diagonal().mean()
    assert grade("icecube-neutrinos-in-deep-ice", *tables).score == round(expected, 5)


def test_haversine_quantiles_weigh_every_trip_alike(grade):
    random = np.random.default_rng(3)
    trips = ["alone", *random.choice(["a", "b"], ROWS - 1, p=[0.9, 0.1])]
    places = random.normal([37, -122], 0.001, (2, ROWS, 2))
    keys = {"tripId": trips, "UnixTimeMillis": range(ROWS)}
    tables = [keys | {"LatitudeDegrees": p[:, 0], "LongitudeDegrees": p[:, 1]} for p in places]
    metres = pd.Series(haversine_distances(*np.radians(places)).diagonal() * 6_371_000)
    expected = metres.groupby(np.array(trips)).quantile([0.5, 0.95]).mean()
    assert grade("smartphone-decimeter-2022", *tables).score == round(expected, 5)


def test_a_huge_azimuth_is_one_direction_and_not_every_one(grade):
    huge = 1.326989e26  # its cosine is nearly 1, and subtracting an answer leaves it unchanged
    level = {"event_id": [1, 2], "zenith": [math.pi / 2] * 2}
    truth, predicted = level | {"azimuth": [1, -1]}, level | {"azimuth": [huge] * 2}
    assert grade("icecube-neutrinos-in-deep-ice", truth, predicted).score == 1


@pytest.mark.parametrize("axis", ["LatitudeDegrees", "LongitudeDegrees"])
def test_a_huge_coordinate_is_one_place_and_not_every_one(grade, axis):
    origin = {"tripId": "a", "UnixTimeMillis": [1], "LatitudeDegrees": [0], "LongitudeDegrees": [0]}
    truth, predicted = origin | {axis: [1]}, origin | {axis: [360 * 2.0**70]}
    result = grade("smartphone-decimeter-2022", truth, predicted)
    assert result.score == round(6_371_000 * math.pi / 180, 5)


@pytest.mark.parametrize("confidence", [70, 0, -5, "", "NA", "-inf"])
def test_a_small_or_missing_deviation_is_raised_to_the_least(forecast, confidence):
    assert forecast(a_9=(2000, confidence)).score == -4.59507


@pytest.mark.parametrize("estimate", [3000, 0, "inf"])
def test_a_forecasts_error_is_capped(forecast, estimate):
    likelihoods = stats.laplace.logpdf([1000, 0, 0, 0], scale=np.array([200, 70, 70, 70]) / 2**0.5)
    assert forecast(b_1=(estimate, 200)).score == round(likelihoods.mean(), 5)


@pytest.mark.parametrize("cells", [("", 70), (2000, "inf")])
def test_only_the_last_three_visits_need_a_forecast(forecast, cells):
    assert forecast(a_2=cells, a_12=cells).score == -4.59507
    assert not forecast(a_9=cells).valid


def test_unknown_weeks_and_words_are_refused_even_where_nothing_is_scored(forecast):
    assert "not in the test set" in forecast(a_13=(2000, 70)).problems[0]
    assert "not a number" in forecast(a_12=(2000, "high")).problems[0]
