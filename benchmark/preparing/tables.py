"""Reading a whole raw table as text, with the graders' reader but not its limits on size."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmark.preparing import room
from benchmark.preparing.errors import PreparationError
from graders import limits
from graders.errors import Unreadable
from graders.lazy import pl
from graders.reading import Table, layout
from graders.reading.decoding import to_utf8
from graders.reading.header import Header, find_header, locate_columns
from graders.reading.table import parse_rows, to_table
from graders.reading.unpacking import read_bytes
from graders.report import Report, column_names, counted

MEMORY_PER_BYTE = 2
MEMORY_PER_CELL = 24
INDEX_NAMES = ("", "Unnamed: 0")


class PlainReport(Report):
    """Upstream's grader has no part in reading raw data, so repairs do not mention it."""

    def repaired(self, message: str) -> None:
        self.note(message)


def read_raw_table(path: Path, wanted: Sequence[str], report: Report, *, name: str) -> Table:
    """Every column, as text or null. The `wanted` ones must be there, and take these spellings."""
    size = path.stat().st_size
    room.need_memory(size * (1 + MEMORY_PER_BYTE), subject=name)
    try:
        is_large = size > limits.MAX_SUBMISSION_BYTES
        data = to_utf8(path.read_bytes() if is_large else read_bytes(path, report), report)
        header = find_header(data, wanted, report)
        names = _names(header, wanted, report)
        cells = data.count(header.separator.encode()) + data.count(b"\n")
        room.need_memory(size * MEMORY_PER_BYTE + cells * MEMORY_PER_CELL, subject=name)
        body = _parse_body(data, header)
        del data
        # Gathering from one chunk is five times faster. A column at a time spares memory.
        for position in range(body.width):
            body.replace_column(position, body.to_series(position).rechunk())
        kept = _kept_columns(names, body, wanted, report)
        return to_table(body, replace(header, names=names), kept, report)
    except Unreadable as error:
        raise PreparationError(f"{name}: {error}") from None


def plain_names(names: Sequence[str]) -> list[str]:
    plain = [name.strip() for name in names]
    if repeated := [name for name, count in Counter(plain).items() if name and count > 1]:
        raise Unreadable(f"The header has {column_names(repeated)} more than once. Rename one.")
    return plain


def is_spaced(names: Sequence[str]) -> bool:
    """As in `id, label`."""
    return all(name.startswith(" ") for name in names[1:])


def _names(header: Header, wanted: Sequence[str], report: Report) -> list[str]:
    names = header.names
    if is_spaced(names):
        line = header.separator.join(names)
        names = next(csv.reader([line], delimiter=header.separator, skipinitialspace=True))
        names = names if len(names) == len(header.names) else header.names
    names = plain_names(names)
    if unusable := [name for name in names if not _is_usable(name)]:
        raise Unreadable(f"A column cannot be named {column_names(unusable[:1])}. Rename it.")
    found = locate_columns(replace(header, names=names), wanted, report, {})
    if report.problems:
        raise Unreadable(" ".join(report.problems))
    for name, position in found.items():
        names[position] = name
    return names


def _is_usable(name: str) -> bool:
    """polars takes `^…$` for a pattern, and loses the column unless that matches its own name."""
    if not (name.startswith("^") and name.endswith("$")):
        return True
    return bool(pl.Series([name]).str.contains(name, strict=False).any())


def _kept_columns(
    names: list[str], body: pl.DataFrame, wanted: Sequence[str], report: Report
) -> dict[str, int]:
    kept = {}
    for position, name in enumerate(names):
        if position == 0 and name in INDEX_NAMES and name not in wanted:
            report.note("The first column looks like a pandas index, and was left out.")
        elif name:
            kept[name] = position
        elif (body[str(position)].str.strip_chars() != "").any():
            raise Unreadable(f"Column {position + 1:,} has values but no name. Name or remove it.")
    return kept


def _parse_body(data: bytes, header: Header) -> pl.DataFrame:
    body = None
    quoted = b'"' in data
    if (
        not is_spaced(header.names)
        and layout.is_standard(data, header, quoted=quoted)
        and _is_rectangular(data, header)
    ):
        body = parse_rows(data, header, {}, quoted=quoted, skip_lines=header.row)
    if body is None:
        body = parse_rows(_rewritten(data, header), header, {}, quoted=True, skip_lines=1)
    if body is None:
        raise Unreadable("The rows below the header cannot be read as CSV.")
    return body


def _is_rectangular(data: bytes, header: Header) -> bool:
    """Whether every line has the header's width. polars would fill a short one with nulls."""
    separator = header.separator.encode()
    content = bytes(range(256)).translate(None, b'"\n' + separator)
    row = separator * (len(header.names) - 1) + b"\n"
    end = len(data) - len(tail := data[-1024:]) + len(tail.rstrip(b"\r\n"))
    in_quotes, unfinished = False, b""
    for start in range(header.body_offset, end, layout.BLOCK_BYTES):
        block = data[start : min(start + layout.BLOCK_BYTES, end)]
        pieces = block.translate(None, content).split(b'"')
        marks = unfinished + b"".join(pieces[in_quotes::2])
        in_quotes ^= len(pieces) % 2 == 0
        whole = row * (len(marks) // len(row))
        if not marks.startswith(whole):
            return False
        unfinished = marks[len(whole) :]
    return unfinished + b"\n" == row


def _rewritten(data: bytes, header: Header) -> bytes:
    """The slow path: a line to skip, then the rows one for one as standard CSV."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    source = io.BytesIO(data)
    source.seek(header.body_offset)
    rows = csv.reader(
        io.TextIOWrapper(source, encoding="utf-8", newline=""),
        delimiter=header.separator,
        skipinitialspace=is_spaced(header.names),
        strict=True,
    )
    target = io.BytesIO()
    text = io.TextIOWrapper(target, encoding="utf-8", newline="")
    # With CRLF as the terminator, the writer quotes cells that hold either character.
    writer = csv.writer(text, delimiter=header.separator, lineterminator="\r\n")
    writer.writerow(["header"])
    number = header.row
    try:
        for number, cells in enumerate(rows, start=header.row + 1):
            is_whole = len(cells) == len(header.names)
            writer.writerow(cells if is_whole else _fitted(cells, header, number))
    except csv.Error:
        raise Unreadable(
            f"Row {number + 1:,} has a quote that is never closed, or text after a closing one. "
            "Inside a quoted cell, write a quote twice."
        ) from None
    text.flush()
    return target.getvalue()


def _fitted(cells: list[str], header: Header, number: int) -> list[str]:
    """Only what is empty may be missing from a row or added to it."""
    width = len(header.names)
    named = max(position for position, name in enumerate(header.names, start=1) if name.strip())
    is_blank = not "".join(cells).strip()
    if not is_blank and (len(cells) < named or "".join(cells[width:]).strip()):
        raise Unreadable(
            f"Row {number:,} has {counted(len(cells), 'cell')}, but the header has {width:,}. "
            f"Give every row all its cells, and put quotes around a cell that holds "
            f"{header.separator!r} or a line break."
        )
    return cells[:width] + [""] * (width - len(cells))
