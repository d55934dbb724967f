"""Probability and ROC metrics against hand calculations and independent implementations."""

import math

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from graders import Grader, GradingFault, InvalidDeclaration, evaluate, get_grader, validate
from tests.graders.support import write_rows

ROWS = 300
BIAS = "jigsaw-unintended-bias-in-toxicity-classification"
TOXIC = "jigsaw-toxic-comment-classification-challenge"
HMS = "hms-harmful-brain-activity-classification"
IDENTITIES = list(get_grader(BIAS).answers)[1:]


@pytest.fixture
def grade(tmp_path):
    """Grades two tables, each a dict of columns."""

    def run(grader, answers, submission, judge=evaluate):
        if isinstance(grader, str):
            grader = get_grader(grader)
        paths = [
            write_rows(tmp_path / name, [list(table), *zip(*table.values(), strict=True)])
            for name, table in (("submission", submission), ("answers", answers))
        ]
        return judge(grader, *paths)

    return run


@pytest.fixture
def score(grade):
    def run(metric, truth, predicted, **options):
        return grade(declare(metric, options=options), table(truth), table(predicted)).score

    return run


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def declare(metric, **fields):
    return Grader.from_dict({"key": ["id"], "targets": ["*"], "metric": metric} | fields)


def table(values, names="abcdefgh", key="id"):
    columns = np.array(values, dtype=object).reshape(len(values), -1).T
    return {key: range(len(values))} | dict(zip(names, columns, strict=False))


def close(expected):
    return pytest.approx(expected, abs=5.01e-6)


def test_log_loss_equals_scikit_learns(score, random):
    truth, predicted = random.integers(0, 2, (ROWS, 2)), random.random((ROWS, 2)).round(1)
    expected = metrics.log_loss(truth.ravel(), predicted.ravel())
    assert score("log-loss", truth, predicted) == close(expected)


def test_kl_divergence_equals_scipys(score, random):
    votes, predicted = random.multinomial(5, [0.25] * 4, ROWS), random.dirichlet([1] * 4, ROWS)
    expected = special.rel_entr(votes / 5, predicted).sum(axis=1).mean()
    assert score("kl-divergence", votes, predicted) == close(expected)


def test_inflated_probabilities_gain_nothing_in_kl_divergence(score):
    assert score("kl-divergence", [[3, 3]], [[0.5004, 0.5004]]) == 0


def test_label_weighted_lrap_equals_scikit_learns(score, random):
    truth, predicted = random.random((ROWS, 6)) < 0.3, random.normal(size=(ROWS, 6)).round()
    expected = metrics.label_ranking_average_precision_score(
        truth, predicted, sample_weight=truth.sum(axis=1)
    )
    assert score("label-weighted-lrap", truth, predicted) == close(expected)


def test_probabilistic_f1_clips_even_infinities(score):
    predicted = ["inf", 0.5, 0.25, "-inf"]
    assert score("probabilistic-f1", [1, 1, 0, 0], predicted) == close(2 * 1.5 / (1.75 + 2))


def test_weighted_roc_auc_equals_a_fine_integration_of_the_curve(score, random):
    truth = random.integers(0, 2, ROWS)
    predicted = (truth + random.normal(size=ROWS)).round()
    false_rates, true_rates, _ = metrics.roc_curve(truth, predicted)
    heights = np.interp((np.arange(600_000) + 0.5) / 600_000, false_rates, true_rates)
    weighted = np.interp(heights, [0, 0.2, 0.7, 1], [0, 0.6, 0.6, 0.9])
    found = score("weighted-roc-auc", truth, predicted, cuts=[0.2, 0.7], weights=[3, 0, 1])
    assert found == pytest.approx(weighted.mean() / 0.9, abs=1e-5)


def test_grouped_log_loss_normalises_each_group_by_its_own_weights(grade):
    ids = ["1.2_C1", "7_patient_overall", "1.2_patient_overall", "7_C1"]
    result = grade(
        "rsna-2022-cervical-spine-fracture-detection",
        {"row_id": ids, "fractured": [1, 0, 1, 0]},
        {"row_id": ids, "fractured": [0.5, 0.1, 0.8, 0.3]},
    )
    first = (2 * math.log(0.5) + 14 * math.log(0.8)) / 16
    second = (7 * math.log(0.9) + math.log(0.7)) / 8
    assert result.score == close(-(first + second) / 2)


@pytest.mark.parametrize("version", [1, 2])
def test_subgroup_roc_auc_equals_one_built_on_scikit_learn(grade, random, version):
    fractions = random.choice([0, 0.3, 0.5, 1], (ROWS, 10))
    fractions[random.random(ROWS) < 0.2, 1:] = np.nan
    toxic, *identities = (fractions >= 0.5).T
    predicted = (0.2 * toxic + random.random(ROWS)).round(1)
    used = predicted if version == 2 else predicted >= 0.5

    def area(where):
        return metrics.roc_auc_score(toxic[where], used[where])

    areas = np.array([[area(i), area(i != toxic), area(i == toxic)] for i in identities])
    expected = (area(slice(None)) + ((areas**-5).mean(axis=0) ** -0.2).sum()) / 4
    answers = table(fractions, ["toxicity", *IDENTITIES])
    result = grade(get_grader(BIAS, version), answers, table(predicted, ["prediction"]))
    assert result.score == close(expected)


def bias_answers():
    return table([[1] * 10, [0] + [1] * 9, [1] + [""] * 9, [0] * 10], ["toxicity", *IDENTITIES])


def test_a_subgroup_area_of_zero_makes_its_power_mean_zero(grade):
    submission = table([0.4, 0.6, 0.9, 0.1], ["prediction"])
    assert grade(get_grader(BIAS, 2), bias_answers(), submission).score == (0.75 + 0 + 1 + 1) / 4


@pytest.mark.parametrize(("name", "repaired"), [("toxicity", False), (" Toxicity", True)])
def test_an_alias_stands_for_its_column(grade, name, repaired):
    result = grade(BIAS, bias_answers(), table([1, 0, 1, 0], [name]))
    assert (result.score, any("Upstream" in notice for notice in result.notices)) == (1, repaired)


def test_a_column_beside_its_alias_is_refused(grade):
    [problem] = grade(
        BIAS, bias_answers(), table([[1, 1]] * 4, ["toxicity", "prediction"])
    ).problems
    assert "`toxicity` counts as `prediction`" in problem


def toxic_table(*values):
    return table([[value] * 6 for value in values], get_grader(TOXIC).targets)


@pytest.mark.parametrize("junk", ["", "nan", "inf", "unknown", "1,5"])
def test_only_unlabelled_rows_may_hold_anything(grade, junk):
    answers = toxic_table(1, 0, -1)
    assert grade(TOXIC, answers, toxic_table(2.5, -3.5, junk)).score == 1
    problems = grade(TOXIC, answers, toxic_table(2.5, junk, 0), validate).problems
    assert problems[0] == "1 row with no finite number in `toxic`: row 3."
    assert problems == grade(TOXIC, toxic_table(0, 1, -1), toxic_table(2.5, junk, 0)).problems


def test_unlabelled_rows_must_still_be_submitted(grade):
    [problem] = grade(TOXIC, toxic_table(1, 0, -1), toxic_table(1, 0)).problems
    assert "1 id missing" in problem


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("share", "valid"), [(0.98, True), (1, True), (1.02, False)])
@pytest.mark.parametrize(
    ("name", "tolerance"),
    [(HMS, 5e-6), ("lmsys-chatbot-arena", 5e-7), ("spooky-author-identification", 1.1e-5)],
)
def test_a_sum_may_be_off_by_the_tolerance_and_no_more(grade, name, tolerance, share, valid, sign):
    grader = get_grader(name)
    rows = [[n / 10, round(1 - n / 10 + sign * share * tolerance, 10)] for n in range(1, 10)]
    answers, submission = (
        table([row + [0] * 4 for row in values], grader.targets, *grader.key)
        for values in ([[1, 0]] * len(rows), rows)
    )
    problems = grade(grader, answers, submission).problems
    assert [problem.split(" (")[0] for problem in problems] == (
        [] if valid else ["9 rows with probabilities that do not sum to 1"]
    )


def test_the_answers_header_names_the_classes(grade):
    answers = table([[1, 0]], ["pug", "Bathtub_(filling)"])
    submission = table([[0.75, 0.25]], ["Bathtub_(filling)", "pug"])
    assert grade("dog-breed-identification", answers, submission).score == close(math.log(4))
    [problem] = grade("dog-breed-identification", answers, table([1], ["pug"])).problems
    assert "1 column missing: `Bathtub_(filling)`" in problem


@pytest.mark.parametrize(("order", "noticed"), [("ab", False), ("ba", True)])
def test_moved_columns_are_noticed_where_upstream_refuses_them(grade, order, noticed):
    answers, submission = table([[1, 0]], key="fname"), table([[1, 1]], order, key="fname")
    result = grade("freesound-audio-tagging-2019", answers, submission)
    assert (result.score, any("order" in notice for notice in result.notices)) == (0.5, noticed)


@pytest.mark.parametrize(
    ("metric", "truth", "options", "message"),
    [
        ("multiclass-log-loss", [1, 1], {}, "2 or more targets"),
        ("kl-divergence", [[0, 0]], {}, "positive sum"),
        ("label-weighted-lrap", [[0, 0]], {}, "a true label"),
        ("probabilistic-f1", [0, 0], {}, "with a positive"),
        ("subgroup-roc-auc", [0, 1], {}, "subgroup columns"),
        ("weighted-roc-auc", [1, 1], {"cuts": [], "weights": [1]}, "both classes"),
        ("weighted-roc-auc", [0, 1], {"cuts": [0.4], "weights": [1]}, "one more value"),
    ],
)
def test_unusable_answers_and_options_are_our_fault(score, metric, truth, options, message):
    with pytest.raises(GradingFault, match=message):
        score(metric, truth, np.full(np.shape(truth), 0.5), **options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"targets": ["*", "y"]}, "no other target"),
        ({"targets": ["y"], "aliases": {"x": "z"}}, "`aliases` must map"),
        ({"targets": ["y"], "aliases": {"id": "y"}}, "`aliases` must map"),
    ],
)
def test_wrong_targets_and_aliases_are_explained(fields, message):
    with pytest.raises(InvalidDeclaration, match=message):
        declare("log-loss", **fields)
