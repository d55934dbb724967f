"""A column of times as values that sort rightly. What is ambiguous is never guessed."""

from __future__ import annotations

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.rows import Rows
from graders.lazy import pl
from graders.report import quoted

_LOCAL = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d", "%Y-%m-%d %H:%M")
_ZONED = ("%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M%#z")
_YEAR_AND_PERIOD = r"^\d{4}\.([1-9]|[1-4]\d|5[0-3])$"
_ADVICE = (
    "Times are numbers or like 2024-01-31 13:45:00. For others, give `split.time_format`, "
    'such as "%d/%m/%Y".'
)


def read_times(rows: Rows, column: str, time_format: str | None) -> pl.Series:
    text = rows.filled(column, "Give every row a time.").str.strip_chars()
    if time_format:
        times = _parse(text, time_format)
        rows.refuse(column, times.is_null(), "does not fit `split.time_format`", "Mend either.")
        # `%Y` takes 99 and 00 for those very years, which puts 2000 before 1999.
        is_ancient = times.cast(pl.Datetime("us")).dt.year().is_between(0, 99)
        if "%Y" in time_format:
            rows.refuse(column, is_ancient, "has a year of two digits", "Write `%y` for it.")
        return times
    if not (integers := text.cast(pl.Int64, strict=False)).has_nulls():
        return integers
    numbers = text.cast(pl.Float64, strict=False)
    is_number = numbers.is_finite().fill_null(False)
    if is_number[0]:
        rows.refuse(column, ~is_number, "is not a number", _ADVICE)
        # As numbers, 2020.10 would come before 2020.9.
        if text.str.contains(_YEAR_AND_PERIOD).all() and (text.str.len_chars() == 7).any():
            advice = "Write a month or week with two digits, as in 2020.09."
            rows.refuse(column, text.str.len_chars() == 6, "may be a year and a month", advice)
        return numbers
    # With the year first, there is only one way to read a date.
    text = text.str.replace(r"^(\d{4})[/.](\d\d?)[/.]", "${1}-${2}-").str.replace(r"(\d)T", "${1} ")
    text = text.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").str.replace(r" ?(UTC|Z)$", "+00:00")
    text = text.set(~text.str.contains(r"^\d{4}-"), None)
    local, zoned = _parse_any(text, _LOCAL), _parse_any(text, _ZONED)
    rows.refuse(column, local.is_null() & zoned.is_null(), "is not a time", _ADVICE)
    if local.has_nulls():
        rows.refuse(column, zoned.is_null(), "has no time zone", "Give one on all rows or none.")
        return zoned
    return local


def _parse_any(text: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    times = _parse(text, formats[0])
    for time_format in formats[1:]:
        if times.has_nulls():
            times = times.fill_null(_parse(text, time_format))
    return times


def _parse(text: pl.Series, time_format: str) -> pl.Series:
    try:
        return text.str.to_datetime(time_format, time_unit="us", strict=False).to_physical()
    except pl.exceptions.PolarsError:
        raise PreparationError(
            f"`split.time_format`: {quoted(time_format)} is not a format like '%d/%m/%Y %H:%M'."
        ) from None
