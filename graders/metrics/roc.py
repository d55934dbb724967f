"""Areas under ROC curves."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.registry import metric

if TYPE_CHECKING:
    from graders.aligned import Floats

ANY_SCORE = {"name": "number", "booleans": True}


@metric("roc-auc", lower_is_better=False, predicted=ANY_SCORE, truth="binary", max_targets=None)
def roc_auc(rows: Aligned) -> float:
    """The area under the ROC curve; with several targets, the mean of their areas."""
    return float(np.mean([_area(*_by_class(*pair)) for pair in rows.column_pairs()]))


@metric("weighted-roc-auc", lower_is_better=False, predicted=ANY_SCORE, truth="binary")
def weighted_roc_auc(rows: Aligned, *, cuts: Sequence[float], weights: Sequence[float]) -> float:
    """The area in bands of true positive rate, split at `cuts`, weighted so that 1 is perfect."""
    bands = list(pairwise([0, *cuts, 1]))
    if len(weights) != len(bands) or any(low >= high for low, high in bands):
        raise GradingFault("`cuts` must rise from 0 to 1, and `weights` needs one more value.")
    [(truth, scores)] = rows.column_pairs()
    # Negated, the scores ascend in the order in which the curve meets them.
    positives, negatives = _by_class(truth, -scores)
    _require_both(positives, negatives)

    # The curve rises by one straight segment for each distinct score of a positive.
    steps, counts = np.unique(positives, return_counts=True)
    rise = counts / len(positives)
    bottom = (counts.cumsum() - counts) / len(positives)
    left = np.searchsorted(negatives, steps, side="left") / len(negatives)
    right = np.searchsorted(negatives, steps, side="right") / len(negatives)

    area = perfect = 0.0
    for (low, high), weight in zip(bands, weights, strict=True):
        start, end = np.clip(bottom, low, high), np.clip(bottom + rise, low, high)
        midway = left + (right - left) * ((start + end) / 2 - bottom) / rise
        area += weight * float(((end - start) * (1 - midway)).sum())
        perfect += weight * (high - low)
    return area / perfect


@metric("subgroup-roc-auc", lower_is_better=False, predicted=ANY_SCORE, truth="probability")
def subgroup_roc_auc(rows: Aligned, *, power: float = -5, cut_at: float | None = None) -> float:
    """The mean of the overall area and of three power means of areas over subgroups.

    The first answer column is the label and each further one a subgroup; 0.5 or more means yes.
    With `cut_at`, predictions first become 1 from that value up and 0 below it.
    """
    label, *subgroups = rows.truth.select((pl.all() >= 0.5).fill_null(False))
    if not subgroups:
        raise GradingFault("Subgroup ROC AUC needs subgroup columns after the label in `answers`.")
    scores = rows.predicted.to_series().to_numpy()
    if cut_at is not None:
        scores = (scores >= cut_at).astype(np.float64)
    order = scores.argsort()
    scores, positive = scores[order], label.to_numpy()[order]

    areas = []
    for subgroup in subgroups:
        inside = subgroup.to_numpy()[order]
        positives, negatives = scores[positive & inside], scores[~positive & inside]
        areas.append(
            (
                _area(positives, negatives),
                _area(scores[positive & ~inside], negatives),
                _area(positives, scores[~positive & ~inside]),
            )
        )
    # With a negative power, an area of 0 passes through infinity to make its mean 0.
    means = (np.array(areas) ** power).mean(axis=0) ** (1 / power)
    return float(np.mean([_area(scores[positive], scores[~positive]), *means]))


def _by_class(truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The sorted scores of positives and of negatives. Rows with another answer are left out."""
    return np.sort(scores[truth == 1]), np.sort(scores[truth == 0])


def _area(positives: Floats, negatives: Floats) -> float:
    """Of sorted scores, the share of pairs in the right order, a tie counting half."""
    _require_both(positives, negatives)
    below = int(np.searchsorted(negatives, positives, side="left").sum())
    not_above = int(np.searchsorted(negatives, positives, side="right").sum())
    return (below + not_above) / (2 * len(positives) * len(negatives))


def _require_both(positives: Floats, negatives: Floats) -> None:
    if not len(positives) or not len(negatives):
        raise GradingFault("ROC AUC needs answers of both classes.")
