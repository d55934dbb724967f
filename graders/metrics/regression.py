"""Errors of predicted quantities. With several targets, a metric is the mean over columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from graders import limits
from graders.aligned import Aligned
from graders.cells import MISSING_WORDS
from graders.errors import GradingFault
from graders.lazy import Floats, np, pl
from graders.reading.trusted import SCORED, read_answer_columns
from graders.registry import answer_reader, check, metric

_ABOVE_MINUS_ONE = {"name": "number", "above": -1}
_BLOCK_ROWS = 2**15
_SCORED_VISITS = 3

_error_metric = partial(
    metric, lower_is_better=True, predicted="number", truth="number", checks=["not-huge"]
)


@_error_metric("rmse", perfect=0, max_targets=None)
def rmse(
    rows: Aligned, *, columns: Sequence[str] = (), where: Mapping[str, object] | None = None
) -> float:
    """Root mean squared error: 0 is best, with no upper bound."""
    pairs = _scored_pairs(rows, columns, where)
    return float(np.mean([np.sqrt(_mean_loss(np.square, y, p)) for y, p in pairs]))


@_error_metric("mae", perfect=0, max_targets=None)
def mae(
    rows: Aligned,
    *,
    columns: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    decimals: int | None = None,
) -> float:
    """Mean absolute error: 0 is best, with no upper bound."""
    pairs = _scored_pairs(rows, columns, where)
    error = float(np.mean([_mean_loss(np.abs, y, p) for y, p in pairs]))
    return error if decimals is None else round(error, decimals)


@metric(
    "rmsle",
    lower_is_better=True,
    perfect=0,
    predicted=_ABOVE_MINUS_ONE,
    truth=_ABOVE_MINUS_ONE,
    max_targets=None,
)
def rmsle(rows: Aligned) -> float:
    """Root mean squared error of ln(1 + value): 0 is best, with no upper bound."""
    squares = [
        _mean_loss(np.square, y.log1p(), p.log1p()) for y, p in _scored_pairs(rows, (), None)
    ]
    return float(np.sqrt(squares).mean())


@_error_metric(
    "grouped-log-mae",
    perfect=lambda options: math.log(options["floor"]) if options["floor"] else None,
)
def grouped_log_mae(rows: Aligned, *, group: str, floor: float = 1e-9) -> float:
    """Mean over groups of ln(mean absolute error): ln(`floor`) is best, with no upper bound."""
    [(truth, predicted)] = rows.column_pairs()
    errors = [part.mean() for part in split_by_group(rows, group, np.abs(predicted - truth))]
    return float(np.log(np.maximum(errors, floor)).mean())


@check("not-huge")
def not_huge(rows: Aligned) -> None:
    """Refuse numbers so large that an error could overflow, which only scoring would find."""
    for column in rows.predicted:
        _report_huge(rows.refuse, column)


@check("finite-where-scored")
def finite_where_scored(
    rows: Aligned, *, columns: Sequence[str] = (), where: Mapping[str, object] | None = None
) -> None:
    report = partial(rows.refuse_if_scored, scored=_row_mask(rows, where)) if where else rows.refuse
    for column in rows.predicted.select(columns or pl.all()):
        unusable = ~column.is_finite().fill_null(False)
        report(unusable, f"no finite number in the scored column `{column.name}`")
        _report_huge(report, column)


def split_by_group(rows: Aligned, group: str, values: Floats) -> list[Floats]:
    """One value per row, split by a column of the key or of the answers."""
    frame = pl.DataFrame({"group": _key_or_answer_column(rows, group), "value": values})
    groups = frame.group_by("group", maintain_order=True).agg("value")["value"]
    ends = np.cumsum(groups.list.len().to_numpy())
    return np.split(groups.explode().to_numpy(), ends[:-1])


@metric(
    "laplace-log-likelihood",
    lower_is_better=False,
    perfect=lambda options: (
        -math.log(math.sqrt(2) * options["min_deviation"]) if options["min_deviation"] else None
    ),
    predicted={"name": "number", "optional": True, "infinite": True},
    truth="number",
    checks=["estimate-and-deviation"],
    min_targets=2,
    max_targets=2,
)
def laplace_log_likelihood(
    rows: Aligned, *, min_deviation: float, max_error: float = math.inf
) -> float:
    """Laplace log likelihood: −ln(√2·`min_deviation`) is best, with no lower bound.

    The mean of −√2·|p − y| / σ − ln(√2·σ). The targets are p and σ, and a missing σ counts as
    `min_deviation`.
    """
    truth, predicted = rows.column_pairs()[0]
    deviations = np.fmax(rows.predicted.to_series(1).to_numpy(), min_deviation)
    errors = np.minimum(np.abs(predicted - truth), max_error)
    losses = math.sqrt(2) * errors / deviations + np.log(deviations) + math.log(2) / 2
    return -float(losses.mean())


@check("estimate-and-deviation")
def estimate_and_deviation(rows: Aligned) -> None:
    estimates, deviations = rows.predicted.get_columns()
    rows.refuse(estimates.is_null(), f"no number in `{estimates.name}`")
    rows.refuse(deviations == math.inf, f"an infinite `{deviations.name}`")


@answer_reader("last-three-fvc-visits")
def last_three_fvc_visits(path: Path) -> pl.DataFrame:
    """Every week of every patient; only the last weeks with a measurement are scored."""
    answers = read_answer_columns(path, "Patient_Week", "FVC")
    patient = pl.col("Patient_Week").str.extract(r"^(.*)_")
    week = pl.col("Patient_Week").str.extract(r"_(-?[0-9]+)$").cast(pl.Int64)
    if answers.select(week).to_series().has_nulls():
        raise GradingFault(f"A `Patient_Week` in {path} does not end in a week number.")
    visit = pl.when(~pl.col("FVC").is_in(MISSING_WORDS)).then(week)
    is_late = visit.rank("ordinal", descending=True).over(patient) <= _SCORED_VISITS
    return answers.with_columns(is_late.fill_null(False).alias(SCORED))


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
    scored = _row_mask(rows, where)
    if not scored.any():
        raise GradingFault(f"No row of the answers has {dict(where)}.")
    return [(truth.filter(scored), predicted.filter(scored)) for truth, predicted in pairs]


def _row_mask(rows: Aligned, where: Mapping[str, object]) -> pl.Series:
    tests = [_key_or_answer_column(rows, name).eq_missing(value) for name, value in where.items()]
    return pl.select(pl.all_horizontal(tests)).to_series()


def _key_or_answer_column(rows: Aligned, name: str) -> pl.Series:
    for frame in (rows.keys, rows.truth):
        if name in frame:
            return frame[name]
    raise GradingFault(f"The column {name!r} is in neither `key` nor `answers`.")


def _mean_loss(loss: Callable[[Floats], Floats], truth: pl.Series, predicted: pl.Series) -> float:
    """Average in blocks, since allocating whole columns takes longer than the arithmetic."""
    total = 0.0
    for start in range(0, len(truth), _BLOCK_ROWS):
        y, p = (column.slice(start, _BLOCK_ROWS).to_numpy() for column in (truth, predicted))
        total += float(loss(p - y).sum())
    return total / len(truth)
