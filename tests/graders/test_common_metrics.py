"""The metrics that a three-field declaration can name, against scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

from graders import Grader, evaluate
from tests.graders.support import write_rows

ROWS = 300


def numbered_labels(random):
    return random.integers(0, 5, ROWS), random.integers(1, 7, ROWS)


def named_labels(random):
    return random.choice(["cat", "dog", "NA"], ROWS), random.choice(["cat", "NA", "Cat"], ROWS)


def tied_scores(random):
    return random.integers(0, 2, ROWS), random.normal(size=ROWS).round(1)


def distributions(random):
    return np.eye(4, dtype=int)[random.integers(0, 4, ROWS)], random.dirichlet([1] * 4, ROWS)


def quantities(random):
    return random.exponential(size=(ROWS, 2)), random.exponential(size=(ROWS, 2))


def macro_f1(truth, predicted):
    return metrics.f1_score(truth, predicted, average="macro")


@pytest.fixture
def grade(tmp_path):
    def run(metric, truth, predicted):
        tables = [np.reshape(values, (len(values), -1)).tolist() for values in (truth, predicted)]
        targets = [f"y{index}" for index in range(len(tables[0][0]))]
        answers, submission = ([[n, *row] for n, row in enumerate(table)] for table in tables)
        return evaluate(
            Grader.from_dict({"key": ["id"], "targets": targets, "metric": metric}),
            write_rows(tmp_path / "submission", [["id", *targets], *submission[::-1]]),
            write_rows(tmp_path / "answers", [["id", *targets], *answers]),
        )

    return run


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("metric", "draw", "reference"),
    [
        ("accuracy", numbered_labels, metrics.accuracy_score),
        ("accuracy", named_labels, metrics.accuracy_score),
        ("macro-f1", numbered_labels, macro_f1),
        ("macro-f1", named_labels, macro_f1),
        ("roc-auc", tied_scores, metrics.roc_auc_score),
        ("multiclass-log-loss", distributions, metrics.log_loss),
        ("rmse", quantities, metrics.root_mean_squared_error),
        ("mae", quantities, metrics.mean_absolute_error),
        ("rmsle", quantities, metrics.root_mean_squared_log_error),
    ],
)
def test_the_score_equals_scikit_learns(grade, metric, draw, reference, seed):
    truth, predicted = draw(np.random.default_rng(seed))
    assert grade(metric, truth, predicted).score == round(reference(truth, predicted), 5)


def test_spellings_of_one_label_are_equal(grade):
    truth, predicted = ["1", "0", "12", "cat", "dog"], ["True", "0.0", "012", " cat", "Dog"]
    assert grade("accuracy", truth, predicted).score == 0.8


def test_probabilities_are_not_labels(grade):
    assert "not a class name" in grade("accuracy", [1, 0], [0.9, 0.2]).problems[0]


def test_rounded_probabilities_pass_but_inflating_them_gains_nothing(grade):
    truth = [[1, 0], [0, 1]]
    assert grade("multiclass-log-loss", truth, [[0.5004, 0.5004]] * 2).score == 0.69315
    assert "do not sum to 1" in grade("multiclass-log-loss", truth, [[1, 1]] * 2).problems[0]
