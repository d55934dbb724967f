"""Distances between points on a sphere: directions in the sky and places on the Earth."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from graders.aligned import Aligned
from graders.lazy import Floats, np
from graders.metrics.regression import split_by_group
from graders.registry import metric

_EARTH_RADIUS_METRES = 6_371_000
_BLOCK_ROWS = 2**16

_distance_metric = partial(
    metric, lower_is_better=True, perfect=0, predicted="number", truth="number"
)


@_distance_metric("angular-error", min_targets=2, max_targets=2)
def angular_error(rows: Aligned) -> float:
    """Mean angle between directions: 0 is best and π is worst.

    The targets are azimuth and zenith. All angles are in radians.
    """
    (true_azimuth, azimuth), (true_zenith, zenith) = rows.column_pairs()
    total = 0.0
    # In blocks, the temporaries stay in the cache instead of taking 100 MB each.
    for start in range(0, len(azimuth), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        expected, given = true_zenith[block], zenith[block]
        turn = true_azimuth[block] - _wrap_angles(azimuth[block])
        cosines = np.sin(expected) * np.sin(given) * np.cos(turn) + np.cos(expected) * np.cos(given)
        total += float(np.arccos(cosines.clip(-1, 1)).sum())
    return total / len(azimuth)


@_distance_metric("haversine-quantiles", min_targets=2, max_targets=2)
def haversine_quantiles(
    rows: Aligned, *, group: str, quantiles: Sequence[float] = (0.5, 0.95)
) -> float:
    """Great-circle error in metres: 0 is best and half the Earth's circumference is worst.

    The mean of each group's `quantiles` of the error. The targets are latitude and longitude.
    """
    # Whole turns go first, or a huge coordinate would absorb the answer subtracted from it.
    degrees = np.fmod(rows.column_pairs(), 360)
    (true_latitude, latitude), (true_longitude, longitude) = np.radians(degrees)
    north = np.sin((latitude - true_latitude) / 2) ** 2
    east = np.sin((longitude - true_longitude) / 2) ** 2
    haversine = north + np.cos(true_latitude) * np.cos(latitude) * east
    metres = 2 * _EARTH_RADIUS_METRES * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    parts = split_by_group(rows, group, metres)
    return float(np.mean([np.quantile(part, quantiles) for part in parts]))


def _wrap_angles(radians: Floats) -> Floats:
    """The same angles, small enough that a difference from them keeps the other side's digits."""
    if np.abs(radians).max() <= 2 * np.pi:
        return radians
    reduced: Floats = np.arctan2(np.sin(radians), np.cos(radians))
    return reduced
