"""Score masks that are the slices of 3D scans."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.metrics.segmentation.hausdorff import hausdorff_distance
from graders.metrics.segmentation.images import image_shapes
from graders.metrics.segmentation.overlap import MASK, MASK_CHECKS, mask_dice
from graders.metrics.segmentation.runs import Runs, WrittenRuns
from graders.registry import metric

if TYPE_CHECKING:
    from graders.metrics.segmentation.runs import Integers


@metric(
    "mask-dice-hausdorff", lower_is_better=False, predicted=MASK, truth=MASK, checks=MASK_CHECKS
)
def mask_dice_hausdorff(
    rows: Aligned,
    *,
    separator: str,
    dice_weight: float,
    max_volume_ratio: float | None = None,
    shape: Sequence[int] = (),
) -> float:
    """w·Dice + (1 − w)·(1 − Hausdorff), skipping the rows and scans that are empty in both files.

    The first key names a slice, and its part before `separator` the scan.
    """
    dice = mask_dice(rows, shape=shape, skip_empty=True)
    shapes = image_shapes(rows, shape)
    distances = []
    for positions, depths in _scans(rows.keys.to_series(), separator):
        height, width = shapes[positions[0]].tolist()
        if (shapes[positions] != (height, width)).any():
            raise GradingFault("The slices of one scan differ in size.")
        true = _stacked(rows.truth.to_series().gather(positions), depths, height * width)
        predicted = _stacked(rows.predicted.to_series().gather(positions), depths, height * width)
        if true.area or predicted.area:
            grid = (int(depths.max()) + 1, width, height)  # pixels are numbered down each column
            distances.append(_distance(true, predicted, grid, max_volume_ratio))
    return dice_weight * dice + (1 - dice_weight) * (1 - float(np.mean(distances)))


def _scans(slice_ids: pl.Series, separator: str) -> Iterator[tuple[Integers, Integers]]:
    """For each scan, the positions of its rows and the depth of each one's slice."""
    slices = pl.DataFrame({"id": slice_ids}).with_row_index("position")
    scan = pl.col("id").cast(pl.String).str.split(separator).list.first()
    for _, members in slices.group_by(scan.alias("scan"), maintain_order=True):
        depths = members["id"].rank("dense").cast(pl.Int64) - 1
        yield members["position"].cast(pl.Int64).to_numpy(), depths.to_numpy()


def _stacked(masks: pl.Series, depths: Integers, pixels: int) -> Runs:
    """A scan's voxels. Masks at one depth are merged."""
    return WrittenRuns.of(masks).placed(depths * pixels, np.full(len(masks), pixels)).merged()


def _distance(
    true: Runs, predicted: Runs, grid: tuple[int, int, int], max_volume_ratio: float | None
) -> float:
    """As a share of the scan's diagonal."""
    if not true.area or not predicted.area:
        return 1.0
    if max_volume_ratio is not None and predicted.area > max_volume_ratio * true.area:
        return 1.0
    first, second = (runs.painted(math.prod(grid)).reshape(grid) for runs in (true, predicted))
    return hausdorff_distance(first, second, 1 / np.array(grid)) / math.sqrt(3)
