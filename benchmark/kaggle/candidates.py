"""The paper's first screening, of Meta Kaggle's Competitions.csv: finished, and not community."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import BinaryIO

from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.slugs import SLUG
from benchmark.kaggle.tables import Table, open_text, repair_text
from graders.report import limit_messages, plural, quoted
from graders.units import MIB

MAX_COMPETITIONS_BYTES = 512 * MIB
MAX_COMPETITIONS = 200_000
MAX_NAME_CHARACTERS = 200
MAX_SEGMENT_CHARACTERS = 60
MAX_DESCRIPTION_CHARACTERS = 200_000
REQUIRED_COLUMNS = ("Slug", "Title", "HostSegmentTitle", "DeadlineDate")
DESCRIPTION_COLUMNS = ("Overview", "DatasetDescription")
OPTIONAL_COLUMNS = (
    "Subtitle",
    "EvaluationAlgorithmName",
    "EvaluationAlgorithmAbbreviation",
    "EvaluationAlgorithmIsMax",
    "OnlyAllowKernelSubmissions",
    "TotalTeams",
    *DESCRIPTION_COLUMNS,
)

_TIME = r"(?:[T ,].*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_TIME}")
_COMMUNITY = {"community", "inclass"}  # the second is its name in older exports
_TEAMS = re.compile(r"(\d{1,9}|\d{1,3}(?:[,.'’ ]\d{3}){1,2})(?:[.,]00?)?")
_BOOLEANS = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "0", "0.0", "no", "falsch", "faux", "falso"), False),
}


@dataclass(frozen=True)
class Candidate:
    slug: str
    title: str
    subtitle: str
    segment: str  # Featured, Research, Playground, …
    metric: str
    lower_is_better: bool | None
    deadline: date
    teams: int
    is_code_only: bool
    description: str  # Markdown or HTML, as its hosts wrote it


@dataclass
class Screening:
    """A screened file. Each of its `total` rows is a candidate or is in one of the counts."""

    candidates: list[Candidate] = field(default_factory=list)
    total: int = 0
    community: int = 0
    unfinished: int = 0
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)  # the first of the unreadable rows


class _BadRow(Exception):
    pass


def read_candidates(file: BinaryIO, *, today: date) -> Screening:
    """Screen the file. Only rows that are not community ones, about a tenth, are held in memory."""
    screening = Screening()
    problems: dict[int, str] = {}
    with open_text(file, max_bytes=MAX_COMPETITIONS_BYTES, member="competitions") as (text, _):
        rows, day_first = _read_hosted_rows(Table(text), screening, problems)
    first_lines: dict[str, int] = {}
    for line, row in rows.items():
        try:
            candidate = _parse_candidate(row, day_first=day_first)
        except _BadRow as error:
            problems[line] = str(error)
            continue
        if candidate is None or candidate.deadline >= today:
            screening.unfinished += 1
        elif (first := first_lines.setdefault(candidate.slug.lower(), line)) != line:
            problems[line] = f"{quoted(candidate.slug)} is already on line {first:,}"
        else:
            screening.candidates.append(candidate)
    screening.unreadable = len(problems)
    screening.problems += limit_messages([f"Line {n:,}: {problems[n]}." for n in sorted(problems)])
    return screening


def _read_hosted_rows(
    table: Table, screening: Screening, problems: dict[int, str]
) -> tuple[dict[int, dict[str, str]], bool]:
    """The rows that are not community ones, by line, and whether dates put the day first."""
    columns = _locate_columns(table)
    # Some programs drop a row's last cells when they are empty, as descriptions often are.
    last_needed = max(at for name, at in columns.items() if name not in DESCRIPTION_COLUMNS)
    rows, deadlines = {}, set()
    for line, cells in table.rows():
        screening.total += 1
        if screening.total > MAX_COMPETITIONS:
            raise KaggleError(f"The file lists more than {MAX_COMPETITIONS:,} competitions.")
        if len(cells) <= last_needed or any(cells[table.width :]):
            problems[line] = f"it has {plural(len(cells), 'cell')}, and the header {table.width:,}"
            continue
        row = {name: cells[at] for name, at in columns.items() if at < len(cells)}
        deadlines.add(_short_text(row, "DeadlineDate"))
        if re.sub(r"\W", "", _short_text(row, "HostSegmentTitle")).lower() in _COMMUNITY:
            screening.community += 1
        else:
            rows[line] = row
    return rows, _is_day_first(deadlines)


def _locate_columns(table: Table) -> dict[str, int]:
    try:
        table.find_header(REQUIRED_COLUMNS)
        return table.columns(REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
    except KaggleError as error:
        raise KaggleError(f"This is not Meta Kaggle's Competitions.csv. {error}") from None


def _parse_candidate(row: dict[str, str], *, day_first: bool) -> Candidate | None:
    """The row's candidate, or None for a competition without a deadline."""
    slug = _short_text(row, "Slug")
    if not SLUG.fullmatch(slug):
        raise _BadRow(f"`Slug` is {quoted(slug)}, not up to 100 letters, digits, - and _")
    if not (written := _short_text(row, "DeadlineDate")):
        return None
    deadline = _parse_date(written, day_first=day_first)
    if deadline is None:
        example = "31/12/2019" if day_first else "12/31/2019"
        raise _BadRow(f"`DeadlineDate` is {quoted(written)}, not a date like {example}")
    is_max = _parse_boolean(row, "EvaluationAlgorithmIsMax")
    parts = (repair_text(row.get(name, "")).strip() for name in DESCRIPTION_COLUMNS)
    return Candidate(
        slug=slug,
        title=_short_text(row, "Title") or slug,
        subtitle=_short_text(row, "Subtitle"),
        segment=_short_text(row, "HostSegmentTitle")[:MAX_SEGMENT_CHARACTERS],
        metric=_short_text(row, "EvaluationAlgorithmName")
        or _short_text(row, "EvaluationAlgorithmAbbreviation"),
        lower_is_better=None if is_max is None else not is_max,
        deadline=deadline,
        teams=_parse_teams(_short_text(row, "TotalTeams")),
        is_code_only=bool(_parse_boolean(row, "OnlyAllowKernelSubmissions")),
        description="\n\n".join(filter(None, parts))[:MAX_DESCRIPTION_CHARACTERS],
    )


def _short_text(row: dict[str, str], column: str) -> str:
    """A cell as one short line."""
    return " ".join(repair_text(row.get(column, "")).split())[:MAX_NAME_CHARACTERS]


def _parse_boolean(row: dict[str, str], column: str) -> bool | None:
    written = _short_text(row, column)
    if written and written.lower() not in _BOOLEANS:
        raise _BadRow(f"`{column}` is {quoted(written)}, not True or False")
    return _BOOLEANS.get(written.lower())


def _parse_teams(written: str) -> int:
    found = _TEAMS.fullmatch(written or "0")
    if not found:
        raise _BadRow(f"`TotalTeams` is {quoted(written)}, not a number of teams")
    return int(re.sub(r"\D", "", found[1]))


def _is_day_first(cells: Iterable[str]) -> bool:
    """Whether a column puts the day first, judged by the dates that can be read only one way."""
    dates = [found for cell in cells if (found := _YEAR_LAST.fullmatch(cell))]
    lead = sum((int(found[1]) > 12) - (int(found[3]) > 12) for found in dates)
    return lead > 0 if lead else any(found[2] == "." for found in dates)


def _parse_date(cell: str, *, day_first: bool) -> date | None:
    """Parse a date as Kaggle writes it (12/31/2019 23:59:00), or as a spreadsheet saves it."""
    with suppress(ValueError):
        if found := _YEAR_FIRST.fullmatch(cell):
            return date(*map(int, found.groups()))
        if found := _YEAR_LAST.fullmatch(cell):
            day, month = (found[1], found[3]) if day_first else (found[3], found[1])
            year = found[4] if len(found[4]) == 4 else f"20{found[4]}"
            return date(int(year), int(month), int(day))
    return None
