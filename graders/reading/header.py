"""Finding the header row, its separator, and the wanted columns in it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from graders import limits, units
from graders.errors import Unreadable
from graders.report import Report, column_names, plural, quoted

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars"}

_LINE = re.compile(rb"([^\r\n]*)(?:\r*\n|\r|\Z)")
_INDEX_NAME = re.compile(r"|unnamed0|index|level0")


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    row: int
    body_offset: int


def find_header(data: bytes, wanted: Sequence[str], report: Report) -> Header:
    """The first of the opening lines that names the most wanted columns."""
    normalized = {_normalize(name) for name in wanted}
    best, best_rank = None, (0, True)
    for candidate in _candidates(data):
        count = len(normalized.intersection(map(_normalize, candidate.names[: limits.MAX_COLUMNS])))
        # NumPy writes the header as a comment, but a comment may also stand above the header.
        rank = count, not "".join(candidate.names[:1]).startswith("#")
        if rank > best_rank:
            best, best_rank = candidate, rank
        if rank == (len(normalized), True):
            break
    if best is None:
        opening = data[: limits.MAX_HEADER_BYTES].decode(errors="ignore").lstrip().splitlines()
        raise Unreadable(
            f"No header was found. The first row must name the columns "
            f"{column_names(list(wanted))}, but it is {quoted(opening[0] if opening else '')}."
        )
    if len(best.names) > limits.MAX_COLUMNS:
        raise Unreadable(f"The file has more than the limit of {limits.MAX_COLUMNS:,} columns.")
    if best.separator != ",":
        report.repaired(f"Columns are separated by {SEPARATORS[best.separator]}, not commas.")
    if best.row > 1:
        message = f"{plural(best.row - 1, 'row')} above the header: skipped."
        has_title = len(data[: best.body_offset].strip().splitlines()) > 1
        (report.repaired if has_title else report.note)(message)
    return best


def locate_columns(
    header: Header, wanted: Sequence[str], report: Report, aliases: Mapping[str, str]
) -> dict[str, int]:
    """The position of each wanted column that is there exactly once, by its name or an alias."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    reserved = set(wanted)
    names = [aliases.get(name, name) for name in header.names]
    loose_aliases = {_normalize(alias): name for alias, name in aliases.items()}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        if name not in reserved:
            loose.setdefault(_normalize(loose_aliases.get(_normalize(name), name)), []).append(
                position
            )
    matches = {name: exact.get(name) or loose.pop(_normalize(name), []) for name in wanted}
    found = {name: positions[0] for name, positions in matches.items() if len(positions) == 1}

    if absent := [name for name, positions in matches.items() if not positions]:
        report.refuse(
            f"{plural(len(absent), 'column')} missing: {column_names(absent)}. "
            f"The header has {column_names(header.names)}."
        )
    if repeated := [name for name, positions in matches.items() if len(positions) > 1]:
        report.refuse(
            f"{plural(len(repeated), 'column')} more than once in the header: "
            f"{column_names(repeated)}."
            + "".join(f" `{alias}` counts as `{name}`." for alias, name in aliases.items())
        )
    if respelled := [name for name, position in found.items() if names[position] != name]:
        spelled = [header.names[found[name]] for name in respelled]
        report.repaired(f"The header's {column_names(spelled)} read as {column_names(respelled)}.")
    return found


def note_extra_columns(
    header: Header, found: dict[str, int], report: Report, *, upstream_refuses: bool
) -> None:
    notify = report.repaired if upstream_refuses else report.note
    used = set(found.values())
    extra = [name for position, name in enumerate(header.names) if position not in used]
    if 0 not in used and _INDEX_NAME.fullmatch(_normalize(extra[0])):
        notify("The first column looks like a pandas index and was ignored.")
        extra = extra[1:]
    if extra:
        notify(f"{plural(len(extra), 'extra column')} ignored: {column_names(extra)}.")


def _candidates(data: bytes) -> Iterator[Header]:
    lines = _LINE.finditer(data, 0, limits.MAX_HEADER_BYTES)
    for row, line in enumerate(islice(lines, limits.MAX_TITLE_ROWS + 1), start=1):
        if line.end(1) == limits.MAX_HEADER_BYTES:
            if row > 1:
                return
            limit = units.describe_bytes(limits.MAX_HEADER_BYTES)
            raise Unreadable(f"The header is longer than the limit of {limit}.")
        text = line[1].decode()
        for separator in SEPARATORS:
            try:
                names = next(csv.reader([text], delimiter=separator), [])
            except csv.Error:
                continue
            yield Header(names, separator, row, line.end())


def _normalize(name: str) -> str:
    """A name without what people vary: case, spaces, underscores, hyphens, quotes, a `#`."""
    return re.sub(r"""^#(?=.*\w)|[\s_\-:"'\ufeff\u200b]+""", "", name).casefold()
