"""For test sets padded with unlabelled rows, which must be submitted but may hold anything."""

from __future__ import annotations

from dataclasses import replace

from graders.aligned import Aligned
from graders.cells import Cells
from graders.lazy import pl
from graders.numerals import parse_floats
from graders.registry import cell_kind, check
from graders.report import Report


@cell_kind("unchecked-number", numeric=True)
def unchecked_number(cells: Cells) -> pl.Series:
    """Finite floats, and null for anything else. A check decides where that matters."""
    notices_only = Report(notices=cells.report.notices)
    values = parse_floats(replace(cells, report=notices_only), booleans=True)
    return values.set(values.is_infinite().fill_null(False), None)


@check("present-where-labelled")
def present_where_labelled(rows: Aligned) -> None:
    """A negative answer marks an unlabelled cell."""
    for truth, predicted in zip(rows.truth, rows.predicted, strict=False):
        fault = f"no finite number in `{predicted.name}`"
        rows.doubt(predicted.is_null(), fault, scored=truth >= 0)
