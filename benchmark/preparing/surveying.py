"""A quick look at a raw folder, from which someone can write its recipe."""

import csv
import gzip
import io
import os
import zipfile
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from benchmark import unpacking
from benchmark.preparing.errors import PreparationError, explaining_disk_faults
from benchmark.preparing.paths import is_clutter, is_table, path_fault
from benchmark.preparing.tables import INDEX_NAMES, is_spaced, plain_names
from graders import limits
from graders.errors import Unreadable
from graders.reading.decoding import to_utf8
from graders.reading.header import SEPARATORS
from graders.reading.unpacking import inflates_in_bounds
from graders.report import Report, clipped
from graders.units import MIB

MAX_ENTRIES = 200_000  # beyond these, the counts are lower bounds
MAX_LISTED = 50
MAX_TABLES = 30
MAX_ZIP_MEMBERS = 1_000
MAX_NAME_CHARACTERS = 200
OPENING_BYTES = MIB
SHOWN_ROWS = 5


def survey(raw: Path) -> dict[str, Any]:
    """JSON values. `complete` is false when there was too much to count."""
    if not raw.is_dir():
        raise PreparationError(f"{raw} is not a folder. Give the folder that holds the raw data.")
    files = size = seen = 0
    listing, candidates = [], []
    with explaining_disk_faults():
        for relative, entry in islice(_entries(raw), MAX_ENTRIES):
            seen += 1
            is_file = entry.is_file(follow_symlinks=False)
            if is_file:
                files += 1
                size += entry.stat().st_size
            if path_fault(relative):
                continue
            if "/" not in relative:
                listing.append(relative + "/" * entry.is_dir(follow_symlinks=False))
            name = relative.lower()
            if is_file and (is_table(name.removesuffix(".gz")) or name.endswith(".zip")):
                candidates.append(relative)
    candidates.sort(
        key=lambda path: (path.count("/"), not is_table(path.removesuffix(".zip")), path)
    )
    previews = filter(None, (_preview(raw, path) for path in candidates[: 2 * MAX_TABLES]))
    return {
        "files": files,
        "bytes": size,
        "complete": seen < MAX_ENTRIES,
        "listing": sorted(listing)[:MAX_LISTED],
        "tables": list(islice(previews, MAX_TABLES)),
    }


def _entries(raw: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Breadth first, since tables lie near the top. Links are not followed."""
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        with os.scandir(raw / prefix) as entries:
            for entry in entries:
                if not is_clutter(entry.name):
                    yield prefix + entry.name, entry
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{prefix}{entry.name}/")


def _preview(raw: Path, relative: str) -> dict[str, Any] | None:
    try:
        opening = _opening(raw / relative)
        if opening is None:
            return None
        return {"path": relative, **_first_rows(opening)}
    except Unreadable as error:
        return {"path": relative, "problem": str(error)}
    except (OSError, ValueError, *unpacking.DAMAGE):
        return {"path": relative, "problem": "The file is damaged, or cannot be opened."}


def _opening(path: Path) -> bytes | None:
    """None for a zip that is not of one table."""
    with path.open("rb") as file:
        if path.suffix.lower() == ".gz":
            return gzip.GzipFile(fileobj=file).read(OPENING_BYTES)
        if path.suffix.lower() != ".zip":
            return file.read(OPENING_BYTES)
        if not unpacking.zip_is_within(file, MAX_ZIP_MEMBERS):
            return None
        with zipfile.ZipFile(file) as archive:
            tables = [
                info
                for info in archive.infolist()
                if is_table(info.filename) and not is_clutter(PurePosixPath(info.filename).name)
            ]
            if len(tables) != 1 or not inflates_in_bounds(tables[0]):
                return None
            return archive.open(tables[0]).read(OPENING_BYTES)


def _first_rows(opening: bytes) -> dict[str, Any]:
    if len(opening) == OPENING_BYTES and b"\0" not in opening:
        # Half a character would make UTF-8 look like another encoding.
        opening = opening.rstrip(bytes(range(128, 256)))
    text = to_utf8(opening, Report()).decode()
    separator = max(SEPARATORS, key=lambda each: _regularity(_rows(text, each)))
    rows = _rows(text, separator)
    start = _header_position(rows)
    if is_spaced(rows[start]):
        rows = _rows(text, separator, spaced=True)
    names = plain_names(rows[start])
    if len(names) > limits.MAX_COLUMNS or max(map(len, names)) > MAX_NAME_CHARACTERS:
        raise Unreadable(
            f"The header has more than {limits.MAX_COLUMNS:,} columns, or a name of more than "
            f"{MAX_NAME_CHARACTERS} characters."
        )
    kept = [n for n, name in enumerate(names) if name and (n or name not in INDEX_NAMES)]
    shown = rows[start + 1 : start + 1 + SHOWN_ROWS]
    return {
        "columns": [names[n] for n in kept],
        "rows": [[clipped(row[n]) if n < len(row) else "" for n in kept] for row in shown],
    }


def _header_position(rows: list[list[str]]) -> int:
    """A title is narrower than the table, however many separators a spreadsheet put after it."""
    usual = _regularity(rows)[1]
    width = max((_filled_width(row) for row in rows if len(row) == usual), default=0)
    for position, row in enumerate(rows):
        if len(row) >= width > 1 and 2 * sum(map(bool, row)) > width:
            return position
    raise Unreadable("No header with at least two columns was found.")


def _filled_width(row: list[str]) -> int:
    return max(place for place, cell in enumerate(row, start=1) if cell.strip())


def _rows(text: str, separator: str, *, spaced: bool = False) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=spaced)
    return list(islice((row for row in rows if "".join(row).strip()), 2 * limits.MAX_TITLE_ROWS))


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
