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
from benchmark.preparing.errors import PreparationError, translate_os_errors
from benchmark.preparing.parquet import is_parquet, parquet_as_csv
from benchmark.preparing.paths import is_macos_metadata, is_table, path_problem
from benchmark.preparing.tables import INDEX_NAMES, clean_column_names, has_leading_spaces
from graders import limits
from graders.errors import Unreadable
from graders.reading.decoding import to_utf8
from graders.reading.formats import has_safe_compression
from graders.reading.header import SEPARATORS
from graders.report import Report, shorten
from graders.units import MIB

MAX_ENTRIES = 200_000  # beyond these, the counts are lower bounds
MAX_LISTED = 50
MAX_TABLES = 30
MAX_ZIP_MEMBERS = 1_000
MAX_NAME_CHARACTERS = 200
HEAD_BYTES = MIB
SHOWN_ROWS = 5
_OTHERS = (".zip", ".parquet", ".pq")


def survey(raw: Path) -> dict[str, Any]:
    """Summarise the folder as JSON values. `complete` is false if it held too much to count."""
    if not raw.is_dir():
        raise PreparationError(f"{raw} is not a folder. Give the folder that holds the raw data.")
    files = size = seen = 0
    listing, candidates = [], []
    with translate_os_errors():
        for relative, entry in islice(_walk(raw), MAX_ENTRIES):
            seen += 1
            is_file = entry.is_file(follow_symlinks=False)
            if is_file:
                files += 1
                size += entry.stat().st_size
            if path_problem(relative):
                continue
            if "/" not in relative:
                listing.append(relative + "/" * entry.is_dir(follow_symlinks=False))
            name = relative.lower()
            if is_file and (is_table(name.removesuffix(".gz")) or name.endswith(_OTHERS)):
                candidates.append(relative)
    candidates.sort(
        key=lambda path: (path.count("/"), not is_table(path.removesuffix(".zip")), path)
    )
    previews = filter(None, (_preview_table(raw, path) for path in candidates[: 2 * MAX_TABLES]))
    return {
        "files": files,
        "bytes": size,
        "complete": seen < MAX_ENTRIES,
        "listing": sorted(listing)[:MAX_LISTED],
        "tables": list(islice(previews, MAX_TABLES)),
    }


def _walk(raw: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Walk breadth first, since tables lie near the top. Links are not followed."""
    queue = deque([""])
    while queue:
        prefix = queue.popleft()
        with os.scandir(raw / prefix) as entries:
            for entry in entries:
                if not is_macos_metadata(entry.name):
                    yield prefix + entry.name, entry
                    if entry.is_dir(follow_symlinks=False):
                        queue.append(f"{prefix}{entry.name}/")


def _preview_table(raw: Path, relative: str) -> dict[str, Any] | None:
    try:
        head = _read_head(raw / relative)
        if head is None:
            return None
        return {"path": relative, **_parse_head(head)}
    except Unreadable as error:
        return {"path": relative, "problem": str(error)}
    except (OSError, ValueError, *unpacking.ARCHIVE_ERRORS):
        return {"path": relative, "problem": "The file is damaged, or cannot be opened."}


def _read_head(path: Path) -> bytes | None:
    """The first bytes of a table, or None for a zip that does not hold exactly one."""
    if is_parquet(path):
        return parquet_as_csv(path, rows=SHOWN_ROWS)
    with path.open("rb") as file:
        if path.suffix.lower() == ".gz":
            return gzip.GzipFile(fileobj=file).read(HEAD_BYTES)
        if path.suffix.lower() != ".zip":
            return file.read(HEAD_BYTES)
        if not unpacking.zip_within_limit(file, MAX_ZIP_MEMBERS):
            return None
        with zipfile.ZipFile(file) as archive:
            tables = [
                info
                for info in archive.infolist()
                if is_table(info.filename)
                and not is_macos_metadata(PurePosixPath(info.filename).name)
            ]
            if len(tables) != 1 or not has_safe_compression(tables[0]):
                return None
            return archive.open(tables[0]).read(HEAD_BYTES)


def _parse_head(head: bytes) -> dict[str, Any]:
    if len(head) == HEAD_BYTES and b"\0" not in head:
        # Half a character would make UTF-8 look like another encoding.
        head = head.rstrip(bytes(range(128, 256)))
    text = to_utf8(head, Report()).decode()
    separator = max(SEPARATORS, key=lambda each: _commonest_width(_parse_rows(text, each)))
    rows = _parse_rows(text, separator)
    start = _header_position(rows)
    if has_leading_spaces(rows[start]):
        rows = _parse_rows(text, separator, spaced=True)
    names = clean_column_names(rows[start])
    if len(names) > limits.MAX_COLUMNS or max(map(len, names)) > MAX_NAME_CHARACTERS:
        raise Unreadable(
            f"The header has more than {limits.MAX_COLUMNS:,} columns, or a name of more than "
            f"{MAX_NAME_CHARACTERS} characters."
        )
    kept = [n for n, name in enumerate(names) if name and (n or name not in INDEX_NAMES)]
    shown = rows[start + 1 : start + 1 + SHOWN_ROWS]
    return {
        "columns": [names[n] for n in kept],
        "rows": [[shorten(row[n]) if n < len(row) else "" for n in kept] for row in shown],
    }


def _header_position(rows: list[list[str]]) -> int:
    """Skip titles, which are narrower than the table whatever separators follow them."""
    usual = _commonest_width(rows)[1]
    width = max((_filled_width(row) for row in rows if len(row) == usual), default=0)
    for position, row in enumerate(rows):
        if len(row) >= width > 1 and 2 * sum(map(bool, row)) > width:
            return position
    raise Unreadable("No header with at least two columns was found.")


def _filled_width(row: list[str]) -> int:
    return max(place for place, cell in enumerate(row, start=1) if cell.strip())


def _parse_rows(text: str, separator: str, *, spaced: bool = False) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=spaced)
    return list(islice((row for row in rows if "".join(row).strip()), 2 * limits.MAX_TITLE_ROWS))


def _commonest_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
