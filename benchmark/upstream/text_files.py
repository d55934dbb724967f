"""Reading upstream's small text and CSV files.

They may have been through PowerShell or a spreadsheet, and a clone may hold only Git LFS pointers
to them.
"""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path

from benchmark.upstream.errors import UpstreamError
from graders.errors import Unreadable
from graders.reading.formats import Format, detect_format
from graders.reading.header import find_header, locate_columns
from graders.report import Report
from graders.units import MIB

MAX_FILE_BYTES = 16 * MIB


def read_text(path: Path) -> str | None:
    """The file's text, or None when it does not exist."""
    try:
        with path.open("rb") as file:
            return decode_text(file.read(MAX_FILE_BYTES + 1), name=str(path))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UpstreamError(f"{path} cannot be read: {error.strerror}.") from None


def require_text(path: Path) -> str:
    text = read_text(path)
    if text is None:
        raise UpstreamError(f"{path} does not exist.")
    return text


def decode_text(content: bytes, *, name: str) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise UpstreamError(f"{name} is larger than {MAX_FILE_BYTES // MIB} MiB.")
    if detect_format(content) is Format.LFS_POINTER:
        raise UpstreamError(f"{name} is a Git LFS pointer. Run `git lfs pull` in the clone.")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UpstreamError(f"{name} is not UTF-8 text. Restore it, or save it as UTF-8.")
    return text


def read_columns(path: Path, names: Sequence[str]) -> dict[int, list[str]] | None:
    """These columns' cells, by line number and without blank rows. None when there is no file."""
    text = read_text(path)
    if text is None:
        return None
    data, report = text.encode(), Report()
    try:
        header = find_header(data, names, report)
    except Unreadable as error:
        raise UpstreamError(f"{path}: {error}") from None
    positions = locate_columns(header, names, report, {})
    if report.problems:
        raise UpstreamError(f"{path}: {' '.join(report.problems)}")

    body = io.StringIO(data[header.body_offset :].decode(), newline="")
    rows = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    found = {}
    try:
        for row in rows:
            cells = {position: cell.strip() for position, cell in enumerate(row)}
            if any(cells.values()):
                found[header.row + rows.line_num] = [cells.get(positions[n], "") for n in names]
    except csv.Error as error:
        raise UpstreamError(f"{path}, line {header.row + rows.line_num}: {error}.") from None
    return found
