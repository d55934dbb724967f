"""The exact Hausdorff distance between two sets of voxels, by branch and bound.

A distance transform visits every voxel of a scan, though only the farthest one matters. Here
cubes of voxels are halved again and again, and only while they could still hold that one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from graders.lazy import np

if TYPE_CHECKING:
    from graders.aligned import Floats
    from graders.metrics.segmentation.runs import Flags, Integers

_TOP_LEVEL = 4  # a cube of level k has 2**k voxels a side
_FEW_VOXELS = 500


def hausdorff_distance(first: Flags, second: Flags, spacing: Floats) -> float:
    """For two 3D arrays of one shape, neither empty, whose voxels lie `spacing` apart."""
    box = _bounding_box(first | second)
    smaller, larger = sorted((first[box], second[box]), key=np.count_nonzero)
    # The larger set tends to stray farther, which often settles the other direction unsearched.
    return _farthest(smaller, larger, spacing, _farthest(larger, smaller, spacing, 0.0))


def _farthest(source: Flags, target: Flags, spacing: Floats, floor: float) -> float:
    """The greatest distance from a voxel of `source` to `target`, or `floor` if that is more."""
    diagonals = [(2**level - 1) * float(np.linalg.norm(spacing)) for level in range(_TOP_LEVEL + 1)]
    occupied, reached = [source & ~target], target
    for diagonal in diagonals[1:]:
        coarser = _halved(occupied[-1])
        if diagonal <= floor:
            # No voxel is farther than the diagonal from a target in its own cube.
            reached = _halved(reached)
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


def _bounding_box(voxels: Flags) -> tuple[slice, ...]:
    outline = np.asarray(voxels.any(axis=0))
    shadows = (voxels.any(axis=(1, 2)), outline.any(axis=1), outline.any(axis=0))
    return tuple(slice(used[0], used[-1] + 1) for used in map(np.flatnonzero, shadows))


def _surface(voxels: Flags) -> Flags:
    """The voxels with a free face. The one nearest to any voxel outside is among them."""
    enclosed = voxels.copy()
    for axis in range(3):
        along, neighbours = enclosed.swapaxes(0, axis), voxels.swapaxes(0, axis)
        along[1:] &= neighbours[:-1]
        along[:-1] &= neighbours[1:]
    return voxels & ~enclosed


def _halved(voxels: Flags) -> Flags:
    """Which cubes of 2 × 2 × 2 hold a voxel."""
    for axis in range(3):
        along = voxels.swapaxes(0, axis)
        pairs = along[::2].copy(order="K")
        pairs[: len(along) // 2] |= along[1::2]
        voxels = pairs.swapaxes(0, axis)
    return voxels


def _children(cubes: Integers, occupied: Flags) -> Integers:
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    children = (2 * cubes[:, None] + corners).reshape(-1, 3)
    children = children[(children < occupied.shape).all(axis=1)]
    kept: Integers = children[occupied[tuple(children.T)]]
    return kept


def _positions(voxels: Flags) -> Integers:
    return np.column_stack(np.unravel_index(np.flatnonzero(voxels), voxels.shape))
