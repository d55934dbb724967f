"""Errors of predicted quantities. With several targets, each is the mean over columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.lazy import np
from graders.registry import metric

if TYPE_CHECKING:
    from graders.aligned import Floats

_ABOVE_MINUS_ONE = {"name": "number", "above": -1}


@metric("rmse", lower_is_better=True, predicted="number", truth="number", max_targets=None)
def rmse(rows: Aligned) -> float:
    """sqrt(mean (p − y)²)"""
    return float(np.mean([_root_mean_square(p - y) for y, p in rows.column_pairs()]))


@metric("mae", lower_is_better=True, predicted="number", truth="number", max_targets=None)
def mae(rows: Aligned) -> float:
    """mean |p − y|"""
    return float(np.mean([np.abs(p - y).mean() for y, p in rows.column_pairs()]))


@metric(
    "rmsle",
    lower_is_better=True,
    predicted=_ABOVE_MINUS_ONE,
    truth=_ABOVE_MINUS_ONE,
    max_targets=None,
)
def rmsle(rows: Aligned) -> float:
    """sqrt(mean (ln(1 + p) − ln(1 + y))²)"""
    errors = [_root_mean_square(np.log1p(p) - np.log1p(y)) for y, p in rows.column_pairs()]
    return float(np.mean(errors))


def _root_mean_square(errors: Floats) -> float:
    """Overwrites `errors`."""
    return float(np.sqrt(np.square(errors, out=errors).mean()))
