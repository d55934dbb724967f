"""Metrics over one predicted label, or one set of labels, per row."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from graders.aligned import Aligned
from graders.cells import Cells
from graders.errors import GradingFault
from graders.lazy import Integers, np, pl
from graders.metrics.cell_kinds import note_foreign_labels, number, split_words
from graders.registry import cell_kind, check, metric
from graders.units import MIB

_LABEL_LIST = {"name": "word-list", "optional": True}
_BATCH_BYTES = 8 * MIB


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
    """Refuse class indices that were sent in place of class names."""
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


@metric("accuracy", lower_is_better=False, perfect=1, predicted="label", truth="label")
def accuracy(rows: Aligned) -> float:
    """Accuracy, the share of rows whose label is right: 1 is best and 0 is worst."""
    truth, predicted = _comparable_labels(rows)
    return _true_share(truth == predicted)


@metric("error-rate", lower_is_better=True, perfect=0, predicted="label", truth="label")
def error_rate(rows: Aligned) -> float:
    """Error rate, the share of rows whose label is wrong: 0 is best and 1 is worst."""
    truth, predicted = _comparable_labels(rows)
    return _true_share(truth != predicted)


@metric("open-set-accuracy", lower_is_better=False, perfect=1, predicted="text", truth="text")
def open_set_accuracy(
    rows: Aligned, *, classes: Sequence[str], aliases: Mapping[str, str] | None = None
) -> float:
    """Open-set accuracy: 1 is best and 0 is worst.

    Once `aliases` are renamed, all labels outside `classes` count as one class.
    """
    known = {name: name for name in classes}
    known |= {alias: name for alias, name in (aliases or {}).items() if name in known}
    truth, predicted = (
        labels.replace_strict(known, default=None, return_dtype=pl.String)
        for labels in _label_columns(rows)
    )
    return _true_share(truth.eq_missing(predicted))


@metric("macro-f1", lower_is_better=False, perfect=1, predicted="label", truth="label")
def macro_f1(rows: Aligned) -> float:
    """Macro-averaged F1: 1 is best and 0 is worst.

    The mean of 2·TP / (2·TP + FP + FN) over the labels that occur in either file.
    """
    truth, predicted, count = _class_positions(rows)
    occurrences = np.bincount(truth, minlength=count) + np.bincount(predicted, minlength=count)
    hits = np.bincount(truth[truth == predicted], minlength=count)
    return float(np.mean(2 * hits / occurrences))


@metric("matthews-correlation", lower_is_better=False, perfect=1, predicted="label", truth="label")
def matthews_correlation(rows: Aligned) -> float:
    """Matthews correlation coefficient: 1 is best and −1 is worst.

    It takes any number of classes, and is 0 when either file holds only one.
    """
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
    perfect=1,
    predicted="class-number",
    truth="class-number",
)
def quadratic_weighted_kappa(rows: Aligned) -> float:
    """Quadratic weighted kappa: 1 is best and −1 is worst.

    Cohen's kappa, with squared distances between the labels' positions in sorted order.
    """
    truth, predicted, count = _class_positions(rows)
    if count < 2:
        raise GradingFault("Kappa is undefined: the answers hold only one grade.")
    observed = np.mean(np.square(truth - predicted, dtype=np.float64))
    # The mean squared distance over all pairs of rows, without a table of the pairs.
    expected = truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2
    return float(1 - observed / expected)


@metric("label-set-f1", lower_is_better=False, perfect=1, predicted=_LABEL_LIST, truth=_LABEL_LIST)
def label_set_f1(rows: Aligned, *, ignore_unknown_labels: bool = False) -> float:
    """Micro-averaged F1 over sets of labels: 1 is best and 0 is worst.

    2·Σ|T ∩ P| / (Σ|T| + Σ|P|). A label is unknown if no row of the answers has it.
    """
    true_words = split_words(rows.truth.to_series())
    known = pl.Enum(true_words["word"].unique())
    truth = _distinct_pairs(true_words.cast({"word": known}))
    hits, labels, has_known = 0, len(truth), False
    for words in _words_in_batches(rows.predicted.to_series()):
        coded = words.cast({"word": known}, strict=False)
        predicted = _distinct_pairs(coded.drop_nulls())
        found = np.searchsorted(truth, predicted, "right") - np.searchsorted(truth, predicted)
        hits += int(found.sum())
        labels += len(predicted)
        has_known |= len(predicted) > 0
        if not ignore_unknown_labels:
            labels += words.filter(coded["word"].is_null()).unique().height
    if not has_known:
        note_foreign_labels(rows.report, true_words["word"], rows.predicted.to_series())
    return 2 * hits / labels if hits else 0.0


def _label_columns(rows: Aligned) -> tuple[pl.Series, pl.Series]:
    """The truth and the predictions in one type, since only one's kind may be declared."""
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    if truth.dtype.is_float() and predicted.dtype == pl.String:
        truth = truth.cast(pl.Int64)  # to be spelled `1`, not `1.0`
    return truth.cast(predicted.dtype), predicted


def _comparable_labels(rows: Aligned) -> tuple[pl.Series, pl.Series]:
    truth, predicted = _label_columns(rows)
    if not (truth == predicted).any():
        note_foreign_labels(rows.report, truth, predicted)
    return truth, predicted


def _class_positions(rows: Aligned) -> tuple[Integers, Integers, int]:
    """Each true and predicted label's position among the sorted labels, and how many there are."""
    positions = pl.concat(_comparable_labels(rows)).rank("dense").cast(pl.Int64).to_numpy() - 1
    truth, predicted = np.split(positions, 2)
    return truth, predicted, int(positions.max()) + 1


def _true_share(where: pl.Series) -> float:
    return int(where.sum()) / len(where)


def _distinct_pairs(coded: pl.DataFrame) -> Integers:
    """Each (row, label) once, packed in an integer and sorted: far faster than joining text."""
    rows, codes = (column.to_physical().to_numpy().astype(np.int64) for column in coded)
    pairs: Integers = np.sort(rows << 32 | codes)
    return pairs[np.flatnonzero(np.diff(pairs, prepend=-1))]


def _words_in_batches(lists: pl.Series) -> Iterator[pl.DataFrame]:
    """Split the lists a batch at a time.

    Split words take ten times their text's memory, and a file may list every label on each row.
    """
    batches = lists.str.len_bytes().cast(pl.Int64).cum_sum() // _BATCH_BYTES
    start = 0
    for length in batches.rle().struct.field("len"):
        yield split_words(lists.slice(start, length)).with_columns(pl.col("row") + start)
        start += length
