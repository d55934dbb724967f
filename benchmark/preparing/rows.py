"""A recipe's tables, read and found fit to be split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.recipe import Recipe
from benchmark.preparing.tables import PlainReport, read_raw_table
from graders import limits
from graders.cells import MISSING_WORDS
from graders.lazy import pl
from graders.report import column_names, counted, quoted, some_of

_WITH_DECIMAL_COMMA = r"^[+-]?[0-9]+(,[0-9]+)?([eE][+-]?[0-9]+)?$"


@dataclass(frozen=True)
class Rows:
    name: str  # the table's, as the recipe has it
    frame: pl.DataFrame
    numbers: pl.Series  # as a spreadsheet shows them

    def refuse(self, column: str, where: pl.Series, fault: str, advice: str) -> None:
        """Raise if `where` holds on any row."""
        if not where.any():
            return
        positions = where.arg_true()
        examples = (
            f"row {self.numbers[position]:,} ({quoted(self.frame[column][position])})"
            for position in positions.head(limits.MAX_EXAMPLES)
        )
        raise PreparationError(
            f"{self.name}: {column_names([column])} {fault} on {counted(len(positions), 'row')}: "
            f"{some_of(examples, len(positions))}. {advice}"
        )

    def filled(self, column: str, advice: str) -> pl.Series:
        self.refuse(column, is_empty(self.frame[column]), "is empty", advice)
        return self.frame[column]


def read_rows(
    recipe: Recipe, path: Path, wanted: Sequence[str], notices: list[str], *, name: str
) -> Rows:
    report = PlainReport()
    table = read_raw_table(path, list(dict.fromkeys(wanted)), report, name=name)
    if recipe.verbatim and table.separator != ",":
        raise PreparationError(f"{name} is not separated by commas. Remove `verbatim`.")
    frame = table.frame
    if recipe.decimal_comma or table.separator != ",":
        numbers = [each for each in frame if each.name not in recipe.id and _has_commas(each)]
        if recipe.decimal_comma:
            frame = frame.with_columns(column.str.replace(",", ".") for column in numbers)
        elif numbers:
            report.note(
                f"{column_names([column.name for column in numbers])} may have decimal commas, "
                "which were kept. Set `decimal_comma: true` to publish points instead."
            )
    notices += [f"{name}: {notice}" for notice in report.notices]
    rows = Rows(name, frame, table.row_numbers)
    _check_ids(recipe, rows)
    _check_targets(recipe, rows)
    return rows


def is_empty(column: pl.Series) -> pl.Series:
    return column.str.strip_chars().fill_null("") == ""


def _has_commas(column: pl.Series) -> bool:
    if not column.str.contains(",", literal=True).any():
        return False
    return bool((column.str.contains(_WITH_DECIMAL_COMMA) | column.is_in(MISSING_WORDS)).all())


def _check_ids(recipe: Recipe, rows: Rows) -> None:
    first, target = recipe.id[0], recipe.targets[0]
    is_header = (rows.frame[first] == first) & (rows.frame[target] == target)
    rows.refuse(first, is_header, "repeats the header", "Remove the extra header.")
    keys = pl.DataFrame([rows.filled(name, "Give every row an id.") for name in recipe.id])
    if not recipe.repeated_ids:
        repeats = keys.to_series().is_duplicated() if keys.width == 1 else keys.is_duplicated()
        fault = "is repeated" if keys.width == 1 else "is repeated, with the rest of the id,"
        advice = "Remove the repeats, or list under `id` all the columns that tell rows apart."
        rows.refuse(first, repeats, fault, advice)


def _check_targets(recipe: Recipe, rows: Rows) -> None:
    if recipe.empty_targets:
        return
    advice = "Remove unlabelled rows, or set `empty_targets: true` if that is an answer."
    for name in recipe.targets:
        column = rows.filled(name, advice)
        # Among words, NA may be a class. Among numbers, it is a gap.
        missing = column.is_in(MISSING_WORDS)
        if missing.any() and not column.filter(~missing).cast(pl.Float64, strict=False).has_nulls():
            rows.refuse(name, missing, "lacks its number", advice)
