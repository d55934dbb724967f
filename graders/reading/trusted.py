"""Reading our own files, such as answers: in place, only the wanted columns, and of any size.

That needs standard CSV, though unused columns may hold any bytes. Anything else goes to the reader
of submissions, which repairs it or names its fault.
"""

from __future__ import annotations

import codecs
import mmap
from collections.abc import Mapping, Sequence
from pathlib import Path

from graders import limits
from graders.errors import GradingFault, Unreadable
from graders.lazy import pl
from graders.reading import layout
from graders.reading.decoding import DOS_END_OF_FILE, to_utf8
from graders.reading.formats import read_bytes
from graders.reading.header import Header, find_header, locate_columns
from graders.reading.table import Table, parse_rows, read_table, to_table
from graders.report import Report, limit_messages

# An answer reader may add this Boolean column. Rows where it is false are known but not
# required: a submission that leaves them out or repeats them still gets its score.
SCORED = "__scored__"


def read_trusted_table(path: Path, columns: Mapping[str, type], report: Report) -> Table:
    """Like `read_table`, but without its limits on size where the file is standard CSV."""
    header = _plain_header(path, list(columns))
    if header is not None:
        found = locate_columns(header, list(columns), report, {})
        body = _parse_in_place(path, header, {found[name]: columns[name] for name in found})
        if body is not None:
            return to_table(body, header, found, report)
    return read_table(path, columns, report)


def read_other_column_names(path: Path, known: Sequence[str]) -> list[str]:
    """The header's names other than the `known` ones, by which the header is found."""
    report = Report()
    header = _plain_header(path, known)
    if header is None:
        header = find_header(to_utf8(read_bytes(path, report), report), known, report)
    taken = set(locate_columns(header, known, report, {}).values())
    return [name for place, name in enumerate(header.names) if place not in taken and name.strip()]


def read_answer_columns(path: Path, *names: str) -> pl.DataFrame:
    """Columns of a CSV as text, for answer readers to start from."""
    report = Report()
    table = read_trusted_table(path, dict.fromkeys(names, str), report)
    if report.problems:
        raise answers_fault(path, report.problems)
    return table.frame


def answers_fault(path: Path, problems: list[str]) -> GradingFault:
    return GradingFault(
        f"The answers at {path} cannot be used. {' '.join(limit_messages(problems))}"
    )


def _plain_header(path: Path, wanted: Sequence[str]) -> Header | None:
    """The first line, if it is UTF-8 and names every wanted column."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        line = file.readline(limits.MAX_HEADER_BYTES).removeprefix(codecs.BOM_UTF8)
        body_offset = file.tell()
    if b"\0" in line or layout.has_lone_carriage_return(line):
        return None
    report = Report()
    try:
        header = find_header(line, wanted, report)
    except (Unreadable, UnicodeDecodeError):
        return None
    locate_columns(header, wanted, report, {})
    return None if report.problems else Header(header.names, header.separator, 1, body_offset)


def _parse_in_place(path: Path, header: Header, types: Mapping[int, type]) -> pl.DataFrame | None:
    skips_columns = len(types) < len(header.names)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        quoted = data.find(b'"', header.body_offset) >= 0
        if (
            data[-1:] == DOS_END_OF_FILE
            or layout.looks_compressed(data)
            or (
                quoted
                and not layout.has_standard_quotes(data, header.separator, header.body_offset)
            )
            # When polars skips columns, it overlooks a row whose cells have slipped.
            or (skips_columns and layout.has_wide_row(data, header, header.body_offset))
        ):
            return None
    options = {"skip_lines": 1, "columns": sorted(types)}
    body = parse_rows(path.resolve(), header, types, quoted=quoted, **options)
    if body is None and skips_columns:
        body = parse_rows(
            path.resolve(), header, types, quoted=quoted, encoding="utf8-lossy", **options
        )
        if body is not None and _lost_characters(body):
            return None
    return body


def _lost_characters(body: pl.DataFrame) -> bool:
    text = (column for column in body if column.dtype == pl.String)
    return any(column.str.contains("\ufffd", literal=True).any() for column in text)
