"""The paper's first screening, of Meta Kaggle's Competitions.csv: finished, and not community."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import BinaryIO

from benchmark.kaggle.dates import parse_date, puts_day_first
from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.slugs import SLUG
from benchmark.kaggle.streams import mended, opened_text
from benchmark.kaggle.tables import Table
from graders.report import abridged, counted, quoted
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

_COMMUNITY = {"community", "inclass"}  # the second is its name in older exports
_TEAMS = re.compile(r"(\d{1,9}|\d{1,3}(?:[,.'’ ]\d{3}){1,2})(?:[.,]00?)?")
_TRUTH = {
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
    """Every row of `total` is a candidate, community, unfinished or unreadable."""

    candidates: list[Candidate] = field(default_factory=list)
    total: int = 0
    community: int = 0
    unfinished: int = 0
    unreadable: int = 0
    problems: list[str] = field(default_factory=list)  # the first of the unreadable rows


class _BadRow(Exception):
    pass


def read_candidates(file: BinaryIO, *, today: date) -> Screening:
    """Only the rows that are not community ones are held in memory: about a tenth of them."""
    screening = Screening()
    problems: dict[int, str] = {}
    with opened_text(file, max_bytes=MAX_COMPETITIONS_BYTES, member="competitions") as (text, _):
        rows, day_first = _hosted_rows(Table(text), screening, problems)
    first_lines: dict[str, int] = {}
    for line, row in rows.items():
        try:
            candidate = _candidate(row, day_first=day_first)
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
    screening.problems += abridged([f"Line {n:,}: {problems[n]}." for n in sorted(problems)])
    return screening


def _hosted_rows(
    table: Table, screening: Screening, problems: dict[int, str]
) -> tuple[dict[int, dict[str, str]], bool]:
    """The rows that are not community ones, by line, and whether dates put the day first."""
    columns = _columns(table)
    # Some programs drop a row's last cells when they are empty, as descriptions often are.
    last_needed = max(at for name, at in columns.items() if name not in DESCRIPTION_COLUMNS)
    rows, deadlines = {}, set()
    for line, cells in table.rows():
        screening.total += 1
        if screening.total > MAX_COMPETITIONS:
            raise KaggleError(f"The file lists more than {MAX_COMPETITIONS:,} competitions.")
        if len(cells) <= last_needed or any(cells[table.width :]):
            problems[line] = f"it has {counted(len(cells), 'cell')}, and the header {table.width:,}"
            continue
        row = {name: cells[at] for name, at in columns.items() if at < len(cells)}
        deadlines.add(_name(row, "DeadlineDate"))
        if re.sub(r"\W", "", _name(row, "HostSegmentTitle")).lower() in _COMMUNITY:
            screening.community += 1
        else:
            rows[line] = row
    return rows, puts_day_first(deadlines)


def _columns(table: Table) -> dict[str, int]:
    try:
        table.find_header(REQUIRED_COLUMNS)
        return table.columns(REQUIRED_COLUMNS, OPTIONAL_COLUMNS)
    except KaggleError as error:
        raise KaggleError(f"This is not Meta Kaggle's Competitions.csv. {error}") from None


def _candidate(row: dict[str, str], *, day_first: bool) -> Candidate | None:
    """None for a competition without a deadline."""
    slug = _name(row, "Slug")
    if not SLUG.fullmatch(slug):
        raise _BadRow(f"`Slug` is {quoted(slug)}, not up to 100 letters, digits, - and _")
    if not (written := _name(row, "DeadlineDate")):
        return None
    deadline = parse_date(written, day_first=day_first)
    if deadline is None:
        example = "31/12/2019" if day_first else "12/31/2019"
        raise _BadRow(f"`DeadlineDate` is {quoted(written)}, not a date like {example}")
    is_max = _truth(row, "EvaluationAlgorithmIsMax")
    parts = (mended(row.get(name, "")).strip() for name in DESCRIPTION_COLUMNS)
    return Candidate(
        slug=slug,
        title=_name(row, "Title") or slug,
        subtitle=_name(row, "Subtitle"),
        segment=_name(row, "HostSegmentTitle")[:MAX_SEGMENT_CHARACTERS],
        metric=_name(row, "EvaluationAlgorithmName")
        or _name(row, "EvaluationAlgorithmAbbreviation"),
        lower_is_better=None if is_max is None else not is_max,
        deadline=deadline,
        teams=_teams(_name(row, "TotalTeams")),
        is_code_only=bool(_truth(row, "OnlyAllowKernelSubmissions")),
        description="\n\n".join(filter(None, parts))[:MAX_DESCRIPTION_CHARACTERS],
    )


def _name(row: dict[str, str], column: str) -> str:
    """A cell as one short line."""
    return " ".join(mended(row.get(column, "")).split())[:MAX_NAME_CHARACTERS]


def _truth(row: dict[str, str], column: str) -> bool | None:
    written = _name(row, column)
    if written and written.lower() not in _TRUTH:
        raise _BadRow(f"`{column}` is {quoted(written)}, not True or False")
    return _TRUTH.get(written.lower())


def _teams(written: str) -> int:
    found = _TEAMS.fullmatch(written or "0")
    if not found:
        raise _BadRow(f"`TotalTeams` is {quoted(written)}, not a number of teams")
    return int(re.sub(r"\D", "", found[1]))
