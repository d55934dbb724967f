"""Applying a grader's cell kinds to a table, for the submission and the answers alike."""

from __future__ import annotations

from collections.abc import Mapping

from graders.cells import Cells, parse_integers
from graders.declaration import Grader
from graders.lazy import pl
from graders.metrics import CELL_KINDS
from graders.reading import Table
from graders.registry import Spec, split_spec
from graders.report import Report


def column_types(grader: Grader, kinds: Mapping[str, Spec]) -> dict[str, type]:
    """The types for the reader to try first. They are Python's, so polars need not be loaded."""
    types: dict[str, type] = {
        name: int if name in grader.numeric_key else str for name in grader.key
    }
    for name, spec in kinds.items():
        types[name] = float if CELL_KINDS[split_spec(spec)[0]].numeric else str
    return types


def parse_keys(
    grader: Grader, table: Table, report: Report, *, optional: bool = False
) -> pl.DataFrame:
    """The key columns that the table has. An empty cell is null, and refused unless `optional`."""
    keys = {}
    for name in grader.key:
        if name not in table.frame:
            continue
        cells = Cells(table.frame[name], table.row_numbers, report, table.separator)
        if name in grader.numeric_key:
            keys[name] = parse_integers(cells, optional=optional)
        else:
            keys[name] = cells.text()
            if not optional:
                cells.refuse(keys[name].is_null(), "empty")
    return pl.DataFrame(keys)


def parse_columns(
    kinds: Mapping[str, Spec], table: Table, report: Report, truth: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Parse those columns among `kinds` that the table has. A submission's come with `truth`."""
    parsed = {}
    paired = {} if truth is None else dict(zip(kinds, truth, strict=False))
    for name, spec in kinds.items():
        if name not in table.frame:
            continue
        kind, options = split_spec(spec)
        # Text is worked on many times, which is faster in one piece. Numbers may need no copy.
        values = table.frame[name]
        values = values if values.dtype.is_numeric() else values.rechunk()
        cells = Cells(values, table.row_numbers, report, table.separator, paired.get(name))
        parsed[name] = CELL_KINDS[kind].parse(cells, **options)
    return pl.DataFrame(parsed)
