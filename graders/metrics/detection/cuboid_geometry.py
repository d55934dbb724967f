"""The overlap of cuboids that are turned about the vertical axis, for many pairs at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graders.lazy import np

if TYPE_CHECKING:
    from graders.aligned import Floats

# An array of cuboids has these rows. The length lies along the yaw.
CUBOID = ("x", "y", "z", "width", "length", "height", "yaw")


def cuboid_iou(first: Floats, second: Floats) -> Floats:
    """Shared volume over joint volume, column by column. Only `second` may be of any size.

    The corners of `first` are computed, and at 10¹⁷ their rounding alone outgrows a car.
    """
    top = np.minimum(first[2] + first[5] / 2, second[2] + second[5] / 2)
    bottom = np.maximum(first[2] - first[5] / 2, second[2] - second[5] / 2)
    shared = _shared_footprint(first, second) * np.maximum(top - bottom, 0)
    iou: Floats = shared / (first[3:6].prod(axis=0) + second[3:6].prod(axis=0) - shared)
    return iou


def _shared_footprint(first: Floats, second: Floats) -> Floats:
    """By Green's theorem, walking the first's outline while clamped inside the second."""
    x, y = _corners_seen_from(first, second)
    reach_x, reach_y = second[4] / 2, second[3] / 2
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)
    start, end = np.clip(x, -reach_x, reach_x), np.clip(next_x, -reach_x, reach_x)
    slope = np.divide(next_y - y, next_x - x, out=np.zeros_like(x), where=start != end)
    heights = _mean_clamped(y + slope * (start - x), y + slope * (end - x), reach_y)
    area: Floats = ((end - start) * heights).sum(axis=0)
    return area


def _corners_seen_from(cuboids: Floats, origins: Floats) -> tuple[Floats, Floats]:
    """Four corners each, clockwise, in the frame where the origin cuboid is centred and level."""
    east, north = cuboids[:2] - origins[:2]
    cos, sin = np.cos(origins[6]), np.sin(origins[6])
    centre_x, centre_y = east * cos + north * sin, north * cos - east * sin
    along = np.outer([-0.5, 0.5, 0.5, -0.5], cuboids[4])
    across = np.outer([0.5, 0.5, -0.5, -0.5], cuboids[3])
    turn = cuboids[6] - origins[6]
    cos, sin = np.cos(turn), np.sin(turn)
    return centre_x + along * cos - across * sin, centre_y + along * sin + across * cos


def _mean_clamped(start: Floats, end: Floats, reach: Floats) -> Floats:
    """The mean height of a straight line from `start` to `end`, once clamped to ±`reach`."""
    low, high = np.clip(start, -reach, reach), np.clip(end, -reach, reach)
    above = np.maximum(end, reach) - np.maximum(start, reach)
    below = np.minimum(end, -reach) - np.minimum(start, -reach)
    integral = reach * (above - below) + (high - low) * (high + low) / 2
    mean: Floats = np.divide(integral, end - start, out=low, where=low != high)
    return mean
