"""A check that the test rows look like a sample of the training rows."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmark.vetting.association import SIGNIFICANCE
from benchmark.vetting.context import CheckContext
from benchmark.vetting.features import Feature, as_matrix, encode, encode_features
from benchmark.vetting.labels import LabelKind
from benchmark.vetting.tables import SEED
from benchmark.vetting.types import CannotCheck, Outcome, Verdict
from graders.report import column_names, plural

MIN_DISTANCE = 0.1
_MODEL_ROWS = 5_000  # of each part
_MIN_MODEL_ROWS = 100


class Difference(NamedTuple):
    name: str
    method: str
    distance: float  # from 0, alike, to 1, wholly apart
    p_value: float


def check_shift(context: CheckContext) -> Outcome:
    split, unseen = context.train_rows.height, []
    features: list[Feature] = []
    labels: list[Feature] = []
    with suppress(CannotCheck):
        features = encode_features(context)
        unseen = [name for name in context.test_columns if name not in context.train_rows]
    with suppress(CannotCheck):
        labels = [
            encode(label.name, label.train, label.test)
            for label in context.labels
            if label.train is not None and label.kind is not LabelKind.TEXT
        ]
    if not features and not labels:
        raise CannotCheck("The two parts have no columns or labels to compare.")
    differences = [_compare_column(each, split) for each in (*features, *labels)]
    if len(features) > 1 and min(split, len(context.sampled_rows)) >= _MIN_MODEL_ROWS:
        differences.append(_adversarial_validation(features, split))
    alpha = SIGNIFICANCE / len(differences)
    shifted = [
        each for each in differences if each.p_value < alpha and each.distance >= MIN_DISTANCE
    ]
    shown = sorted(shifted or differences, key=lambda each: -each.distance)
    rows = [
        (name, method, f"{distance:.3f}", f"{max(p_value, 1e-99):.1g}")
        for name, method, distance, p_value in (shown if shifted else shown[:5])
    ]
    problems = []
    if shifted:
        problems.append(
            f"The parts differ beyond chance in {plural(len(shifted), 'way')}, most in "
            f"{shown[0].name} (distance {shown[0].distance:.2f}). A split by time or group may "
            "explain it; if the humans had no such shift, their scores do not compare."
        )
    if unseen:
        problems.append(f"Only the test table has {column_names(unseen)}.")
    summary = " ".join(problems) or (
        f"{split:,} training rows and {context.scope} agree in {plural(len(features), 'column')} "
        f"and {plural(len(labels), 'label')}: no distance is both {MIN_DISTANCE} or more and "
        "beyond chance."
    )
    verdict = Verdict.WARNING if problems else Verdict.PASSED
    return Outcome(verdict, summary, ("What", "Measure", "Distance", "p"), rows)


def _compare_column(feature: Feature, split: int) -> Difference:
    name = f"`{feature.name}`" if feature.prose is None else f"the length of `{feature.name}`"
    train, test = np.split(np.nan_to_num(feature.values, nan=-np.inf), [split])
    if not feature.is_category:
        result = stats.ks_2samp(train, test, method="asymp")
        return Difference(name, "Kolmogorov–Smirnov", result.statistic, result.pvalue)
    size = int(feature.values.max()) + 1
    counts = np.array([np.bincount(part.astype(int), minlength=size) for part in (train, test)])
    shares = counts / counts.sum(axis=1, keepdims=True)
    # Exact for each category, since a χ² test raises false alarms on rare ones.
    drawn = stats.hypergeom(counts.sum(), counts.sum(axis=0), len(test))
    p_value = 2 * size * np.minimum(drawn.cdf(counts[1]), drawn.sf(counts[1] - 1)).min()
    return Difference(
        name, "total variation", np.abs(shares[0] - shares[1]).sum() / 2, min(p_value, 1)
    )


def _adversarial_validation(features: list[Feature], split: int) -> Difference:
    """Train a model to tell the parts apart on half the rows, and try it on the other half."""
    matrix, rng = as_matrix(features), np.random.default_rng(SEED)
    parts = (rng.permutation(part) for part in np.split(np.arange(len(matrix)), [split]))
    rows = np.concatenate([part[:_MODEL_ROWS] for part in parts])
    fitted, held_out = rows[::2], rows[1::2]
    model = HistGradientBoostingClassifier(
        max_iter=30,
        max_leaf_nodes=15,
        max_bins=63,
        categorical_features=[each.is_category for each in features],
        random_state=SEED,
    )
    scores = model.fit(matrix[fitted], fitted >= split).decision_function(matrix[held_out])
    test, train = scores[held_out >= split], scores[held_out < split]
    result = stats.mannwhitneyu(test, train, alternative="greater")
    area = result.statistic / len(test) / len(train)
    return Difference("all columns together", "2·AUC − 1", max(2 * area - 1, 0), result.pvalue)
