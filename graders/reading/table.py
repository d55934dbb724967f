"""Read the wanted columns of a CSV file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from graders import limits
from graders.errors import Unreadable
from graders.lazy import pl
from graders.reading.decoding import to_utf8
from graders.reading.header import Header, find_header, locate_columns, note_extra_columns
from graders.reading.tidying import is_standard, tidy_body
from graders.reading.unpacking import read_bytes
from graders.report import Report, counted

# polars would inflate whatever starts like this, past our limits.
_ZLIB = (b"x\x01", b"x^")


@dataclass(frozen=True)
class Table:
    """The wanted columns that were found, with each row's number as a spreadsheet shows it."""

    frame: pl.DataFrame
    row_numbers: pl.Series
    separator: str = ","


def read_table(
    path: Path,
    columns: Mapping[str, type[pl.DataType]],
    report: Report,
    *,
    upstream_refuses_extra_columns: bool = False,
    upstream_needs_column_order: bool = False,
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """Read `columns` as the given types if every cell parses so, and otherwise all as text.

    Empty cells are null. Missing columns go to the report; worse raises `Unreadable`.
    """
    data = to_utf8(read_bytes(path, report), report)
    header = find_header(data, list(columns), report)
    found = locate_columns(header, list(columns), report, aliases or {})
    if len(found) == len(columns):
        note_extra_columns(header, found, report, upstream_refuses=upstream_refuses_extra_columns)
    if upstream_needs_column_order and list(found.values()) != sorted(found.values()):
        report.repaired("The columns are not in the sample's order, and were matched by name.")
    if data.find(b"\r", 0, header.body_offset) >= 0:
        report.note("Windows or classic Mac line ends were read as ordinary ones.")

    types = {position: columns[name] for name, position in found.items()}
    body = _parse_body(data, header, types, report)
    del data
    first_row = header.row + 1
    row_numbers = pl.int_range(first_row, first_row + body.height, dtype=pl.UInt32, eager=True)
    blank = _blank_rows(body)
    if blank is not None:
        report.note(f"{counted(int(blank.sum()), 'blank row')} skipped.")
        body, row_numbers = body.filter(~blank), row_numbers.filter(~blank)
    if body.is_empty():
        raise Unreadable("The file has a header but no rows.")
    frame = pl.DataFrame({name: body.to_series(position) for name, position in found.items()})
    # In one piece, a column is gathered six times as fast and reaches NumPy without a copy.
    return Table(frame.rechunk(), row_numbers, header.separator)


def read_other_names(path: Path, known: Sequence[str]) -> list[str]:
    """The header's names beside the `known` ones, by which it is found."""
    report = Report()
    header = find_header(to_utf8(read_bytes(path, report), report), known, report)
    taken = set(locate_columns(header, known, report, {}).values())
    return [name for place, name in enumerate(header.names) if place not in taken and name.strip()]


def _parse_body(
    data: bytes, header: Header, types: Mapping[int, type[pl.DataType]], report: Report
) -> pl.DataFrame:
    max_rows = min(limits.MAX_ROWS, limits.MAX_CELLS // len(header.names))
    body = None
    if is_standard(data, header) and not data.startswith(_ZLIB):
        body = _parse(data, header, types, skip_lines=header.row, max_rows=max_rows)
    if body is None:
        tidy = tidy_body(data, header, report, max_rows=max_rows)
        body = _parse(tidy, header, types, skip_lines=1, max_rows=max_rows)
    if body is None:
        raise Unreadable("The rows below the header cannot be read as CSV.")
    if body.height > max_rows:
        raise Unreadable(
            f"The file has more than the limit of {limits.MAX_ROWS:,} rows "
            f"or {limits.MAX_CELLS:,} cells."
        )
    return body


def _parse(
    data: bytes,
    header: Header,
    types: Mapping[int, type[pl.DataType]],
    *,
    skip_lines: int,
    max_rows: int,
) -> pl.DataFrame | None:
    positions = range(len(header.names))
    typed = {str(position): types.get(position, pl.String) for position in positions}
    text: dict[str, type[pl.DataType]] = dict.fromkeys(typed, pl.String)
    for schema in [text] if typed == text else [typed, text]:
        try:
            return pl.read_csv(
                data,
                has_header=False,
                schema=schema,
                separator=header.separator,
                skip_lines=skip_lines,
                n_rows=max_rows + 1,
                null_values=[""],
                raise_if_empty=False,
            )
        except pl.exceptions.PolarsError:
            continue
    return None


def _blank_rows(body: pl.DataFrame) -> pl.Series | None:
    # A full column of numbers rules blank rows out without a look at the text.
    columns = body.get_columns()
    if any(column.dtype != pl.String and not column.has_nulls() for column in columns):
        return None
    blank = None
    for column in reversed(columns):
        empty = column.is_null()
        if column.dtype == pl.String:
            empty |= column.str.contains(r"^\s*$").fill_null(True)
        blank = empty if blank is None else blank & empty
        if not blank.any():
            return None
    return blank
