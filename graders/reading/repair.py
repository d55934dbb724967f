"""The slow path, which rewrites as standard CSV the rows that polars would refuse or misread.

Only the blocks of lines that need it are parsed, so one bad row in millions is found quickly.
"""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator

from graders import limits
from graders.errors import Unreadable
from graders.reading import layout
from graders.reading.header import Header
from graders.report import Report, join_examples, plural

_ENOUGH_WIDE_ROWS = 1_000


def repair_body(data: bytes, header: Header, report: Report, *, max_rows: int) -> bytes:
    """One header line, then each row cut or padded to its width. It stops past `max_rows`."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    rows = _Rewriter(header)
    blocks = layout.blocks_of_lines(data, header.body_offset)
    for index, block in enumerate(blocks):
        # polars counts the columns on the first row, so that one is always padded.
        standard = _as_standard(block, header) if index else None
        if standard is None:
            rows.rewrite(_parse_rows(block, blocks, header.separator))
        else:
            rows.keep(standard, _count_rows(standard))
        if rows.count > max_rows:
            break
    rows.refuse_wide_rows()
    if rows.padded:
        report.repaired(
            f"Empty cells past the last column were ignored on {plural(rows.padded, 'row')}."
        )
    return b"".join(rows.pieces)


class _Rewriter:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._examples: list[str] = []
        self._too_wide = 0
        self.pieces = [b"header\n"]
        self.count = self.padded = 0

    def keep(self, block: bytes, rows: int) -> None:
        self.pieces.append(block)
        self.count += rows

    def rewrite(self, rows: Iterable[list[str]]) -> None:
        width = len(self._header.names)
        output = io.StringIO()
        # With CRLF as the terminator, the writer quotes cells that hold either character.
        writer = csv.writer(output, delimiter=self._header.separator, lineterminator="\r\n")
        try:
            for cells in rows:
                if len(cells) > width:
                    self._check_extra_cells(cells, width)
                writer.writerow(cells[:width] + [""] * (width - len(cells)))
                self.count += 1
        except csv.Error:
            raise Unreadable(f"Row {self._row:,} opens a quote that is never closed.") from None
        self.pieces.append(output.getvalue().encode())

    def refuse_wide_rows(self) -> None:
        if not self._too_wide:
            return
        at_least = "At least " if self._too_wide == _ENOUGH_WIDE_ROWS else ""
        raise Unreadable(
            f"{at_least}{plural(self._too_wide, 'row')} with more cells than the header's "
            f"{len(self._header.names)}: {join_examples(self._examples, self._too_wide)}. "
            f"Name every column, write decimals with a point, "
            f"and put quotes around a cell that holds {self._header.separator!r}."
        )

    @property
    def _row(self) -> int:
        return self._header.row + self.count + 1

    def _check_extra_cells(self, cells: list[str], width: int) -> None:
        if len(cells) > limits.MAX_COLUMNS:
            limit = limits.MAX_COLUMNS
            raise Unreadable(f"Row {self._row:,} passes the limit of {limit:,} columns.")
        if not "".join(cells[width:]).strip():
            self.padded += 1
            return
        self._too_wide += 1
        self._examples.append(f"row {self._row:,} has {len(cells):,}")
        if self._too_wide == _ENOUGH_WIDE_ROWS:
            self.refuse_wide_rows()


def _as_standard(block: bytes, header: Header) -> bytes | None:
    """The block as polars can read it, if that takes no parsing."""
    if layout.has_lone_carriage_return(block):
        if b'"' in block:
            return None
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not layout.has_standard_quotes(block, header.separator):
        return None
    return None if layout.has_wide_row(block, header) else block


def _count_rows(block: bytes) -> int:
    unquoted = b"".join(block.split(b'"')[::2])
    return unquoted.count(b"\n") + (not block.endswith(b"\n"))


def _parse_rows(block: bytes, later: Iterator[bytes], separator: str) -> Iterator[list[str]]:
    """The block's rows, and those of the later blocks that a quoted cell runs into."""
    lines = deque(block.splitlines(keepends=True))

    def feed() -> Iterator[str]:
        while True:
            while lines:
                yield lines.popleft().decode()
            # The reader asks for more only inside a quoted cell, which only a quote can end.
            for following in later:
                if b'"' in following:
                    lines.extend(following.splitlines(keepends=True))
                    break
                yield following.decode()
            else:
                raise csv.Error("The file ends inside a quoted cell.")

    reader = csv.reader(feed(), delimiter=separator)
    while lines:
        if len(lines[0]) > layout.BLOCK_BYTES and b'"' not in lines[0]:
            # Splitting can stop at the limit, where the reader would build millions of cells.
            yield lines.popleft().decode().rstrip("\r\n").split(separator, limits.MAX_COLUMNS)
        else:
            yield next(reader)
