"""Areas under ROC curves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from graders.aligned import Aligned
from graders.cells import Cells, parse_floats
from graders.errors import GradingFault
from graders.lazy import Floats, np, pl
from graders.registry import cell_kind, check, metric
from graders.report import Report

ANY_SCORE = {"name": "number", "booleans": True}

_auc_metric = partial(metric, lower_is_better=False, perfect=1, predicted=ANY_SCORE)


@_auc_metric("roc-auc", truth="binary", max_targets=None)
def roc_auc(rows: Aligned) -> float:
    """Area under the ROC curve, averaged over targets: 1 is best and 0 is worst."""
    return float(np.mean([_auc(*_split_by_class(*pair)) for pair in rows.column_pairs()]))


@_auc_metric("weighted-roc-auc", truth="binary")
def weighted_roc_auc(rows: Aligned, *, cuts: Sequence[float], weights: Sequence[float]) -> float:
    """Weighted area under the ROC curve: 1 is best and 0 is worst.

    The area is split at `cuts` into bands of true positive rate, each with its own weight.
    """
    bands = list(pairwise([0, *cuts, 1]))
    if len(weights) != len(bands) or any(low >= high for low, high in bands):
        raise GradingFault("`cuts` must rise from 0 to 1, and `weights` needs one more value.")
    [(truth, scores)] = rows.column_pairs()
    # Negated, the scores ascend in the order in which the curve meets them.
    positives, negatives = _split_by_class(truth, -scores)
    _require_both_classes(positives, negatives)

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


@_auc_metric("subgroup-roc-auc", truth="probability")
def subgroup_roc_auc(rows: Aligned, *, power: float = -5, cut_at: float | None = None) -> float:
    """Subgroup ROC AUC: 1 is best and 0 is worst.

    The mean of the overall area and of three power means of areas over subgroups. The first answer
    column is the label and each further one a subgroup; 0.5 or more means yes. With `cut_at`,
    predictions first become 1 from that value up and 0 below it.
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
                _auc(positives, negatives),
                _auc(scores[positive & ~inside], negatives),
                _auc(positives, scores[~positive & ~inside]),
            )
        )
    # With a negative power, an area of 0 passes through infinity to make its mean 0.
    means = (np.array(areas) ** power).mean(axis=0) ** (1 / power)
    return float(np.mean([_auc(scores[positive], scores[~positive]), *means]))


@cell_kind("unchecked-number", numeric=True)
def unchecked_number(cells: Cells) -> pl.Series:
    """Finite floats, and null for anything else.

    This is for test sets padded with unlabelled rows, which must be submitted but may hold
    anything. `present-where-labelled` decides where a null matters.
    """
    notices_only = Report(notices=cells.report.notices)
    values = parse_floats(replace(cells, report=notices_only), booleans=True)
    return values.set(values.is_infinite().fill_null(False), None)


@check("present-where-labelled")
def present_where_labelled(rows: Aligned) -> None:
    """Require a number in each labelled cell. A negative answer marks an unlabelled one."""
    for truth, predicted in zip(rows.truth, rows.predicted, strict=False):
        fault = f"no finite number in `{predicted.name}`"
        rows.refuse_if_scored(predicted.is_null(), fault, scored=truth >= 0)


def _split_by_class(truth: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The sorted scores of positives and of negatives. Rows with another answer are left out."""
    return np.sort(scores[truth == 1]), np.sort(scores[truth == 0])


def _auc(positives: Floats, negatives: Floats) -> float:
    """The share of pairs in the right order, a tie counting half. Both arrays must be sorted."""
    _require_both_classes(positives, negatives)
    below = int(np.searchsorted(negatives, positives, side="left").sum())
    not_above = int(np.searchsorted(negatives, positives, side="right").sum())
    return (below + not_above) / (2 * len(positives) * len(negatives))


def _require_both_classes(positives: Floats, negatives: Floats) -> None:
    if not len(positives) or not len(negatives):
        raise GradingFault("ROC AUC needs answers of both classes.")
