"""The slow path: rewrite rows that polars would refuse or misread as standard CSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from graders import limits
from graders.errors import Unreadable
from graders.reading.header import Header
from graders.report import Report, counted, some_of

_LONE_CARRIAGE_RETURN = re.compile(rb"\r(?!\n)")
# No decoded file holds a zero byte, so this row cannot be mistaken for one of the file's.
_LAST_ROW = "\0"
_ENOUGH_WIDE_ROWS = 1_000


def is_standard(data: bytes, header: Header) -> bool:
    """Whether lines end in LF or CRLF, and quotes only enclose whole cells or come doubled."""
    if _starts_too_wide(data, header):
        return False
    if b"\r" in data and _LONE_CARRIAGE_RETURN.search(data):
        return False
    if b'"' not in data:
        return True
    edge = re.escape(header.separator.encode()) + rb"\r\n"
    cell = rb'(?<![^%b])"[^"]*+(?:""[^"]*+)*+"(?![^%b])' % (edge, edge)
    return re.fullmatch(rb'(?:[^"]*+%b)*+[^"]*+' % cell, data) is not None


def tidy_body(data: bytes, header: Header, report: Report, *, max_rows: int) -> bytes:
    """One header line, then the rows one for one, each as wide as it. Stops past `max_rows`."""
    width = len(header.names)
    tidy = io.StringIO()
    # With CRLF as the terminator, the writer quotes cells that hold either character.
    writer = csv.writer(tidy, delimiter=header.separator, lineterminator="\r\n")
    writer.writerow(range(width))
    examples: list[str] = []
    too_wide = padded = 0
    for row, cells in _rows(data, header):
        if len(cells) > limits.MAX_COLUMNS:
            raise Unreadable(f"Row {row:,} passes the limit of {limits.MAX_COLUMNS:,} columns.")
        if len(cells) > width:
            if "".join(cells[width:]).strip():
                too_wide += 1
                if too_wide <= limits.MAX_EXAMPLES:
                    examples.append(f"row {row:,} has {len(cells):,}")
            padded += 1
        if not too_wide:
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
        if row - header.row > max_rows or too_wide == _ENOUGH_WIDE_ROWS:
            break
    if too_wide:
        at_least = "At least " if too_wide == _ENOUGH_WIDE_ROWS else ""
        raise Unreadable(
            f"{at_least}{counted(too_wide, 'row')} with more cells than the header's {width}: "
            f"{some_of(examples, too_wide)}. Name every column, write decimals with a point, "
            f"and put quotes around a cell that holds {header.separator!r}."
        )
    if padded:
        report.repaired(
            f"Empty cells past the last column were ignored on {counted(padded, 'row')}."
        )
    return tidy.getvalue().encode()


def _starts_too_wide(data: bytes, header: Header) -> bool:
    # polars builds a column for each cell of the first row before it compares with the schema.
    separator = re.escape(header.separator.encode())
    cell = rb'(?:[^"\n%b]++|"[^"]*+")*+%b' % (separator, separator)
    too_wide = re.compile(rb"[\r\n]*+(?:%b){%d}" % (cell, len(header.names)))
    return too_wide.match(data, header.body_offset) is not None


def _rows(data: bytes, header: Header) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    body = io.BytesIO(data)
    body.seek(header.body_offset)
    lines = chain(io.TextIOWrapper(body, encoding="utf-8", newline=""), [_LAST_ROW])
    row = header.row + 1
    try:
        for cells in csv.reader(lines, delimiter=header.separator):
            if cells == [_LAST_ROW]:
                return
            if cells and cells[-1].endswith(_LAST_ROW):
                break
            yield row, cells
            row += 1
    except csv.Error:
        pass  # a quoted cell ran on past the limit for a line
    raise Unreadable(f"Row {row:,} opens a quote that is never closed.")
