"""Metrics over predicted probabilities and scores."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np
from graders.registry import metric

if TYPE_CHECKING:
    from graders.aligned import Floats


@metric(
    "roc-auc",
    lower_is_better=False,
    predicted={"name": "number", "booleans": True},
    truth="binary",
    max_targets=None,
)
def roc_auc(rows: Aligned) -> float:
    """The area under the ROC curve; with several targets, the mean of their areas."""
    return float(np.mean([area_under_roc(*pair) for pair in rows.column_pairs()]))


def area_under_roc(truth: Floats, scores: Floats) -> float:
    """The share of (positive, negative) pairs in the right order, a tie counting half."""
    positives, negatives = np.sort(scores[truth == 1]), np.sort(scores[truth == 0])
    if not len(positives) or not len(negatives):
        raise GradingFault("ROC AUC needs answers of both classes.")
    below = int(np.searchsorted(negatives, positives, side="left").sum())
    not_above = int(np.searchsorted(negatives, positives, side="right").sum())
    return (below + not_above) / (2 * len(positives) * len(negatives))


@metric(
    "multiclass-log-loss",
    lower_is_better=True,
    predicted="probability",
    truth="binary",
    checks=[{"name": "sums-to-one", "tolerance": 1e-3}],
    min_targets=2,
    max_targets=None,
)
def multiclass_log_loss(
    rows: Aligned, *, clip: float = sys.float_info.epsilon, rescale: bool = True
) -> float:
    """The mean of −ln p, where p is the true class's probability, kept `clip` away from 0 and 1.

    With `rescale`, each row is first divided by its sum, so that inflating it gains nothing.
    """
    truth, predicted = rows.truth.to_numpy(), rows.predicted.to_numpy()
    if (truth.sum(axis=1) != 1).any():
        raise GradingFault("Log loss needs answers with exactly one 1 in each row.")
    given = (truth * predicted).sum(axis=1)
    if rescale:
        given /= predicted.sum(axis=1)
    return float(-np.log(np.clip(given, clip, 1 - clip)).mean())
