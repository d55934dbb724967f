"""A CSV file's rows, one at a time: Meta Kaggle's is too large to hold in a web process."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.streams import mended
from graders.errors import Unreadable
from graders.limits import MAX_TITLE_ROWS
from graders.reading.header import Header, find_header, locate_columns
from graders.report import Report

MAX_ROW_CHARACTERS = 32_000_000  # a description may embed its images
MAX_LINES = 20_000_000
MAX_ROWS = 2_000_000  # with blank ones, of which a spreadsheet may save a million


class Table:
    """Until `find_header` succeeds, every line is a row of cells between commas."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._header = Header(names=[], separator=",", row=0, body_offset=0)
        self._row_start = 1
        self._row_characters = 0
        self._ended = False
        self._opening = [mended(line) for line in islice(self._lines(), MAX_TITLE_ROWS + 1)]
        if not "".join(self._opening).strip():
            raise KaggleError("The file is empty.")

    @property
    def separator(self) -> str:
        return self._header.separator

    @property
    def width(self) -> int:
        return len(self._header.names)

    @property
    def title(self) -> str:
        """Whatever stands above the header."""
        return "".join(self._opening[: max(self._header.row - 1, 0)])

    def find_header(self, names: Sequence[str]) -> None:
        try:
            self._header = find_header("".join(self._opening).encode(), names, Report())
        except Unreadable as error:
            raise KaggleError(str(error)) from None

    def columns(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, int]:
        """The positions of these columns, however their names are spelled."""
        report = Report()
        found = locate_columns(self._header, required, report, {})
        if report.problems:
            raise KaggleError(" ".join(report.problems))
        return found | locate_columns(self._header, optional, Report(), {})

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not blank, each with the line on which it starts. Call it once."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
        reader = csv.reader(self._body(), delimiter=self.separator, skipinitialspace=True)
        self._row_start = self._header.row + 1
        for count, cells in enumerate(reader, start=1):
            if self._ended:  # the reader asked for a line more to finish this row
                raise KaggleError(
                    f"A quote in the row on line {self._row_start:,} is never closed. "
                    "The file may be cut short: download it again."
                )
            if count > MAX_ROWS:
                raise KaggleError(f"The file has more than the limit of {MAX_ROWS:,} rows.")
            if any(cell.strip(" \t\xa0\0\x1a") for cell in cells) and cells != self._header.names:
                yield self._row_start, cells
            self._row_start = self._header.row + reader.line_num + 1
            self._row_characters = 0

    def _body(self) -> Iterator[str]:
        yield from chain(self._opening[self._header.row :], self._lines())
        self._ended = True

    def _lines(self) -> Iterator[str]:
        for _ in range(MAX_LINES):
            line = self._text.readline(MAX_ROW_CHARACTERS + 1)
            if not line:
                return
            self._row_characters += len(line)
            if self._row_characters > MAX_ROW_CHARACTERS:
                raise KaggleError(
                    f"The row on line {self._row_start:,} is longer than the limit of "
                    f"{MAX_ROW_CHARACTERS:,} characters. Is a quote left open?"
                )
            yield line
        raise KaggleError(f"The file has more than the limit of {MAX_LINES:,} lines.")
