"""Correlations between predictions and answers, averaged over the targets."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import Floats, np, pl
from graders.registry import check, metric
from graders.report import column_names, plural

_correlation_metric = partial(
    metric, lower_is_better=False, perfect=1, truth="number", checks=["not-constant"]
)


@_correlation_metric("pearson", predicted="number", max_targets=None)
def pearson(rows: Aligned) -> float:
    """Pearson correlation coefficient: 1 is best and −1 is worst."""
    return _mean_correlation(rows.column_pairs())


@_correlation_metric("spearman", predicted={"name": "number", "infinite": True}, max_targets=None)
def spearman(rows: Aligned) -> float:
    """Spearman rank correlation, in which ties share their mean rank: 1 is best and −1 is worst."""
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
            f"{plural(len(constant), 'column')} with one value on every row, which leaves "
            f"the correlation undefined: {column_names(constant)}."
        )


def _mean_correlation(pairs: Iterable[tuple[Floats, Floats]]) -> float:
    correlations = []
    for truth, predicted in pairs:
        if truth.min() == truth.max():
            raise GradingFault("A column of the answers is constant, so it has no correlation.")
        correlations.append((_standardise(truth) * _standardise(predicted)).sum())
    return float(np.mean(correlations))


def _standardise(values: Floats) -> Floats:
    """Centre the values and scale them to length 1."""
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
