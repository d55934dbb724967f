"""Cells that list boxes or points, such as `cat 0.9 10 10 50 80 dog 0.4 0 5 20 30`.

A parsed cell is a struct with one list for each field, all of one length.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from graders import limits
from graders.cells import Cells
from graders.lazy import pl
from graders.metrics.cell_kinds import normalize_spaces
from graders.reading.trusted import read_answer_columns
from graders.registry import answer_reader, cell_kind

LABEL = "label"
CORNERS = ("x_min", "y_min", "x_max", "y_max")


@cell_kind("boxes")
def boxes(
    cells: Cells,
    *,
    fields: Sequence[str],
    optional: bool = False,
    blank: bool = False,
    finite: bool = True,
    numeric_labels: bool = False,
    upstream_single_spaces: bool = False,
) -> pl.Series:
    """Groups of one token for each of `fields`. All are numbers but `label`.

    No boxes may be written as a missing cell if `optional`, and as only whitespace if `blank`.
    """
    text = _require_text(cells, optional=optional, blank=blank)
    text = _normalize(cells, text, len(fields), is_repair=upstream_single_spaces)
    tokens = _tokenize(cells, text, fields)
    lists = pl.DataFrame(
        tokens.list.gather_every(len(fields), offset).alias(name)
        for offset, name in enumerate(fields)
    )
    numeric = [name for name in fields if name != LABEL or numeric_labels]
    lists = lists.with_columns(pl.col(numeric).cast(pl.List(pl.Float64), strict=False))

    refused = _any_token(lists, numeric, pl.element().is_null())
    cells.refuse(refused, f"a list with text in place of a number (expected `{' '.join(fields)}`)")
    if finite:
        not_finite = _any_token(lists, numeric, ~pl.element().is_finite())
        cells.refuse(not_finite, "a list with `nan` or an infinite number")
        refused |= not_finite
    if numeric_labels:
        whole = pl.col(LABEL).cast(pl.List(pl.Int64), strict=False)
        lists = lists.with_columns(whole.cast(pl.List(pl.String)))
    return lists.select(pl.when(~refused).then(pl.struct(fields)).alias(cells.column)).to_series()


def explode_boxes(cells: pl.Series) -> pl.DataFrame:
    """Every box of a parsed column in written order, with its cell's position as `row`."""
    lists = cells.struct.unnest()
    filled = lists.with_row_index("row").filter(pl.col(LABEL).list.len() > 0)
    return filled.explode(lists.columns)


@answer_reader("one-box-per-line")
def one_box_per_line(path: Path) -> pl.DataFrame:
    """Lines of `image_id`, `class_id` and corners, joined into a `boxes` cell for each image."""
    lines = read_answer_columns(path, "image_id", "class_id", *CORNERS)
    # An empty cell must spoil its box, not vanish from the join.
    box = pl.concat_str(pl.col("class_id", *CORNERS).fill_null("missing"), separator=" ")
    return lines.group_by("image_id", maintain_order=True).agg(boxes=box.str.join(" "))


def _require_text(cells: Cells, *, optional: bool, blank: bool) -> pl.Series:
    text = cells.text(missing_words=True)
    is_blank = text.str.contains(r"^\s*$").fill_null(False)
    if optional:
        text = text.fill_null("")
    else:
        cells.refuse(text.is_null(), "empty or missing")
    if not blank:
        cells.refuse(is_blank, "only whitespace")
    return text.set(is_blank, "" if blank else None)


def _normalize(cells: Cells, text: pl.Series, size: int, *, is_repair: bool) -> pl.Series:
    tidy = normalize_spaces(text)
    if not is_repair or tidy.equals(text):
        return tidy
    # Where tidying leaves a box short, the extra space may stand beside an empty label.
    tidy = tidy.zip_with((_token_counts(tidy) % size == 0).fill_null(False), text)
    if (tidy != text).any():
        cells.report.repaired(f"Stray whitespace in `{cells.column}` was ignored.")
    return tidy


def _tokenize(cells: Cells, text: pl.Series, fields: Sequence[str]) -> pl.Series:
    counts = _token_counts(text)
    too_many = counts > limits.MAX_BOXES_PER_ROW * len(fields)
    cells.refuse(too_many, f"past the limit of {limits.MAX_BOXES_PER_ROW:,} boxes or points")
    ragged = ~too_many & (counts % len(fields) != 0)
    cells.refuse(ragged, f"not in groups of {len(fields)} values (`{' '.join(fields)}`)")
    tokens = text.set((too_many | ragged).fill_null(False), None).str.split(" ")
    return tokens.list.head(pl.lit(counts.fill_null(0)))  # splitting "" gives one token, not none


def _token_counts(text: pl.Series) -> pl.Series:
    return text.str.count_matches(" ", literal=True) + (text != "").cast(pl.UInt32)


def _any_token(lists: pl.DataFrame, names: Sequence[str], condition: pl.Expr) -> pl.Series:
    return lists.select(pl.any_horizontal(pl.col(names).list.eval(condition).list.any()))[:, 0]
