"""The cell kinds that many families share. Each checks a column and returns its values."""

from __future__ import annotations

from collections.abc import Sequence

from graders.cells import Cells
from graders.lazy import pl
from graders.numerals import (
    parse_floats,
    parse_integers,
    surely_finite,
    truth_values,
    unpadded,
    whole_floats,
    whole_numbers,
)
from graders.registry import cell_kind
from graders.report import quoted, some_of


@cell_kind("number", numeric=True)
def number(
    cells: Cells,
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    above: float | None = None,
    infinite: bool = False,
    booleans: bool = False,
    optional: bool = False,
) -> pl.Series:
    """Floats. With `booleans`, a column of only true and false is 1 and 0."""
    values = parse_floats(cells, booleans=booleans, optional=optional)
    if not infinite and not surely_finite(values):
        cells.refuse(values.is_infinite(), "infinite")
    if above is not None:
        cells.refuse(values <= above, f"not above {above}")
    _refuse_outside(cells, values, minimum, maximum)
    return values


@cell_kind("probability", numeric=True)
def probability(cells: Cells, *, booleans: bool = True) -> pl.Series:
    return number(cells, minimum=0, maximum=1, booleans=booleans)


@cell_kind("binary", numeric=True)
def binary(cells: Cells) -> pl.Series:
    """0 or 1, as floats."""
    values = parse_floats(cells, booleans=True)
    cells.refuse((values != 0) & (values != 1), "neither 0 nor 1")
    return values


@cell_kind("integer")
def integer(
    cells: Cells, *, minimum: int | None = None, maximum: int | None = None, optional: bool = False
) -> pl.Series:
    values = parse_integers(cells, optional=optional)
    _refuse_outside(cells, values, minimum, maximum)
    return values


@cell_kind("boolean")
def boolean(cells: Cells) -> pl.Series:
    """Floats, with the words true and false as 1 and 0. Other whole numbers are just wrong."""
    written = unpadded(cells, cells.text(missing_words=True))
    words = truth_values(written).cast(pl.Float64)
    numerals = whole_floats(written).fill_null(whole_numbers(cells, written).cast(pl.Float64))
    values = words.fill_null(numerals)
    cells.refuse(written.is_null(), "empty or missing")
    cells.refuse(values.is_null() & written.is_not_null(), "not true, false or a whole number")
    if words.is_not_null().any() and numerals.is_not_null().any():
        cells.report.repaired(f"`{cells.column}` mixes words and numerals; true was read as 1.")
    return values


@cell_kind("label")
def label(cells: Cells) -> pl.Series:
    """Class names or numbers, as trimmed text in which `1`, `1.0` and `true` are one label."""
    written = cells.text()
    trimmed = written.str.strip_chars()
    if (trimmed != written).any():
        cells.report.repaired("Spaces around labels were removed.")
    cells.refuse(trimmed.fill_null("") == "", "empty")
    integers = whole_numbers(cells, trimmed).fill_null(truth_values(trimmed))
    is_numeral = trimmed.str.replace(",", ".").cast(pl.Float64, strict=False).is_not_null()
    is_whole = integers.is_not_null() | whole_floats(trimmed).is_not_null()
    cells.refuse(is_numeral & ~is_whole, "not a class name or a whole number")
    return integers.cast(pl.String).fill_null(trimmed)


@cell_kind("text")
def text(
    cells: Cells,
    *,
    optional: bool = False,
    missing_words: bool = False,
    choices: Sequence[str] = (),
) -> pl.Series:
    """Text exactly as written. An `optional` cell that is missing becomes the empty string."""
    values = cells.text(missing_words=missing_words)
    if not optional:
        cells.refuse(values.is_null(), "empty or missing")
    if choices:
        offer = some_of(map(quoted, choices), len(choices))
        cells.refuse(~values.is_in(list(choices)), f"not one of {offer}")
    return values.fill_null("")


@cell_kind("as-read")
def as_read(cells: Cells) -> pl.Series:
    """Whatever an answer reader produced, lists and structs included."""
    return cells.values


def _refuse_outside(
    cells: Cells, values: pl.Series, minimum: float | None, maximum: float | None
) -> None:
    if minimum is not None:
        cells.refuse(values < minimum, f"below {minimum}")
    if maximum is not None:
        cells.refuse(values > maximum, f"above {maximum}")
