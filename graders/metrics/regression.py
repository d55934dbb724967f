"""Errors of predicted quantities. With several targets, each is the mean over columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from graders import limits
from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.registry import check, metric

if TYPE_CHECKING:
    from graders.aligned import Floats

_ABOVE_MINUS_ONE = {"name": "number", "above": -1}
_BLOCK_ROWS = 2**15


@metric(
    "rmse",
    lower_is_better=True,
    predicted="number",
    truth="number",
    checks=["not-huge"],
    max_targets=None,
)
def rmse(
    rows: Aligned, *, columns: Sequence[str] = (), where: Mapping[str, object] | None = None
) -> float:
    """sqrt(mean (p − y)²)"""
    pairs = _scored_pairs(rows, columns, where)
    return float(np.mean([np.sqrt(_mean_loss(np.square, y, p)) for y, p in pairs]))


@metric(
    "mae",
    lower_is_better=True,
    predicted="number",
    truth="number",
    checks=["not-huge"],
    max_targets=None,
)
def mae(
    rows: Aligned,
    *,
    columns: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    decimals: int | None = None,
) -> float:
    """mean |p − y|"""
    pairs = _scored_pairs(rows, columns, where)
    error = float(np.mean([_mean_loss(np.abs, y, p) for y, p in pairs]))
    return error if decimals is None else round(error, decimals)


@metric(
    "rmsle",
    lower_is_better=True,
    predicted=_ABOVE_MINUS_ONE,
    truth=_ABOVE_MINUS_ONE,
    max_targets=None,
)
def rmsle(rows: Aligned) -> float:
    """sqrt(mean (ln(1 + p) − ln(1 + y))²)"""
    squares = [
        _mean_loss(np.square, y.log1p(), p.log1p()) for y, p in _scored_pairs(rows, (), None)
    ]
    return float(np.sqrt(squares).mean())


@metric(
    "grouped-log-mae", lower_is_better=True, predicted="number", truth="number", checks=["not-huge"]
)
def grouped_log_mae(rows: Aligned, *, group: str, floor: float = 1e-9) -> float:
    """The mean over groups of ln max(mean |p − y|, floor)."""
    [(truth, predicted)] = rows.column_pairs()
    errors = [part.mean() for part in split_by_group(rows, group, np.abs(predicted - truth))]
    return float(np.log(np.maximum(errors, floor)).mean())


@check("not-huge")
def not_huge(rows: Aligned) -> None:
    """Past the limit an error could overflow, which only scoring would find."""
    for column in rows.predicted:
        _report_huge(rows.refuse, column)


@check("finite-where-scored")
def finite_where_scored(
    rows: Aligned, *, columns: Sequence[str] = (), where: Mapping[str, object] | None = None
) -> None:
    report = partial(rows.doubt, scored=_matching(rows, where)) if where else rows.refuse
    for column in rows.predicted.select(columns or pl.all()):
        unusable = ~column.is_finite().fill_null(False)
        report(unusable, f"no finite number in the scored column `{column.name}`")
        _report_huge(report, column)


def split_by_group(rows: Aligned, group: str, values: Floats) -> list[Floats]:
    """One value per row, split by a column of the key or of the answers."""
    frame = pl.DataFrame({"group": _known_column(rows, group), "value": values})
    groups = frame.group_by("group", maintain_order=True).agg("value")["value"]
    ends = np.cumsum(groups.list.len().to_numpy())
    return np.split(groups.explode().to_numpy(), ends[:-1])


def _report_huge(report: Callable[..., None], column: pl.Series) -> None:
    limit = limits.MAX_MAGNITUDE
    values = column.cast(pl.Float64)
    huge = (values > limit) | (values < -limit)
    if huge.any():
        fault = f"a number in `{column.name}` past the limit of ±{limit:g}"
        report(huge & values.is_finite(), fault, showing=values)


def _scored_pairs(
    rows: Aligned, columns: Sequence[str], where: Mapping[str, object] | None
) -> list[tuple[pl.Series, pl.Series]]:
    pairs = [
        (truth.cast(pl.Float64), predicted.cast(pl.Float64))
        for truth, predicted in zip(rows.truth, rows.predicted, strict=False)
    ]
    if columns:
        pairs = [pairs[rows.predicted.get_column_index(name)] for name in columns]
    if not where:
        return pairs
    scored = _matching(rows, where)
    if not scored.any():
        raise GradingFault(f"No row of the answers has {dict(where)}.")
    return [(truth.filter(scored), predicted.filter(scored)) for truth, predicted in pairs]


def _matching(rows: Aligned, where: Mapping[str, object]) -> pl.Series:
    tests = [_known_column(rows, name).eq_missing(value) for name, value in where.items()]
    return pl.select(pl.all_horizontal(tests)).to_series()


def _known_column(rows: Aligned, name: str) -> pl.Series:
    for frame in (rows.keys, rows.truth):
        if name in frame:
            return frame[name]
    raise GradingFault(f"The column {name!r} is in neither `key` nor `answers`.")


def _mean_loss(loss: Callable[[Floats], Floats], truth: pl.Series, predicted: pl.Series) -> float:
    """In blocks, since claiming memory for whole columns takes longer than the arithmetic."""
    total = 0.0
    for start in range(0, len(truth), _BLOCK_ROWS):
        y, p = (column.slice(start, _BLOCK_ROWS).to_numpy() for column in (truth, predicted))
        total += float(loss(p - y).sum())
    return total / len(truth)
