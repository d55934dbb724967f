"""Reading the wanted columns of a CSV file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graders import limits
from graders.errors import Unreadable
from graders.lazy import pl
from graders.reading.decoding import to_utf8
from graders.reading.formats import read_bytes
from graders.reading.header import Header, find_header, locate_columns, note_extra_columns
from graders.reading.layout import BLOCK_BYTES, is_standard
from graders.reading.repair import repair_body
from graders.report import Report, plural


@dataclass(frozen=True)
class Table:
    """The wanted columns that were found, with each row's number as a spreadsheet shows it."""

    frame: pl.DataFrame
    row_numbers: pl.Series
    separator: str = ","


def read_table(
    path: Path,
    columns: Mapping[str, type],
    report: Report,
    *,
    upstream_extra_columns: str = "ignored",
    upstream_orders: Sequence[Sequence[str]] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """Read `columns` as the given types if every cell parses so, and otherwise all as text.

    Empty cells are null. Missing columns go to the report; worse raises `Unreadable`.
    """
    data = to_utf8(read_bytes(path, report), report)
    header = find_header(data, list(columns), report)
    found = locate_columns(header, list(columns), report, aliases or {})
    places = ([found[name] for name in names if name in found] for names in upstream_orders)
    if any(positions != sorted(positions) for positions in places):
        report.repaired("The columns are not in the sample's order, and were matched by name.")
    if data.find(b"\r", 0, header.body_offset) >= 0:
        report.note("Windows or classic Mac line ends were read as ordinary ones.")

    types = {position: columns[name] for name, position in found.items()}
    body = _parse_body(data, header, types, report)
    del data
    if len(found) == len(columns):
        refused = upstream_extra_columns == "refused" or (
            upstream_extra_columns == "summed" and not _only_zeros(body.drop(map(str, types)))
        )
        note_extra_columns(header, found, report, upstream_refuses=refused)
    return to_table(body, header, found, report)


def to_table(body: pl.DataFrame, header: Header, found: Mapping[str, int], report: Report) -> Table:
    """Make a table of parsed rows, whose columns are named by their positions in the file."""
    first_row = header.row + 1
    row_numbers = pl.int_range(first_row, first_row + body.height, dtype=pl.UInt32, eager=True)
    body = _without_separator_spaces(body, header, report)
    blank = _blank_rows(body)
    if blank is not None:
        report.note(f"{plural(int(blank.sum()), 'blank row')} skipped.")
        body, row_numbers = body.filter(~blank), row_numbers.filter(~blank)
    if body.is_empty():
        raise Unreadable("The file has a header but no rows.")
    frame = pl.DataFrame({name: body[str(position)] for name, position in found.items()})
    return Table(frame, row_numbers, header.separator)


def parse_rows(
    source: bytes | Path, header: Header, types: Mapping[int, type], *, quoted: bool, **options: Any
) -> pl.DataFrame | None:
    """The rows with the given types, or else as text; None if polars cannot read them at all."""
    positions = range(len(header.names))
    typed = pl.Schema({str(position): types.get(position, str) for position in positions})
    text = pl.Schema(dict.fromkeys(typed, str))
    # Watching for quotes, and for `""` as an empty cell, takes a sixth of polars' time.
    options |= {"null_values": [""]} if quoted else {"quote_char": None}
    for schema in [text] if typed == text else [typed, text]:
        try:
            return pl.read_csv(
                source,
                has_header=False,
                schema=schema,
                separator=header.separator,
                raise_if_empty=False,
                glob=False,
                **options,
            )
        except pl.exceptions.PolarsError:
            continue
    return None


def _parse_body(
    data: bytes, header: Header, types: Mapping[int, type], report: Report
) -> pl.DataFrame:
    max_rows = min(limits.MAX_ROWS, limits.MAX_CELLS // len(header.names))
    # Counting every line is worth its time only if the opening ones are short enough.
    opening_lines = data.count(b"\n", 0, BLOCK_BYTES)
    if opening_lines * len(data) > max_rows * BLOCK_BYTES:
        _limit_lines(data, header, max_rows)
    body = None
    quoted = b'"' in data
    if is_standard(data, header, quoted=quoted):
        body = parse_rows(
            data, header, types, quoted=quoted, skip_lines=header.row, n_rows=max_rows + 1
        )
    if body is None:
        _limit_lines(data, header, max_rows)
        repaired = repair_body(data, header, report, max_rows=max_rows)
        body = parse_rows(repaired, header, types, quoted=True, skip_lines=1, n_rows=max_rows + 1)
    if body is None:
        raise Unreadable("The rows below the header cannot be read as CSV.")
    if body.height > max_rows:
        raise _too_many_rows()
    return body


def _limit_lines(data: bytes, header: Header, max_rows: int) -> None:
    """Refuse too many rows without parsing. Quoted cells may span lines, but not without bound."""
    allowed = limits.MAX_ROWS if b'"' in data else max_rows
    for end in (b"\n", b"\r"):
        if end in data and data.count(end, header.body_offset) > allowed:
            raise _too_many_rows()


def _too_many_rows() -> Unreadable:
    return Unreadable(
        f"The file has more than the limit of {limits.MAX_ROWS:,} rows "
        f"or {limits.MAX_CELLS:,} cells."
    )


def _without_separator_spaces(body: pl.DataFrame, header: Header, report: Report) -> pl.DataFrame:
    """Drop the space in `id, label`, which belongs to the separator if the rows have it too."""
    for column in body:
        position = int(column.name)
        is_spaced = position > 0 and header.names[position].startswith(" ")
        if not is_spaced or column.dtype != pl.String or not column.str.starts_with(" ").all():
            continue
        text = column.str.slice(1)
        # Behind the space, quotes were not taken as quotes.
        unquoted = text.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
        body = body.with_columns(unquoted.fill_null(text).replace("", None))
        report.repaired("The space after each separator was skipped.")
    return body


def _only_zeros(columns: pl.DataFrame) -> bool:
    written = (column.drop_nulls().str.strip_chars() for column in columns)
    return all(text.cast(pl.Float64, strict=False).eq_missing(0).all() for text in written)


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
