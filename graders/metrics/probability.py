"""Metrics over predicted probabilities and scores. Areas under ROC curves are in `roc`."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import Floats, np, pl
from graders.registry import check, metric


def _perfect_log_loss(options: Mapping[str, Any]) -> float:
    return -math.log1p(-options["clip"])


@metric(
    "log-loss",
    lower_is_better=True,
    perfect=_perfect_log_loss,
    predicted="probability",
    truth="binary",
    max_targets=None,
)
def log_loss(rows: Aligned, *, clip: float = sys.float_info.epsilon) -> float:
    """Binary log loss, averaged over the cells of all targets: 0 is best, with no upper bound."""
    return float(np.mean([_binary_losses(*pair, clip).mean() for pair in rows.column_pairs()]))


@metric(
    "grouped-log-loss",
    lower_is_better=True,
    perfect=_perfect_log_loss,
    predicted="probability",
    truth="binary",
)
def grouped_log_loss(
    rows: Aligned,
    *,
    separator: str = "_",
    part_weights: Mapping[str, float] | None = None,
    positive_weight: float = 1,
    clip: float = sys.float_info.epsilon,
) -> float:
    """Weighted binary log loss, averaged over groups: 0 is best, with no upper bound.

    An id is a group, the `separator` and a part. A row weighs what `part_weights` gives its part
    (otherwise 1), times `positive_weight` if its answer is 1.
    """
    [(truth, predicted)] = rows.column_pairs()
    group, part = rows.keys.to_series().cast(pl.String).str.splitn(separator, 2).struct.unnest()
    weights = np.where(truth == 1, float(positive_weight), 1.0)
    for name, weight in (part_weights or {}).items():
        weights[part.eq_missing(name).to_numpy()] *= weight
    groups = group.rank("dense").to_numpy() - 1
    losses = np.bincount(groups, weights * _binary_losses(truth, predicted, clip))
    return float((losses / np.bincount(groups, weights)).mean())


@metric(
    "multiclass-log-loss",
    lower_is_better=True,
    perfect=_perfect_log_loss,
    predicted="probability",
    truth="binary",
    checks=[{"name": "sums-to-one", "tolerance": 1e-3}],
    min_targets=2,
    max_targets=None,
)
def multiclass_log_loss(
    rows: Aligned, *, clip: float = sys.float_info.epsilon, rescale: bool = True
) -> float:
    """Multi-class log loss: 0 is best, with no upper bound.

    The mean of −ln p, where p is the true class's probability, kept `clip` away from 0 and 1. With
    `rescale`, each row is first divided by its sum, so that inflating it gains nothing.
    """
    truth, predicted = rows.truth.to_numpy(), rows.predicted.to_numpy()
    if (truth.sum(axis=1) != 1).any():
        raise GradingFault("Log loss needs answers with exactly one 1 in each row.")
    given = (truth * predicted).sum(axis=1)
    if rescale:
        given /= predicted.sum(axis=1)
    return float(-np.log(np.clip(given, clip, 1 - clip)).mean())


@metric(
    "kl-divergence",
    lower_is_better=True,
    perfect=0,
    predicted="probability",
    truth={"name": "number", "minimum": 0},
    checks=[{"name": "sums-to-one", "tolerance": 1e-3}],
    min_targets=2,
    max_targets=None,
)
def kl_divergence(rows: Aligned, *, clip: float = 1e-15, rescale: bool = True) -> float:
    """Kullback–Leibler divergence: 0 is best, with no upper bound.

    The mean over rows of Σ y·ln(y/p), where y is the answers' row divided by its sum. `clip` and
    `rescale` are as in multi-class log loss.
    """
    votes, predicted = rows.truth.to_numpy(), rows.predicted.to_numpy()
    totals = votes.sum(axis=1, keepdims=True)
    if not totals.all():
        raise GradingFault("KL divergence needs answers with a positive sum in each row.")
    if rescale:
        predicted = predicted / predicted.sum(axis=1, keepdims=True)
    voted = votes > 0
    shares, given = (votes / totals)[voted], np.clip(predicted[voted], clip, 1 - clip)
    return float((shares * np.log(shares / given)).sum() / len(votes))


@metric(
    "probabilistic-f1",
    lower_is_better=False,
    perfect=1,
    predicted={"name": "number", "infinite": True, "booleans": True},
    truth="binary",
)
def probabilistic_f1(rows: Aligned) -> float:
    """Probabilistic F1: 1 is best and 0 is worst.

    A prediction, clipped to [0, 1], counts as that fraction of a positive.
    """
    [(truth, predicted)] = rows.column_pairs()
    if not truth.any():
        raise GradingFault("Probabilistic F1 needs answers with a positive.")
    clipped = np.clip(predicted, 0, 1)
    return float(2 * clipped[truth == 1].sum() / (clipped.sum() + truth.sum()))


@metric(
    "label-weighted-lrap",
    lower_is_better=False,
    perfect=1,
    predicted={"name": "number", "booleans": True},
    truth="binary",
    min_targets=2,
    max_targets=None,
)
def label_weighted_lrap(rows: Aligned) -> float:
    """Label-weighted label-ranking average precision: 1 is best and 0 is worst.

    Over all true labels, the mean share of true ones among those scored at least as high.
    """
    truth, scores = rows.truth.to_numpy() == 1, rows.predicted.to_numpy()
    if not truth.any():
        raise GradingFault("Label-ranking precision needs answers with a true label.")
    total = 0.0
    for label, has_label in enumerate(truth.T):
        rivals = scores[has_label]
        as_high = rivals >= rivals[:, [label]]
        total += ((as_high & truth[has_label]).sum(axis=1) / as_high.sum(axis=1)).sum()
    return float(total / truth.sum())


@check("sums-to-one")
def sums_to_one(rows: Aligned, *, tolerance: float) -> None:
    totals = rows.predicted.sum_horizontal(ignore_nulls=False)
    rows.refuse(
        # Rounded, so that float noise does not decide a sum that lies exactly on the limit.
        (totals - 1).abs().round(13) > tolerance,
        f"probabilities that do not sum to 1 (within {tolerance:g})",
        showing=totals.round(9),
    )


def _binary_losses(truth: Floats, predicted: Floats, clip: float) -> Floats:
    clipped = np.clip(predicted, clip, 1 - clip)
    return -np.log(np.where(truth == 1, clipped, 1 - clipped))
