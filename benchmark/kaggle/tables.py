"""Streaming the rows of an uploaded CSV file, plain or packed, under limits on its size.

Meta Kaggle's file is too large to hold in a web process.
"""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import IO, Any, BinaryIO, TextIO

from benchmark.kaggle.errors import KaggleError
from graders.errors import Unreadable
from graders.limits import MAX_TITLE_ROWS
from graders.reading.formats import Format, detect_format, has_safe_compression, is_workbook
from graders.reading.header import Header, find_header, locate_columns
from graders.report import Report, join_examples, quoted
from graders.units import KIB, describe_bytes

MAX_ROW_CHARACTERS = 32_000_000  # a description may embed its images
MAX_LINES = 20_000_000
MAX_ROWS = 2_000_000  # with blank ones, of which a spreadsheet may save a million

_BLOCK_BYTES = 64 * KIB
_ARCHIVE_ERRORS = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_DAMAGED = "The archive is damaged, cut short or encrypted. Download it again."
_WORKBOOK = "The file is a spreadsheet workbook. Save it as CSV."
_STRAY = re.compile("[\0\x1a\udc80-\udcff]")


class Table:
    """The rows of a CSV. Until `find_header` succeeds, commas are taken as the separator."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._header = Header(names=[], separator=",", row=0, body_offset=0)
        self._row_start = 1
        self._row_characters = 0
        self._ended = False
        self._opening = [repair_text(line) for line in islice(self._lines(), MAX_TITLE_ROWS + 1)]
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


@contextmanager
def open_text(file: BinaryIO, *, max_bytes: int, member: str) -> Iterator[tuple[TextIO, str]]:
    """A seekable file's text and name. In a zip of several CSVs, the name must contain `member`."""
    if file.seek(0, io.SEEK_END) > max_bytes:
        raise KaggleError(f"The file is larger than the limit of {describe_bytes(max_bytes)}.")
    file.seek(0)
    packing = detect_format(file.read(4))
    file.seek(0)
    name = PurePosixPath(str(getattr(file, "name", ""))).name
    content: IO[bytes] | gzip.GzipFile = file
    try:
        with ExitStack() as stack:
            if packing is Format.ZIP:
                content = stack.enter_context(_open_zip_member(file, max_bytes, member))
                name = PurePosixPath(content.name).name
            elif packing is Format.GZIP:
                content = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
            yield _decode(io.BufferedReader(_BoundedReader(content, max_bytes), _BLOCK_BYTES)), name
    except _ARCHIVE_ERRORS:
        raise KaggleError(_DAMAGED) from None


def repair_text(text: str) -> str:
    """Drop zero bytes, which Kaggle's export has, and read non-UTF-8 bytes as Windows-1252."""
    return _STRAY.sub(_repair_character, text)


def _repair_character(stray: re.Match[str]) -> str:
    byte = stray[0].encode(errors="surrogateescape")
    return "" if byte.isascii() else byte.decode("cp1252", errors="replace")


def _decode(content: io.BufferedReader) -> TextIO:
    start = content.peek()
    if detect_format(start) is Format.LFS_POINTER:
        raise KaggleError("The file is a Git LFS pointer. Run `git lfs pull` in the clone.")
    if detect_format(start) is Format.EXCEL:
        raise KaggleError(_WORKBOOK)
    encoding = json.detect_encoding(start)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"  # see `repair_text`
    return io.TextIOWrapper(content, encoding, errors)


def _open_zip_member(file: BinaryIO, max_bytes: int, member: str) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(file)
        chosen = archive.getinfo(_choose_csv(archive.namelist(), member))
        if chosen.file_size > max_bytes:
            raise _unpacks_too_large(max_bytes)
        if not has_safe_compression(chosen):
            raise KaggleError("The zip archive must use ordinary (deflate) compression.")
        return archive.open(chosen)
    except (OSError, RuntimeError, ValueError):
        raise KaggleError(_DAMAGED) from None


def _choose_csv(names: list[str], member: str) -> str:
    if is_workbook(names):
        raise KaggleError(_WORKBOOK)
    tables = [
        name
        for name in names
        if name.lower().endswith(".csv") and not PurePosixPath(name).name.startswith(".")
    ]
    chosen = [name for name in tables if member in PurePosixPath(name).name.lower()] or tables
    if len(chosen) != 1:
        held = join_examples(map(quoted, chosen), len(chosen)) or "none"
        raise KaggleError(f"The zip archive must hold one CSV file, but holds {held}.")
    return chosen[0]


class _BoundedReader(io.RawIOBase):
    """Raises past `max_bytes`. Closing it leaves the caller's file open."""

    def __init__(self, content: IO[bytes] | gzip.GzipFile, max_bytes: int) -> None:
        self._content, self._max_bytes = content, max_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._content.read(len(buffer))
        if self._content.tell() > self._max_bytes:
            raise _unpacks_too_large(self._max_bytes)
        buffer[: len(block)] = block
        return len(block)


def _unpacks_too_large(max_bytes: int) -> KaggleError:
    return KaggleError(f"The file unpacks to more than the limit of {describe_bytes(max_bytes)}.")
