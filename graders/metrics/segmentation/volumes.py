"""Scoring masks that are the slices of 3D scans."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import Booleans, Floats, Integers, np, pl
from graders.metrics.segmentation.overlap import image_shapes, mask_dice, mask_metric
from graders.metrics.segmentation.run_lengths import Intervals, RunLengths

_TOP_LEVEL = 4  # a cube of level k has 2**k voxels a side
_FEW_VOXELS = 500


@mask_metric("mask-dice-hausdorff")
def mask_dice_hausdorff(
    rows: Aligned,
    *,
    separator: str,
    dice_weight: float,
    max_volume_ratio: float | None = None,
    shape: Sequence[int] = (),
) -> float:
    """Weighted mean of Dice and 1 − Hausdorff distance: 1 is best and 0 is worst.

    Rows and scans that are empty in both files are skipped. The first key names a slice, and its
    part before `separator` names the scan.
    """
    dice = mask_dice(rows, shape=shape, skip_empty=True)
    shapes = image_shapes(rows, shape)
    distances = []
    for positions, depths in _scans(rows.keys.to_series(), separator):
        height, width = shapes[positions[0]].tolist()
        if (shapes[positions] != (height, width)).any():
            raise GradingFault("The slices of one scan differ in size.")
        true = _stack_slices(rows.truth.to_series().gather(positions), depths, height * width)
        predicted = _stack_slices(
            rows.predicted.to_series().gather(positions), depths, height * width
        )
        if true.area or predicted.area:
            grid = (int(depths.max()) + 1, width, height)  # pixels are numbered down each column
            distances.append(_relative_distance(true, predicted, grid, max_volume_ratio))
    return dice_weight * dice + (1 - dice_weight) * (1 - float(np.mean(distances)))


def _scans(slice_ids: pl.Series, separator: str) -> Iterator[tuple[Integers, Integers]]:
    """For each scan, the positions of its rows and the depth of each one's slice."""
    slices = pl.DataFrame({"id": slice_ids}).with_row_index("position")
    scan = pl.col("id").cast(pl.String).str.split(separator).list.first()
    for _, members in slices.group_by(scan.alias("scan"), maintain_order=True):
        depths = members["id"].rank("dense").cast(pl.Int64) - 1
        yield members["position"].cast(pl.Int64).to_numpy(), depths.to_numpy()


def _stack_slices(masks: pl.Series, depths: Integers, pixels: int) -> Intervals:
    """A scan's voxels. Masks at one depth are merged."""
    return (
        RunLengths.from_masks(masks)
        .to_intervals(depths * pixels, np.full(len(masks), pixels))
        .merge()
    )


def _relative_distance(
    true: Intervals,
    predicted: Intervals,
    grid: tuple[int, int, int],
    max_volume_ratio: float | None,
) -> float:
    """The Hausdorff distance as a share of the scan's diagonal."""
    if not true.area or not predicted.area:
        return 1.0
    if max_volume_ratio is not None and predicted.area > max_volume_ratio * true.area:
        return 1.0
    first, second = (runs.to_dense(math.prod(grid)).reshape(grid) for runs in (true, predicted))
    return hausdorff_distance(first, second, 1 / np.array(grid)) / math.sqrt(3)


def hausdorff_distance(first: Booleans, second: Booleans, spacing: Floats) -> float:
    """The exact distance between two non-empty 3D arrays whose voxels lie `spacing` apart.

    A distance transform visits every voxel of a scan, though only the farthest one matters. This
    uses branch and bound: cubes of voxels are halved again and again, and only while they could
    still hold that one.
    """
    box = _bounding_box(first | second)
    smaller, larger = sorted((first[box], second[box]), key=np.count_nonzero)
    # The larger set tends to stray farther, which often settles the other direction unsearched.
    floor = _directed_distance(larger, smaller, spacing, 0.0)
    return _directed_distance(smaller, larger, spacing, floor)


def _directed_distance(source: Booleans, target: Booleans, spacing: Floats, floor: float) -> float:
    """The greatest distance from a voxel of `source` to `target`, or `floor` if that is more."""
    diagonals = [(2**level - 1) * float(np.linalg.norm(spacing)) for level in range(_TOP_LEVEL + 1)]
    occupied, reached = [source & ~target], target
    for diagonal in diagonals[1:]:
        coarser = _downsample(occupied[-1])
        if diagonal <= floor:
            # No voxel is farther than the diagonal from a target in its own cube.
            reached = _downsample(reached)
            coarser &= ~reached
        occupied.append(coarser)
    cubes = _positions(occupied[-1])
    if not len(cubes):
        return floor

    distances_from = _nearest_distances(_positions(_surface(target)) * spacing)
    for level in reversed(range(_TOP_LEVEL + 1)):
        side, radius = 2**level, diagonals[level] / 2
        distances = distances_from((cubes * side + (side - 1) / 2) * spacing)
        floor = max(floor, float(distances.max()) - radius)
        if level == 0:
            break
        cubes = _children(cubes[distances + radius > floor], occupied[level - 1])
        if not len(cubes):
            break
    return floor


def _nearest_distances(targets: Floats) -> Callable[[Floats], Floats]:
    if len(targets) > _FEW_VOXELS:
        from scipy.spatial import KDTree

        tree = KDTree(targets, leafsize=32, balanced_tree=False)
        return lambda points: tree.query(points)[0]

    # Importing SciPy would take longer than grading a small file.
    def by_every_pair(points: Floats) -> Floats:
        blocks = np.array_split(points, len(points) // 256 + 1)
        squares = [np.square(block[:, None] - targets).sum(axis=2).min(axis=1) for block in blocks]
        distances: Floats = np.sqrt(np.concatenate(squares))
        return distances

    return by_every_pair


def _bounding_box(voxels: Booleans) -> tuple[slice, ...]:
    outline = np.asarray(voxels.any(axis=0))
    shadows = (voxels.any(axis=(1, 2)), outline.any(axis=1), outline.any(axis=0))
    return tuple(slice(used[0], used[-1] + 1) for used in map(np.flatnonzero, shadows))


def _surface(voxels: Booleans) -> Booleans:
    """The voxels with a free face. The one nearest to any voxel outside is among them."""
    enclosed = voxels.copy()
    for axis in range(3):
        along, neighbours = enclosed.swapaxes(0, axis), voxels.swapaxes(0, axis)
        along[1:] &= neighbours[:-1]
        along[:-1] &= neighbours[1:]
    return voxels & ~enclosed


def _downsample(voxels: Booleans) -> Booleans:
    """Which cubes of 2 × 2 × 2 hold a voxel."""
    for axis in range(3):
        along = voxels.swapaxes(0, axis)
        pairs = along[::2].copy(order="K")
        pairs[: len(along) // 2] |= along[1::2]
        voxels = pairs.swapaxes(0, axis)
    return voxels


def _children(cubes: Integers, occupied: Booleans) -> Integers:
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    children = (2 * cubes[:, None] + corners).reshape(-1, 3)
    children = children[(children < occupied.shape).all(axis=1)]
    inside: Integers = children[occupied[tuple(children.T)]]
    return inside


def _positions(voxels: Booleans) -> Integers:
    return np.column_stack(np.unravel_index(np.flatnonzero(voxels), voxels.shape))
