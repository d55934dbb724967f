"""Upstream's small CSV files, which may have been through a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import read_text
from graders.errors import Unreadable
from graders.reading.header import find_header, locate_columns
from graders.report import Report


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
