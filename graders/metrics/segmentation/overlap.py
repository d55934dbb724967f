"""Metrics of how far the predicted pixels P coincide with the true pixels T.

A run is cut off at its image's last pixel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import Integers, np, pl
from graders.metrics.segmentation.run_lengths import RunLengths, batches
from graders.registry import check, metric

MASK = "run-lengths"
MASK_CHECKS = ("disjoint-runs",)

mask_metric = partial(
    metric, lower_is_better=False, perfect=1, predicted=MASK, truth=MASK, checks=MASK_CHECKS
)


@dataclass(frozen=True)
class Areas:
    """Pixel counts, row by row."""

    image: Integers
    true: Integers
    predicted: Integers
    shared: Integers


@mask_metric("mask-dice")
def mask_dice(rows: Aligned, *, shape: Sequence[int] = (), skip_empty: bool = False) -> float:
    """Mean Dice coefficient: 1 is best and 0 is worst.

    A row scores 2·|T ∩ P| / (|T| + |P|). If both masks are empty, it scores 1 or is skipped.
    """
    areas = measure_areas(rows, shape)
    total = areas.true + areas.predicted
    dice = np.where(total > 0, 2 * areas.shared / np.maximum(total, 1), 1.0)
    if not skip_empty:
        return float(dice.mean())
    _require_pixels(int(areas.true.sum()))
    return float(dice[total > 0].mean())


@mask_metric("mask-f-beta")
def mask_f_beta(rows: Aligned, *, shape: Sequence[int] = (), beta: float = 1) -> float:
    """F-beta over the pixels of all rows: 1 is best and 0 is worst.

    (1 + β²)·|T ∩ P| / (β²·|T| + |P|). With β = 1, this is the global Dice coefficient.
    """
    areas = measure_areas(rows, shape)
    true, predicted, shared = areas.true.sum(), areas.predicted.sum(), areas.shared.sum()
    _require_pixels(int(true))
    return float((1 + beta**2) * shared / (beta**2 * true + predicted))


@mask_metric("mask-iou-precision")
def mask_iou_precision(
    rows: Aligned,
    *,
    shape: Sequence[int] = (),
    percents: Sequence[int] = tuple(range(50, 100, 5)),
    missed_as_full: bool = False,
) -> float:
    """Mean share of thresholds that a row's IoU exceeds: 1 is best and 0 is worst.

    A row with two empty masks scores 1. With `missed_as_full`, an empty prediction for a true mask
    counts as the whole image.
    """
    areas = measure_areas(rows, shape)
    shared, union = areas.shared, areas.true + areas.predicted - areas.shared
    if missed_as_full:
        missed = (areas.predicted == 0) & (areas.true > 0)
        shared, union = np.where(missed, areas.true, shared), np.where(missed, areas.image, union)
    # In integers, so that an IoU on a threshold never passes it by rounding.
    passed = 100 * shared > np.outer(percents, union)
    return float((passed | (union == 0)).mean())


@check("disjoint-runs")
def disjoint_runs(rows: Aligned, *, shape: Sequence[int] = ()) -> None:
    """Refuse runs that overlap. This reads only the images' sizes, which entrants know."""
    overlaps = _first_overlaps(rows.predicted.to_series(), image_shapes(rows, shape).prod(axis=1))
    rows.refuse(overlaps.is_not_null(), "a run that overlaps the one before it", showing=overlaps)


def image_shapes(rows: Aligned, shape: Sequence[int]) -> Integers:
    """Each row's (height, width): `shape`, or else the two answer columns after the mask."""
    sides = np.tile(shape, (rows.truth.height, 1)) if shape else rows.truth[:, 1:3].to_numpy()
    if sides.shape[1] != 2 or sides.dtype.kind not in "iu" or (sides < 1).any():
        raise GradingFault(
            "Masks need a positive whole height and width: declare two `integer` columns after "
            "the mask in `answers`, or give `shape` to the metric and to `disjoint-runs`."
        )
    return sides.astype(np.int64)


def measure_areas(rows: Aligned, shape: Sequence[int]) -> Areas:
    pixels = image_shapes(rows, shape).prod(axis=1)
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    if _first_overlaps(truth, pixels).is_not_null().any():
        raise GradingFault("A mask in the answers has runs that overlap.")
    counts = [
        _count_pixels(truth[batch], predicted[batch], pixels[batch])
        for batch in batches(truth.list.len() + predicted.list.len())
    ]
    return Areas(pixels, *np.concatenate(counts, axis=1))


def _count_pixels(truth: pl.Series, predicted: pl.Series, pixels: Integers) -> Integers:
    # The images lie end to end on one line, so that all rows are intersected at once.
    borders = np.append(0, np.cumsum(pixels))
    true_runs = RunLengths.from_masks(truth).to_intervals(borders, pixels)
    predicted_runs = RunLengths.from_masks(predicted).to_intervals(borders, pixels)
    totals = [
        true_runs.covered_before(borders),
        predicted_runs.covered_before(borders),
        true_runs.shared_before(predicted_runs, borders),
    ]
    return np.diff(totals, axis=1)


def _first_overlaps(masks: pl.Series, pixels: Integers) -> pl.Series:
    """Each row's first run that shares a pixel of the image with an earlier one, or null."""
    found = []
    for batch in batches(masks.list.len()):
        runs = RunLengths.from_masks(masks[batch])
        # Starts ascend, so wherever two runs overlap, two neighbours do.
        overlapping = runs.mark_against_previous(np.diff(runs.starts) < runs.lengths[:-1])
        if overlapping.any():
            overlapping &= runs.starts <= pixels[batch][runs.rows]
        found.append(runs.excerpts(overlapping, batch.stop - batch.start))
    return pl.concat(found)


def _require_pixels(true_area: int) -> None:
    if not true_area:
        raise GradingFault("Every mask in the answers is empty.")
