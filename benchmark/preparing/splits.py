"""Which rows go to which part, and in what order.

Only `RandomState.permutation` is drawn from. NumPy has frozen its stream, so a recipe gives the
same split under every version.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, TypeAlias

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.recipe import SECRET_SEED_BITS, Split
from benchmark.preparing.tables import Rows
from graders.lazy import np, pl
from graders.report import column_names, plural, quoted

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LOCAL_TIME_FORMATS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d", "%Y-%m-%d %H:%M")
_ZONED_TIME_FORMATS = ("%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M%#z")
_YEAR_AND_PERIOD = r"^\d{4}\.([1-9]|[1-4]\d|5[0-3])$"
_TIME_ADVICE = (
    "Times are numbers or like 2024-01-31 13:45:00. For others, give `split.time_format`, "
    'such as "%d/%m/%Y".'
)

IntArray: TypeAlias = "NDArray[np.int64]"

MIN_PART_ROWS = 2
MAX_SIZE_FACTOR = 2  # the factor by which whole groups or times may move the size of the test part


def make_rng(split: Split, secret_seed: int | None) -> np.random.RandomState:
    if split.seed is not None:
        return np.random.RandomState(split.seed)
    if secret_seed is None or not 0 <= secret_seed < 2**SECRET_SEED_BITS:
        raise PreparationError(
            f"The recipe's seed is secret, so one of up to {SECRET_SEED_BITS} bits must be given."
        )
    words = [secret_seed >> shift & 0xFFFFFFFF for shift in range(0, SECRET_SEED_BITS, 32)]
    return np.random.RandomState(words)


def given_order(rows: Rows, split: Split, rng: np.random.RandomState) -> IntArray:
    count = rows.frame.height
    if count < MIN_PART_ROWS:
        raise PreparationError(f"{rows.name} has too few rows: a part needs {MIN_PART_ROWS}.")
    return rng.permutation(count) if split.shuffle else np.arange(count)


def split_rows(
    rows: Rows, split: Split, rng: np.random.RandomState, notices: list[str]
) -> tuple[IntArray, IntArray]:
    """The positions of the training rows and of the test rows."""
    count = rows.frame.height
    wanted = math.ceil(split.test_fraction * count)
    _check_sizes(rows, wanted)
    order = rng.permutation(count)
    if split.column is None:  # scikit-learn's train_test_split, which upstream uses
        in_test = np.arange(count) < wanted
    elif split.method == "stratified":
        in_test = _stratified_mask(rows, split.column, order, wanted, notices)
        # A class's first rows were taken, which would put rare classes at the end of the part.
        reshuffled = rng.permutation(count)
        order, in_test = order[reshuffled], in_test[reshuffled]
    elif split.method == "grouped":
        in_test = _grouped_mask(rows, split.column, rng, wanted, notices)[order]
    else:
        times = _parse_times(rows, split.column, split.time_format).to_numpy()
        order = order[np.argsort(times[order], kind="stable")]  # equal times stay shuffled
        latest_first = np.unique(times, return_counts=True)[1][::-1]
        taken = _nearest_cut(latest_first, wanted, rows, split.column, notices)
        in_test = np.arange(count) >= count - latest_first[:taken].sum()
    train, test = order[~in_test], order[in_test]
    _check_sizes(rows, len(test))
    return (train, test) if split.shuffle else (np.sort(train), np.sort(test))


def _check_sizes(rows: Rows, test_rows: int) -> None:
    count = rows.frame.height
    if min(test_rows, count - test_rows) < MIN_PART_ROWS:
        raise PreparationError(
            f"{rows.name} has too few rows: {test_rows:,} of its {count:,} would be for testing, "
            f"and each part needs {MIN_PART_ROWS}. Add rows, or change `split.test_fraction`."
        )


def _encode_column(rows: Rows, column: str) -> IntArray:
    values = rows.require_filled(column, "The split needs a value on every row.")
    return (values.str.strip_chars().rank("dense").cast(pl.Int64) - 1).to_numpy()


def _stratified_mask(
    rows: Rows, column: str, order: IntArray, wanted: int, notices: list[str]
) -> NDArray[np.bool_]:
    classes = _encode_column(rows, column)
    sizes = np.bincount(classes)
    advice = "Stratify by a column with larger classes, or split at random."
    rows.reject_rows(column, pl.Series(sizes[classes] < 2), "is the only one of its class", advice)
    if len(sizes) > min(wanted, len(order) - wanted):
        raise PreparationError(
            f"{rows.name}: {column_names([column])} has {len(sizes):,} classes, more than a part "
            f"has rows. {advice}"
        )
    quotas, remainders = np.divmod(sizes * wanted, len(order))
    largest_remainders = np.argsort(-remainders, kind="stable")[: wanted - quotas.sum()]
    quotas[largest_remainders] += 1
    quotas = np.minimum(quotas, sizes - 1)
    if absent := int((quotas == 0).sum()):
        notices.append(
            f"{absent:,} of the classes of {column_names([column])} had too few rows for a share "
            "of the test part."
        )
    shuffled = classes[order]
    place_in_class = np.empty_like(order)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    place_in_class[np.argsort(shuffled, kind="stable")] = np.arange(len(order)) - starts
    return np.less(place_in_class, quotas[shuffled])


def _grouped_mask(
    rows: Rows, column: str, rng: np.random.RandomState, wanted: int, notices: list[str]
) -> NDArray[np.bool_]:
    groups = _encode_column(rows, column)
    sizes = np.bincount(groups)
    drawn = rng.permutation(len(sizes))
    # A group too large for the test part stays in training, rather than failing by the seed.
    drawn = drawn[np.argsort(sizes[drawn] > MAX_SIZE_FACTOR * wanted, kind="stable")]
    return np.isin(groups, drawn[: _nearest_cut(sizes[drawn], wanted, rows, column, notices)])


def _nearest_cut(sizes: IntArray, wanted: int, rows: Rows, column: str, notices: list[str]) -> int:
    """How many of these blocks of rows to take whole, to come nearest to the wanted count."""
    totals = np.cumsum(sizes)[:-1]
    fits = np.flatnonzero(
        (totals * MAX_SIZE_FACTOR >= wanted) & (totals <= wanted * MAX_SIZE_FACTOR)
    )
    together = f"Rows with the same {column_names([column])} stay together"
    if not len(fits):
        raise PreparationError(
            f"{rows.name}: {together}, and no test part of about {plural(wanted, 'row')} can be "
            f"cut from its {plural(len(sizes), 'value')}. Choose a finer column, or change "
            "`split.test_fraction`."
        )
    best = int(fits[np.abs(totals[fits] - wanted).argmin()])
    if totals[best] != wanted:
        notices.append(f"{together}, so the test part has {totals[best]:,} rows, not {wanted:,}.")
    return best + 1


def _parse_times(rows: Rows, column: str, time_format: str | None) -> pl.Series:
    """The column as values that sort in time order. An ambiguous time is refused, not guessed."""
    text = rows.require_filled(column, "Give every row a time.").str.strip_chars()
    if time_format:
        times = _parse_format(text, time_format)
        rows.reject_rows(
            column, times.is_null(), "does not fit `split.time_format`", "Mend either."
        )
        # `%Y` takes 99 and 00 for those very years, which puts 2000 before 1999.
        has_short_year = times.cast(pl.Datetime("us")).dt.year().is_between(0, 99)
        if "%Y" in time_format:
            rows.reject_rows(
                column, has_short_year, "has a year of two digits", "Write `%y` for it."
            )
        return times
    if not (integers := text.cast(pl.Int64, strict=False)).has_nulls():
        return integers
    numbers = text.cast(pl.Float64, strict=False)
    is_number = numbers.is_finite().fill_null(False)
    if is_number[0]:
        rows.reject_rows(column, ~is_number, "is not a number", _TIME_ADVICE)
        # As numbers, 2020.10 would come before 2020.9.
        if text.str.contains(_YEAR_AND_PERIOD).all() and (text.str.len_chars() == 7).any():
            advice = "Write a month or week with two digits, as in 2020.09."
            rows.reject_rows(column, text.str.len_chars() == 6, "may be a year and a month", advice)
        return numbers
    # With the year first, there is only one way to read a date.
    text = text.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", "${1}-${2}-").str.replace(r"(\d)T", "${1} ")
    text = text.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").str.replace(r" ?(UTC|Z)$", "+00:00")
    text = text.set(~text.str.contains(r"^\d{4}-"), None)
    local, zoned = (
        _parse_any_format(text, _LOCAL_TIME_FORMATS),
        _parse_any_format(text, _ZONED_TIME_FORMATS),
    )
    rows.reject_rows(column, local.is_null() & zoned.is_null(), "is not a time", _TIME_ADVICE)
    if local.has_nulls():
        rows.reject_rows(
            column, zoned.is_null(), "has no time zone", "Give one on all rows or none."
        )
        return zoned
    return local


def _parse_any_format(text: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    times = _parse_format(text, formats[0])
    for time_format in formats[1:]:
        if times.has_nulls():
            times = times.fill_null(_parse_format(text, time_format))
    return times


def _parse_format(text: pl.Series, time_format: str) -> pl.Series:
    try:
        return text.str.to_datetime(time_format, time_unit="us", strict=False).to_physical()
    except pl.exceptions.PolarsError:
        raise PreparationError(
            f"`split.time_format`: {quoted(time_format)} is not a format like '%d/%m/%Y %H:%M'."
        ) from None
