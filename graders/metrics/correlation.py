"""Correlations between predictions and answers. With several targets, the mean over columns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.registry import check, metric
from graders.report import column_names, counted

if TYPE_CHECKING:
    from graders.aligned import Floats


@metric(
    "pearson",
    lower_is_better=False,
    predicted="number",
    truth="number",
    checks=["not-constant"],
    max_targets=None,
)
def pearson(rows: Aligned) -> float:
    """Σ (y − ȳ)(p − p̄) / sqrt(Σ (y − ȳ)² · Σ (p − p̄)²)"""
    return _mean_correlation(rows.column_pairs())


@metric(
    "spearman",
    lower_is_better=False,
    predicted={"name": "number", "infinite": True},
    truth="number",
    checks=["not-constant"],
    max_targets=None,
)
def spearman(rows: Aligned) -> float:
    """The Pearson correlation of the ranks; tied values share the mean of theirs."""
    return _mean_correlation((_ranks(y), _ranks(p)) for y, p in rows.column_pairs())


@check("not-constant")
def not_constant(rows: Aligned) -> None:
    constant = [
        column.name
        for column in rows.predicted
        if not column.has_nulls() and column.min() == column.max()
    ]
    if constant:
        rows.report.refuse(
            f"{counted(len(constant), 'column')} with one value on every row, which leaves "
            f"the correlation undefined: {column_names(constant)}."
        )


def _mean_correlation(pairs: Iterable[tuple[Floats, Floats]]) -> float:
    correlations = []
    for truth, predicted in pairs:
        if truth.min() == truth.max():
            raise GradingFault("A column of the answers is constant, so it has no correlation.")
        correlations.append((_standardised(truth) * _standardised(predicted)).sum())
    return float(np.mean(correlations))


def _standardised(values: Floats) -> Floats:
    """Centred, and of length 1."""
    # Scaling by a power of two is exact, and keeps the squares of 1e±300 in range.
    _, exponent = np.frexp(np.abs(values).max())
    centred: Floats = np.ldexp(values, -exponent)
    # Under a large offset the first mean is coarsely rounded; the second removes what it left.
    centred -= centred.mean()
    centred -= centred.mean()
    centred /= np.sqrt(np.square(centred).sum())
    return centred


def _ranks(values: Floats) -> Floats:
    return pl.Series(values).rank("average").to_numpy()
