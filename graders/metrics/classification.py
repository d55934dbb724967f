"""Metrics over one predicted label per row."""

from __future__ import annotations

from graders.aligned import Aligned
from graders.lazy import np, pl
from graders.registry import metric


@metric("accuracy", lower_is_better=False, predicted="label", truth="label")
def accuracy(rows: Aligned) -> float:
    """The share of rows whose label is right."""
    right = rows.truth.to_series() == rows.predicted.to_series()
    return int(right.sum()) / len(right)


@metric("macro-f1", lower_is_better=False, predicted="label", truth="label")
def macro_f1(rows: Aligned) -> float:
    """The mean of 2·TP / (2·TP + FP + FN) over the labels that occur in either file."""
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    classes = pl.concat([truth, predicted]).rank("dense").to_numpy() - 1
    true_classes, predicted_classes = np.split(classes, 2)
    occurrences = np.bincount(classes)
    hits = np.bincount(true_classes[true_classes == predicted_classes], minlength=len(occurrences))
    return float(np.mean(2 * hits / occurrences))
