"""Distances between points on a sphere: directions in the sky and places on the Earth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.lazy import np
from graders.metrics.regression import split_by_group
from graders.registry import metric

if TYPE_CHECKING:
    from graders.aligned import Floats

_EARTH_RADIUS_METRES = 6_371_000
_BLOCK_ROWS = 2**16


@metric(
    "angular-error",
    lower_is_better=True,
    predicted="number",
    truth="number",
    min_targets=2,
    max_targets=2,
)
def angular_error(rows: Aligned) -> float:
    """The mean angle between directions. The targets are azimuth and zenith, all in radians."""
    (true_azimuth, azimuth), (true_zenith, zenith) = rows.column_pairs()
    total = 0.0
    # In blocks, the temporaries stay in the cache instead of taking 100 MB each.
    for start in range(0, len(azimuth), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        ours, theirs = true_zenith[block], zenith[block]
        turn = true_azimuth[block] - _within_a_turn(azimuth[block])
        cosines = np.sin(ours) * np.sin(theirs) * np.cos(turn) + np.cos(ours) * np.cos(theirs)
        total += float(np.arccos(cosines.clip(-1, 1)).sum())
    return total / len(azimuth)


@metric(
    "haversine-quantiles",
    lower_is_better=True,
    predicted="number",
    truth="number",
    min_targets=2,
    max_targets=2,
)
def haversine_quantiles(
    rows: Aligned, *, group: str, quantiles: Sequence[float] = (0.5, 0.95)
) -> float:
    """The mean of each group's quantiles of metres off. The targets: latitude, longitude."""
    # Whole turns go first, or a huge coordinate would absorb the answer subtracted from it.
    degrees = np.fmod(rows.column_pairs(), 360)
    (true_latitude, latitude), (true_longitude, longitude) = np.radians(degrees)
    north = np.sin((latitude - true_latitude) / 2) ** 2
    east = np.sin((longitude - true_longitude) / 2) ** 2
    haversine = north + np.cos(true_latitude) * np.cos(latitude) * east
    metres = 2 * _EARTH_RADIUS_METRES * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    parts = split_by_group(rows, group, metres)
    return float(np.mean([np.quantile(part, quantiles) for part in parts]))


def _within_a_turn(radians: Floats) -> Floats:
    """The same angles, small enough that a difference from them keeps the other side's digits."""
    if np.abs(radians).max() <= 2 * np.pi:
        return radians
    reduced: Floats = np.arctan2(np.sin(radians), np.cos(radians))
    return reduced
