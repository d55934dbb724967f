"""The cell kinds that many families share, and helpers for cells that list words.

A cell kind checks one column and returns its parsed values.
"""

from __future__ import annotations

from collections.abc import Sequence

from graders import limits
from graders.cells import (
    Cells,
    has_finite_sum,
    parse_booleans,
    parse_floats,
    parse_integers,
    strip_padding,
    whole_floats,
    whole_numbers,
)
from graders.lazy import pl
from graders.registry import cell_kind
from graders.report import Report, join_examples, plural, quoted

# What Python splits on: Unicode's white space and four separator controls.
SPACE = r"[\s\x1c-\x1f]"

_WORD = r"[^\s\x1c-\x1f]+"
_OTHER_THAN_SPACES = r"[\s\x1c-\x1f--\x20]"
_IRREGULAR = r"\s{2,}|[^\S ]"
_LIST_OF_ONE = r"""^\[(?:'([^']+)'|"([^"]+)"|([0-9]+))\]$"""
_BRACKETED = r"(?s)^\s*(?:[\[({].*[\])}]|set\(\))\s*$"
_LIST_MARKS = r"""[\[\](){},'"]"""
_DELIMITERS = "[,;|]"
_DELIMITED = r"^\s*[^\s,;|]+(?:\s*[,;|]\s*[^\s,;|]+)*\s*$"
_QUICK_LOOK_ROWS = 100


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
    if not infinite and not has_finite_sum(values):
        cells.refuse(values.is_infinite(), "infinite")
    if above is not None:
        cells.refuse(values <= above, f"not above {above}")
    _check_range(cells, values, minimum, maximum)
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
    _check_range(cells, values, minimum, maximum)
    return values


@cell_kind("boolean")
def boolean(cells: Cells) -> pl.Series:
    """Floats, with the words true and false as 1 and 0. Other whole numbers are wrong guesses."""
    written = strip_padding(cells, cells.text(missing_words=True))
    words = parse_booleans(written).cast(pl.Float64)
    numerals = whole_floats(written).fill_null(whole_numbers(cells, written).cast(pl.Float64))
    values = words.fill_null(numerals)
    cells.refuse(written.is_null(), "empty or missing")
    cells.refuse(values.is_null() & written.is_not_null(), "not true, false or a whole number")
    if words.is_not_null().any() and numerals.is_not_null().any():
        cells.report.repaired(f"`{cells.column}` mixes words and numerals; true was read as 1.")
    is_foreign = (values != 0) & (values != 1)
    if cells.truth is None or not is_foreign.any() or not _is_binary(cells.truth):
        return values
    if set(values.unique()) == {-1, 1}:
        cells.report.repaired(f"`{cells.column}` holds 1 and -1; -1 was read as false.")
        return values.clip(0)
    if is_foreign.all():
        cells.refuse(is_foreign, "not true, false, 1 or 0")
    else:
        rows = plural(int(is_foreign.sum()), "row")
        cells.report.note(f"`{cells.column}` is not true, false, 1 or 0 on {rows}: counted wrong.")
    return values


@cell_kind("label")
def label(cells: Cells) -> pl.Series:
    """Class names or numbers, as trimmed text in which `1`, `1.0` and `true` are one label."""
    written = _unwrap_labels(cells, cells.text())
    trimmed = written.str.strip_chars()
    if (trimmed != written).any():
        cells.report.repaired("Spaces around labels were removed.")
    cells.refuse(trimmed.fill_null("") == "", "empty")
    integers = whole_numbers(cells, trimmed).fill_null(parse_booleans(trimmed))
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
    values = _unwrap_labels(cells, cells.text(missing_words=missing_words))
    if not optional:
        cells.refuse(values.is_null(), "empty or missing")
    if choices:
        listed = join_examples(map(quoted, choices), len(choices))
        cells.refuse(~values.is_in(list(choices)), f"not one of {listed}")
    return values.fill_null("")


@cell_kind("as-read")
def as_read(cells: Cells) -> pl.Series:
    """Whatever an answer reader produced, lists and structs included."""
    return cells.values


@cell_kind("word-list")
def word_list(cells: Cells, *, optional: bool = False, missing_words: bool = False) -> pl.Series:
    """Labels or ids between spaces. Metrics split them, so unscored rows cost next to nothing."""
    values = cells.text(missing_words=missing_words)
    if not optional:
        cells.refuse(values.is_null(), "empty or missing")
    values = _respace_lists(cells, values.fill_null(""))
    limit = limits.MAX_WORDS_PER_ROW
    too_long = values.str.len_bytes() > 2 * limit
    if too_long.any():
        too_long = values.set(~too_long, None).str.count_matches(_WORD) > limit
        cells.refuse(too_long, f"longer than the limit of {limit:,} items")
    return values.set(too_long.fill_null(False), None)


def count_words(lists: pl.Series) -> pl.Series:
    return lists.str.count_matches(_WORD)


def split_words(lists: pl.Series) -> pl.DataFrame:
    """One (`row`, `word`) for each word between runs of whitespace, in the order written."""
    # Splitting at a literal is several times faster than extracting by pattern.
    spaced = lists.cast(pl.String).str.replace_all(_OTHER_THAN_SPACES, " ")
    words = spaced.str.split(" ").to_frame("word").with_row_index("row").explode("word")
    return words.filter(pl.col("word") != "")


def normalize_spaces(text: pl.Series) -> pl.Series:
    """The text trimmed, with one plain space between tokens."""
    text = text.str.strip_chars()
    return text.str.replace_all(_IRREGULAR, " ") if text.str.contains(_IRREGULAR).any() else text


def note_foreign_labels(report: Report, truth: pl.Series, predicted: pl.Series) -> None:
    """Explain a score of nothing. Only metrics call this, so validation reveals none of it."""
    predicted = predicted.drop_nulls()
    if len(predicted) and not predicted.is_in(truth.unique().implode()).any():
        report.note(
            "No predicted label occurs in the answers. Write the labels as the training data does."
        )


def _is_binary(truth: pl.Series) -> bool:
    return truth.dtype.is_numeric() and bool(((truth == 0) | (truth == 1)).all())


def _is_other_notation(cells: Cells, values: pl.Series, pattern: str, marks: str) -> bool:
    """Whether most filled cells have this pattern, whose `marks` no answer has."""
    if cells.truth is None or cells.truth.dtype.is_nested():
        return False

    def fits(some: pl.Series) -> bool:
        filled = some.filter(some != "")
        return 2 * filled.str.contains(pattern).sum() > len(filled) or filled.is_empty()

    return (
        fits(values.head(_QUICK_LOOK_ROWS))
        and bool(values.str.contains(marks).any())
        and fits(values)
        and not cells.truth.cast(pl.String).str.contains(marks).any()
    )


def _unwrap_labels(cells: Cells, values: pl.Series) -> pl.Series:
    """Read `['rust']` as `rust`."""
    if not _is_other_notation(cells, values, _LIST_OF_ONE, r"^\["):
        return values
    cells.report.repaired(f"The brackets around each label of `{cells.column}` were removed.")
    return values.str.replace(_LIST_OF_ONE, "${1}${2}${3}")


def _respace_lists(cells: Cells, values: pl.Series) -> pl.Series:
    """Read `['scab', 'rust']` and `scab,rust` as `scab rust`, if most cells are so written."""
    if _is_other_notation(cells, values, _BRACKETED, _LIST_MARKS):
        pattern, marks = _BRACKETED, rf"^set\(\)$|\bnp\.\w+\(|{_LIST_MARKS}"
    elif _is_other_notation(cells, values, _DELIMITED, _DELIMITERS):
        pattern, marks = _DELIMITED, _DELIMITERS
    else:
        return values
    is_list = (values.str.contains(pattern) & values.str.contains(marks)).fill_null(False)
    if not is_list.any():
        return values
    cells.report.repaired(f"The lists in `{cells.column}` were read as labels between spaces.")
    return normalize_spaces(values.str.replace_all(marks, " ")).zip_with(is_list, values)


def _check_range(
    cells: Cells, values: pl.Series, minimum: float | None, maximum: float | None
) -> None:
    if minimum is not None:
        cells.refuse(values < minimum, f"below {minimum}")
    if maximum is not None:
        cells.refuse(values > maximum, f"above {maximum}")
