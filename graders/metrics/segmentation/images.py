"""Masks on their images. A run is cut off at the image's last pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.metrics.segmentation.runs import WrittenRuns, batches
from graders.registry import check

if TYPE_CHECKING:
    from graders.metrics.segmentation.runs import Integers


@dataclass(frozen=True)
class Areas:
    """Pixel counts, row by row."""

    image: Integers
    true: Integers
    predicted: Integers
    shared: Integers


def image_shapes(rows: Aligned, shape: Sequence[int]) -> Integers:
    """Each row's (height, width): `shape`, or else the two answer columns after the mask."""
    sides = np.tile(shape, (rows.truth.height, 1)) if shape else rows.truth[:, 1:3].to_numpy()
    if sides.shape[1] != 2 or sides.dtype.kind not in "iu" or (sides < 1).any():
        raise GradingFault(
            "Masks need a positive whole height and width: declare two `integer` columns after "
            "the mask in `answers`, or give `shape` to the metric and to `disjoint-runs`."
        )
    return sides.astype(np.int64)


@check("disjoint-runs")
def disjoint_runs(rows: Aligned, *, shape: Sequence[int] = ()) -> None:
    """Of the answers this reads only the images' sizes, which entrants know."""
    overlaps = _overlaps(rows.predicted.to_series(), image_shapes(rows, shape).prod(axis=1))
    rows.refuse(overlaps.is_not_null(), "a run that overlaps the one before it", showing=overlaps)


def measure(rows: Aligned, shape: Sequence[int]) -> Areas:
    pixels = image_shapes(rows, shape).prod(axis=1)
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    if _overlaps(truth, pixels).is_not_null().any():
        raise GradingFault("A mask in the answers has runs that overlap.")
    counts = [
        _count(truth[batch], predicted[batch], pixels[batch])
        for batch in batches(truth.list.len() + predicted.list.len())
    ]
    return Areas(pixels, *np.concatenate(counts, axis=1))


def _count(truth: pl.Series, predicted: pl.Series, pixels: Integers) -> Integers:
    # The images lie end to end on one line, so that all rows are intersected at once.
    borders = np.append(0, np.cumsum(pixels))
    true_runs = WrittenRuns.of(truth).placed(borders, pixels)
    predicted_runs = WrittenRuns.of(predicted).placed(borders, pixels)
    totals = [
        true_runs.covered_before(borders),
        predicted_runs.covered_before(borders),
        true_runs.shared_before(predicted_runs, borders),
    ]
    return np.diff(totals, axis=1)


def _overlaps(masks: pl.Series, pixels: Integers) -> pl.Series:
    """Each row's first run that shares a pixel of the image with an earlier one, or null."""
    found = []
    for batch in batches(masks.list.len()):
        runs = WrittenRuns.of(masks[batch])
        # Starts ascend, so wherever two runs overlap, two neighbours do.
        overlapping = runs.against_previous(np.diff(runs.starts) < runs.lengths[:-1])
        if overlapping.any():
            overlapping &= runs.starts <= pixels[batch][runs.rows]
        found.append(runs.excerpts(overlapping, batch.stop - batch.start))
    return pl.concat(found)
