"""Whether the test rows look like a sample of the training rows."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmark.vetting.association import SIGNIFICANCE
from benchmark.vetting.dossier import Dossier
from benchmark.vetting.features import Feature, as_matrix, encode, encode_features
from benchmark.vetting.findings import CannotCheck, Outcome, Verdict
from benchmark.vetting.labels import Kind
from benchmark.vetting.tables import SEED
from graders.report import column_names, counted

MIN_DISTANCE = 0.1
_MODEL_ROWS = 5_000  # of each part
_MIN_MODEL_ROWS = 100


class Difference(NamedTuple):
    name: str
    method: str
    distance: float  # from 0, alike, to 1, wholly apart
    chance: float


def parts_look_alike(dossier: Dossier) -> Outcome:
    split, unseen = dossier.train_rows.height, []
    features: list[Feature] = []
    labels: list[Feature] = []
    with suppress(CannotCheck):
        features = encode_features(dossier)
        unseen = [name for name in dossier.test_columns if name not in dossier.train_rows]
    with suppress(CannotCheck):
        labels = [
            encode(label.name, label.train, label.test)
            for label in dossier.labels
            if label.train is not None and label.kind is not Kind.TEXT
        ]
    if not features and not labels:
        raise CannotCheck("The two parts have no columns or labels to compare.")
    differences = [_compare(each, split) for each in (*features, *labels)]
    if len(features) > 1 and min(split, len(dossier.rows)) >= _MIN_MODEL_ROWS:
        differences.append(_tell_apart(features, split))
    level = SIGNIFICANCE / len(differences)
    shifted = [
        each for each in differences if each.chance < level and each.distance >= MIN_DISTANCE
    ]
    shown = sorted(shifted or differences, key=lambda each: -each.distance)
    rows = [
        (name, method, f"{distance:.3f}", f"{max(chance, 1e-99):.1g}")
        for name, method, distance, chance in (shown if shifted else shown[:5])
    ]
    faults = []
    if shifted:
        faults.append(
            f"The parts differ beyond chance in {counted(len(shifted), 'way')}, most in "
            f"{shown[0].name} (distance {shown[0].distance:.2f}). A split by time or group may "
            "explain it; if the humans had no such shift, their scores do not compare."
        )
    if unseen:
        faults.append(f"Only the test table has {column_names(unseen)}.")
    summary = " ".join(faults) or (
        f"{split:,} training rows and {dossier.scope} agree in {counted(len(features), 'column')} "
        f"and {counted(len(labels), 'label')}: no distance is both {MIN_DISTANCE} or more and "
        "beyond chance."
    )
    verdict = Verdict.WARNING if faults else Verdict.PASSED
    return Outcome(verdict, summary, ("What", "Measure", "Distance", "p"), rows)


def _compare(feature: Feature, split: int) -> Difference:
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
    chance = 2 * size * np.minimum(drawn.cdf(counts[1]), drawn.sf(counts[1] - 1)).min()
    return Difference(
        name, "total variation", np.abs(shares[0] - shares[1]).sum() / 2, min(chance, 1)
    )


def _tell_apart(features: list[Feature], split: int) -> Difference:
    """Train a model to tell the parts apart on half the rows, and try it on the other half."""
    matrix, random = as_matrix(features), np.random.default_rng(SEED)
    parts = (random.permutation(part) for part in np.split(np.arange(len(matrix)), [split]))
    rows = np.concatenate([part[:_MODEL_ROWS] for part in parts])
    seen, held = rows[::2], rows[1::2]
    model = HistGradientBoostingClassifier(
        max_iter=30,
        max_leaf_nodes=15,
        max_bins=63,
        categorical_features=[each.is_category for each in features],
        random_state=SEED,
    )
    scores = model.fit(matrix[seen], seen >= split).decision_function(matrix[held])
    test, train = scores[held >= split], scores[held < split]
    result = stats.mannwhitneyu(test, train, alternative="greater")
    area = result.statistic / len(test) / len(train)
    return Difference("all columns together", "2·AUC − 1", max(2 * area - 1, 0), result.pvalue)
