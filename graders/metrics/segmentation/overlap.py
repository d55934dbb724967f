"""Metrics of how far the predicted pixels P coincide with the true pixels T."""

from __future__ import annotations

from collections.abc import Sequence

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np
from graders.metrics.segmentation.images import measure
from graders.registry import metric

MASK = "run-lengths"
MASK_CHECKS = ("disjoint-runs",)


@metric("mask-dice", lower_is_better=False, predicted=MASK, truth=MASK, checks=MASK_CHECKS)
def mask_dice(rows: Aligned, *, shape: Sequence[int] = (), skip_empty: bool = False) -> float:
    """mean 2·|T ∩ P| / (|T| + |P|). A row with both masks empty scores 1, or is skipped."""
    areas = measure(rows, shape)
    total = areas.true + areas.predicted
    dice = np.where(total > 0, 2 * areas.shared / np.maximum(total, 1), 1.0)
    if not skip_empty:
        return float(dice.mean())
    _require_pixels(int(areas.true.sum()))
    return float(dice[total > 0].mean())


@metric("mask-f-beta", lower_is_better=False, predicted=MASK, truth=MASK, checks=MASK_CHECKS)
def mask_f_beta(rows: Aligned, *, shape: Sequence[int] = (), beta: float = 1) -> float:
    """(1 + β²)·|T ∩ P| / (β²·|T| + |P|) over the pixels of all rows. β = 1 is the global Dice."""
    areas = measure(rows, shape)
    true, predicted, shared = areas.true.sum(), areas.predicted.sum(), areas.shared.sum()
    _require_pixels(int(true))
    return float((1 + beta**2) * shared / (beta**2 * true + predicted))


@metric("mask-iou-precision", lower_is_better=False, predicted=MASK, truth=MASK, checks=MASK_CHECKS)
def mask_iou_precision(
    rows: Aligned,
    *,
    shape: Sequence[int] = (),
    percents: Sequence[int] = tuple(range(50, 100, 5)),
    missed_as_full: bool = False,
) -> float:
    """The mean share of thresholds that a row's IoU exceeds; 1 where both masks are empty.

    With `missed_as_full`, an empty prediction for a true mask counts as the whole image.
    """
    areas = measure(rows, shape)
    shared, union = areas.shared, areas.true + areas.predicted - areas.shared
    if missed_as_full:
        missed = (areas.predicted == 0) & (areas.true > 0)
        shared, union = np.where(missed, areas.true, shared), np.where(missed, areas.image, union)
    # In integers, so that an IoU on a threshold never passes it by rounding.
    passed = 100 * shared > np.outer(percents, union)
    return float((passed | (union == 0)).mean())


def _require_pixels(true_area: int) -> None:
    if not true_area:
        raise GradingFault("Every mask in the answers is empty.")
