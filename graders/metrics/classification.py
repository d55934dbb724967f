"""Metrics over one predicted label per row."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.cells import Cells
from graders.errors import GradingFault
from graders.kinds import number
from graders.lazy import np, pl
from graders.registry import cell_kind, check, metric

if TYPE_CHECKING:
    from numpy.typing import NDArray


@cell_kind("class-number", numeric=True)
def class_number(cells: Cells, *, truncate: bool = False, booleans: bool = False) -> pl.Series:
    """Whole numbers of any size, as floats. With `truncate`, fractions are cut toward zero."""
    values = number(cells, booleans=booleans)
    whole = values.abs().floor() * values.sign()
    is_fraction = whole != values
    if not truncate:
        cells.refuse(is_fraction, "not a whole number")
    elif is_fraction.any():
        cells.report.note(f"Fractions in `{cells.column}` were cut toward zero, not rounded.")
    return whole


@cell_kind("first-class-number")
def first_class_number(cells: Cells) -> pl.Series:
    """The integer that a cell starts with, as a float. Later guesses are never read."""
    first = cells.text(missing_words=True).str.extract(r"(\S+)")
    cells.refuse(first.is_null(), "empty or missing")
    integers = first.str.extract(r"^([+-]?[0-9]+)(?:\.0*)?$")
    cells.refuse(integers.is_null() & first.is_not_null(), "not led by a whole number")
    if (integers != first).any():
        cells.report.repaired("Labels written like 12.0 were read as whole numbers.")
    return integers.cast(pl.Float64)


@check("not-all-numbers")
def not_all_numbers(rows: Aligned, *, skip_empty: bool = False) -> None:
    """Catches class indices sent in place of class names."""
    for column in rows.predicted:
        labels = column.cast(pl.String).drop_nulls()
        if skip_empty:
            labels = labels.filter(labels != "")
        numbers = labels.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)
        if len(numbers) and not numbers.has_nulls():
            rows.report.refuse(f"`{column.name}` holds only numbers. Write the classes' names.")


@check("not-all-empty")
def not_all_empty(rows: Aligned) -> None:
    for column in rows.predicted:
        if (column.cast(pl.String).fill_null("") == "").all():
            rows.report.refuse(f"`{column.name}` is empty or missing on every row.")


@metric("accuracy", lower_is_better=False, predicted="label", truth="label")
def accuracy(rows: Aligned) -> float:
    """The share of rows whose label is right."""
    truth, predicted = _labels(rows)
    return _share(truth == predicted)


@metric("error-rate", lower_is_better=True, predicted="label", truth="label")
def error_rate(rows: Aligned) -> float:
    """The share of rows whose label is wrong."""
    truth, predicted = _labels(rows)
    return _share(truth != predicted)


@metric("open-set-accuracy", lower_is_better=False, predicted="text", truth="text")
def open_set_accuracy(
    rows: Aligned, *, classes: Sequence[str], aliases: Mapping[str, str] | None = None
) -> float:
    """Accuracy where, once `aliases` are renamed, all labels outside `classes` are one class."""
    known = {name: name for name in classes}
    known |= {alias: name for alias, name in (aliases or {}).items() if name in known}
    truth, predicted = (
        labels.replace_strict(known, default=None, return_dtype=pl.String)
        for labels in _labels(rows)
    )
    return _share(truth.eq_missing(predicted))


@metric("macro-f1", lower_is_better=False, predicted="label", truth="label")
def macro_f1(rows: Aligned) -> float:
    """The mean of 2·TP / (2·TP + FP + FN) over the labels that occur in either file."""
    truth, predicted, count = _class_positions(rows)
    occurrences = np.bincount(truth, minlength=count) + np.bincount(predicted, minlength=count)
    hits = np.bincount(truth[truth == predicted], minlength=count)
    return float(np.mean(2 * hits / occurrences))


@metric("matthews-correlation", lower_is_better=False, predicted="label", truth="label")
def matthews_correlation(rows: Aligned) -> float:
    """The coefficient for any number of classes; 0 when either file holds only one."""
    truth, predicted, count = _class_positions(rows)
    true_counts = np.bincount(truth, minlength=count)
    predicted_counts = np.bincount(predicted, minlength=count)
    # Python's integers, since the product under the root passes 64 bits at real sizes.
    total, right = len(truth), int((truth == predicted).sum())
    covariance = right * total - int(true_counts @ predicted_counts)
    true_spread = total**2 - int(true_counts @ true_counts)
    predicted_spread = total**2 - int(predicted_counts @ predicted_counts)
    if not true_spread or not predicted_spread:
        return 0.0
    return covariance / math.sqrt(true_spread * predicted_spread)


@metric(
    "quadratic-weighted-kappa",
    lower_is_better=False,
    predicted="class-number",
    truth="class-number",
)
def quadratic_weighted_kappa(rows: Aligned) -> float:
    """Cohen's kappa, with squared distances between the labels' positions in sorted order."""
    truth, predicted, count = _class_positions(rows)
    if count < 2:
        raise GradingFault("Kappa is undefined: the answers hold only one grade.")
    observed = np.mean(np.square(truth - predicted, dtype=np.float64))
    # The mean squared distance over all pairs of rows, without a table of the pairs.
    expected = truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2
    return float(1 - observed / expected)


def _labels(rows: Aligned) -> tuple[pl.Series, pl.Series]:
    """(truth, predicted) in one type, as a declaration may set the kind of only one."""
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    if truth.dtype.is_float() and predicted.dtype == pl.String:
        truth = truth.cast(pl.Int64)  # to be spelled `1`, not `1.0`
    return truth.cast(predicted.dtype), predicted


def _class_positions(rows: Aligned) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
    """Each true and predicted label's position among the sorted labels, and how many there are."""
    positions = pl.concat(_labels(rows)).rank("dense").cast(pl.Int64).to_numpy() - 1
    truth, predicted = np.split(positions, 2)
    return truth, predicted, int(positions.max()) + 1


def _share(where: pl.Series) -> float:
    return int(where.sum()) / len(where)
