"""One column of a file, and parsers for numbers as people and spreadsheets write them."""

from __future__ import annotations

import math
from dataclasses import dataclass

from graders import limits
from graders.lazy import pl
from graders.report import Report, join_examples, plural, quoted

# What pandas reads as missing. Ids are never compared with these.
MISSING_WORDS = (
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)

_DECIMAL_COMMA = r"^[+-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?$"
_THOUSANDS_COMMA = r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$"
_PADDING_THAT_PANDAS_KEEPS = r"[\s--[:space:]]|(?i:true|false)"
_EXACT_IN_A_FLOAT = 2**53
_COMMAS_REPAIRED = "Decimal commas were read as decimal points."


@dataclass(frozen=True)
class Cells:
    """What a cell kind is given: a column's raw values, and the report for its problems."""

    values: pl.Series
    row_numbers: pl.Series
    report: Report
    separator: str = ","
    # For a submission, the answers' column. Only its notation may decide anything, never a row.
    truth: pl.Series | None = None

    @property
    def column(self) -> str:
        return self.values.name

    def text(self, *, missing_words: bool = False) -> pl.Series:
        """The cells as written; null where empty and, if asked, where a missing-value word."""
        text = self.values.cast(pl.String)
        return text.set(text.is_in(MISSING_WORDS).fill_null(False), None) if missing_words else text

    def refuse(self, where: pl.Series, fault: str) -> None:
        """Report the cells that are, say, "above 1". A null in `where` counts as false."""
        if not where.any():
            return
        positions = where.arg_true()
        examples = (
            f"row {self.row_numbers[position]:,} ({quoted(self.values[position])})"
            for position in positions.head(limits.MAX_EXAMPLES)
        )
        self.report.refuse(
            f"`{self.column}` is {fault} on {plural(len(positions), 'row')}: "
            f"{join_examples(examples, len(positions))}."
        )


def parse_floats(cells: Cells, *, booleans: bool = False, optional: bool = False) -> pl.Series:
    """Floats, null where a cell is missing or was refused. Infinities are left to the caller."""
    if cells.values.dtype.is_numeric():
        numbers = cells.values.cast(pl.Float64)
        if not numbers.has_nulls() and has_finite_sum(numbers):
            return numbers
        numbers = numbers.fill_nan(None)
        missing = numbers.is_null()
    else:
        text = strip_padding(cells, cells.text())
        numbers = text.cast(pl.Float64, strict=False)
        missing = text.is_null() | text.is_in(["", *MISSING_WORDS]) | numbers.is_nan()
        missing = missing.fill_null(False)
        numbers = numbers.fill_nan(None)
        if (numbers.is_null() & ~missing).any():
            numbers = _repair_numbers(cells, text, numbers, missing, booleans=booleans)
    if not optional:
        cells.refuse(missing, "empty or missing")
    return numbers


def parse_integers(cells: Cells, *, optional: bool = False) -> pl.Series:
    """Exact 64-bit integers; `007`, `7.0` and `7e0` are all 7. Null where missing or refused."""
    if cells.values.dtype.is_integer():
        integers = cells.values.cast(pl.Int64)
        missing = integers.is_null()
    else:
        text = strip_padding(cells, cells.text(missing_words=True))
        missing = text.fill_null("") == ""
        integers = text.cast(pl.Int64, strict=False)
        if (integers.is_null() & ~missing).any():
            integers = whole_numbers(cells, text)
            cells.refuse(integers.is_null() & ~missing, "not a whole number")
    if not optional:
        cells.refuse(missing, "empty or missing")
    return integers


def has_finite_sum(numbers: pl.Series) -> bool:
    """A quick test that all are finite. It may fail for finite numbers whose sum overflows."""
    return math.isfinite(numbers.sum())


def strip_padding(cells: Cells, written: pl.Series) -> pl.Series:
    """Remove the white space around numbers and around the words true and false."""
    text = written.str.strip_chars()
    padded = written.filter((text != written) & (text != ""))
    if padded.str.contains(_PADDING_THAT_PANDAS_KEEPS).any():
        cells.report.repaired(f"White space around values of `{cells.column}` was removed.")
    return text


def whole_numbers(cells: Cells, text: pl.Series) -> pl.Series:
    """The 64-bit integer that each text spells, or null."""
    # Zeros are cut from the text, as long ids lose digits in a float. `1,000` is not cut to 1.
    exact = text.str.replace(r"(\.0*|,00?)$", "").cast(pl.Int64, strict=False)
    if (exact.is_not_null() & text.str.contains(",", literal=True)).any():
        cells.report.repaired(_COMMAS_REPAIRED)
    floats = whole_floats(text)
    is_exact = (floats.abs() < _EXACT_IN_A_FLOAT).fill_null(False)
    return exact.fill_null(floats.set(~is_exact, None).cast(pl.Int64))


def whole_floats(text: pl.Series) -> pl.Series:
    """The whole number of any size that each text spells, rounded to a float, or null."""
    floats = text.cast(pl.Float64, strict=False)
    return floats.set(~(floats.is_finite() & (floats == floats.floor())).fill_null(False), None)


def parse_booleans(text: pl.Series) -> pl.Series:
    """1 for the word true and 0 for false, in any case; otherwise null."""
    words = {"true": 1, "false": 0}
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Int64)


def _repair_numbers(
    cells: Cells, text: pl.Series, numbers: pl.Series, missing: pl.Series, *, booleans: bool
) -> pl.Series:
    if booleans and not (words := parse_booleans(text)).filter(~missing).has_nulls():
        cells.report.note("True and false were read as 1 and 0.")
        return words.cast(pl.Float64)
    if text.str.contains("−", literal=True).any():
        text = text.str.replace_all("−", "-", literal=True)
        numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
        cells.report.repaired("Typographic minus signs were read as plain ones.")
    has_comma = text.str.contains(_DECIMAL_COMMA).fill_null(False)
    cells.refuse(numbers.is_null() & ~missing & ~has_comma, "not a number")
    if not has_comma.any():
        return numbers
    if text.filter(numbers.is_not_null()).str.contains(".", literal=True).any():
        cells.refuse(has_comma, "written with a comma, while other rows have a decimal point,")
    elif cells.separator != ";" and text.filter(has_comma).str.contains(_THOUSANDS_COMMA).all():
        cells.refuse(has_comma, "ambiguous (the comma may mark decimals or thousands)")
    else:
        cells.report.repaired(_COMMAS_REPAIRED)
        return text.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
    return numbers
