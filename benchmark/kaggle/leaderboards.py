"""The human teams' scores, from a CSV file or from Kaggle's API."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.slugs import competition_url, parse_slug
from benchmark.kaggle.tables import Table, open_text, repair_text
from graders.cells import MISSING_WORDS
from graders.progress import Progress, ignore_progress
from graders.report import plural, quoted
from graders.units import MIB

if TYPE_CHECKING:
    from benchmark.kaggle.api import KaggleApi

MAX_LEADERBOARD_BYTES = 32 * MIB
MAX_TEAMS = 100_000
MAX_CELL_CHARACTERS = 400  # the largest float, written out in full
USE_PRIVATE = "Medals were given on the private one, and its scores differ."
PAGE_SIZE = 200  # the most that Kaggle gives
STAGE = "Fetching the leaderboard"

_NO_SCORE = {"", "-", "–", "—", *(word.lower() for word in MISSING_WORDS)} - {"nan", "-nan"}
_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}'’\s]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][+-]?\d+)?"
)
_BY_DECIMAL_MARK = {
    ".": re.compile(_NUMBER.format(",", ".")),
    ",": re.compile(_NUMBER.format(".", ",")),
}
_SCORE_COLUMNS = ("PrivateScore", "Score", "PublicScore")  # in order of preference
_RANK = re.compile(r"[#=]?(\d{1,9}|\d{1,3}[,.'’\s]\d{3})(?:[.,]0?0?|st|nd|rd|th|=)?")
_SAYS_PUBLIC = re.compile(r"public[\W_]*(?:leaderboard|lb|score|\.csv)", re.IGNORECASE)


@dataclass(frozen=True)
class Leaderboard:
    scores: list[float]
    notices: list[str] = field(default_factory=list)


class Standing(NamedTuple):
    """A row's cells, None where there is no such column."""

    location: str  # such as "Line 7", for messages
    score: str
    rank: str | None = None
    team: str | None = None


def read_leaderboard(file: BinaryIO) -> Leaderboard:
    """The scores by rank where the file has ranks, otherwise in its order."""
    with open_text(file, max_bytes=MAX_LEADERBOARD_BYTES, member="private") as (text, name):
        table = Table(text)
        try:
            table.find_header([*_SCORE_COLUMNS, "Rank", "TeamId"])
        except KaggleError:
            column, standings = "", _read_lone_column(table)
        else:
            column = next(iter(table.columns([], _SCORE_COLUMNS)), "Score")
            standings = _read_standings(table, column)
    if "Next Page Token" in table.title:
        raise KaggleError(
            "The file is one page of a longer leaderboard. Download the whole of it from the "
            "Private tab of the competition's leaderboard."
        )
    signs = {"name": name, "title": table.title, "score column": column}
    notices = [
        f"The file's {part} says that this is the public leaderboard. {USE_PRIVATE}"
        for part, words in signs.items()
        if _SAYS_PUBLIC.search(words)
    ]
    return _build_leaderboard(standings, notices[:1], table.separator)


def fetch_leaderboard(slug: str, on_progress: Progress = ignore_progress) -> Leaderboard:
    """Fetch a finished competition's private leaderboard. Progress counts teams."""
    from benchmark.kaggle.api import open_api

    slug = parse_slug(slug)
    with open_api() as api:
        competition = api.competition(slug)
        _require_ended(slug, competition.deadline)
        teams = _fetch_teams(api, slug, competition.team_count, on_progress)
        notices = _check_private(api, slug, teams)
    if len(teams) < competition.team_count:
        notices.append(
            f"Kaggle counts {competition.team_count:,} teams, but its leaderboard lists "
            f"{len(teams):,}. Medal lines depend on that number."
        )
    standings = [Standing(f"Rank {n:,}", team.score or "") for n, team in enumerate(teams, start=1)]
    return _build_leaderboard(standings, notices)


def _build_leaderboard(
    standings: list[Standing], notices: list[str], separator: str = ","
) -> Leaderboard:
    if len(standings) > MAX_TEAMS:
        raise KaggleError(f"The leaderboard has more than the limit of {MAX_TEAMS:,} teams.")
    scored = [standing for standing in standings if standing.score.lower() not in _NO_SCORE]
    if unscored := len(standings) - len(scored):
        notices.append(f"{plural(unscored, 'team')} without a score: left out.")
    # Kaggle's download lists the hosts' own benchmarks at rank 0.
    teams = [standing for standing in scored if standing.team is None or standing.rank != "0"]
    if benchmarks := len(scored) - len(teams):
        notices.append(f"{plural(benchmarks, 'benchmark')} at rank 0: left out.")
    _refuse_repeats(teams)
    if any(standing.rank for standing in teams):
        teams.sort(key=_parse_rank)
    scores = _parse_scores({team.location: team.score for team in teams}, notices, separator)
    if not scores:
        raise KaggleError("The leaderboard has no scores.")
    if not any(scores):
        raise KaggleError(
            "Every score on the leaderboard is 0, so it gives no medal lines. Download the CSV "
            "from the Private tab of the competition's leaderboard, and upload that."
        )
    if scores not in (ascending := sorted(scores), ascending[::-1]):
        notices.append("The scores are not in order, so they do not show which way is better.")
    return Leaderboard(scores, notices)


def _read_standings(table: Table, column: str) -> list[Standing]:
    columns = table.columns([column], ["Rank", "TeamId"])
    standings = []
    for line, cells in islice(table.rows(), MAX_TEAMS + 1):
        if table.width == 1:
            cells = [",".join(cells).rstrip(",")]  # nothing makes a spreadsheet quote 0,5 here
        if any(cell.strip() for cell in cells[table.width :]):
            raise KaggleError(
                f"Line {line:,} has {len(cells):,} cells, and the header {table.width:,}. "
                "Put quotes around cells with commas, or write scores with a decimal point."
            )
        row = {name: _join_cell(cells[at : at + 1]) for name, at in columns.items()}
        standings.append(
            Standing(f"Line {line:,}", row[column], row.get("Rank"), row.get("TeamId"))
        )
    return standings


def _read_lone_column(table: Table) -> list[Standing]:
    """Read a file that holds only scores, under any heading or none."""
    rows = list(islice(table.rows(), MAX_TEAMS + 2))
    first_row = _join_cell(rows[0][1]) if rows else ""
    if rows and len(rows[0][1]) == 1 and not _is_number(first_row):
        del rows[0]
    standings = [Standing(f"Line {line:,}", _join_cell(cells)) for line, cells in rows]
    has_ranks = all(len(cells) > 1 and cells[0] == str(n) for n, (_, cells) in enumerate(rows, 1))
    if has_ranks or not _is_number(standings[0].score):
        raise KaggleError(
            "The file needs a header with a `score` column, or must hold nothing but scores. "
            f"Its first row is {quoted(first_row)}."
        )
    return standings


def _join_cell(pieces: list[str]) -> str:
    text = repair_text(",".join(pieces)).strip()
    return text if len(text) <= MAX_CELL_CHARACTERS else text[:MAX_CELL_CHARACTERS] + "…"


def _parse_rank(standing: Standing) -> int:
    found = _RANK.fullmatch(standing.rank or "")
    if not found:
        raise KaggleError(
            f"{standing.location}: the rank {quoted(standing.rank)} is no whole number."
        )
    return int(re.sub(r"\D", "", found[1]))


def _refuse_repeats(standings: list[Standing]) -> None:
    first_locations: dict[str, str] = {}
    for location, _, _, team in standings:
        if team and (first := first_locations.setdefault(team, location)) != location:
            raise KaggleError(
                f"{location} repeats team {quoted(team)} of {first.lower()}. A leaderboard has one "
                "row for each team; this may be the public board's history of submissions."
            )


def _fetch_teams(api: KaggleApi, slug: str, expected: int, on_progress: Progress) -> list[Any]:
    teams: list[Any] = []
    token, tokens = "", set()
    on_progress(STAGE, 0, expected)
    while True:
        page = api.leaderboard_page(slug, size=PAGE_SIZE, token=token)
        teams += page.submissions
        if len(teams) > MAX_TEAMS:
            raise KaggleError(f"`{slug}` has more than the limit of {MAX_TEAMS:,} teams.")
        on_progress(STAGE, len(teams), max(expected, len(teams)))
        if not (token := page.next_page_token) or not page.submissions:
            return teams
        if token in tokens:
            raise KaggleError("Kaggle sent a page of the leaderboard twice. Try again later.")
        tokens.add(token)


def _check_private(api: KaggleApi, slug: str, teams: list[Any]) -> list[str]:
    """Notices if this may be the public board, which Kaggle sends until the private one is out."""
    check = f"Check that the private one is out, at {competition_url(slug)}/leaderboard"
    try:
        public = api.leaderboard_page(slug, size=PAGE_SIZE, token="", public=True).submissions
    except KaggleError:
        return [f"This leaderboard could not be compared with the public one. {check}"]
    if public and _results(public) == _results(teams[: len(public)]):
        return [f"The top of this leaderboard equals the public one's. {check}"]
    return []


def _require_ended(slug: str, deadline: datetime | None) -> None:
    if deadline is None or deadline.replace(tzinfo=deadline.tzinfo or UTC) > datetime.now(UTC):
        when = f"runs until {deadline:%Y-%m-%d}" if deadline else "has no deadline"
        raise KaggleError(
            f"`{slug}` {when}, so it has no private leaderboard. Wait for its end, or upload a "
            "leaderboard as a CSV file."
        )


def _results(teams: list[Any]) -> list[tuple[int, str]]:
    return [(team.team_id, team.score) for team in teams]


def _parse_scores(
    cells: Mapping[str, str], notices: list[str], separator: str = ","
) -> list[float]:
    """Parse cells keyed by their location, such as "Line 7". All share one decimal mark."""
    for location, cell in cells.items():
        if not _is_number(cell):
            raise _not_finite(location, cell)
    mark = _decimal_mark(cells, separator)
    if mark == ",":
        notices.append("Decimal commas were read as decimal points.")
    scores = []
    for location, cell in cells.items():
        scores.append(float(re.sub(rf"[^\d{mark}eE+-]", "", _plain_minus(cell)).replace(mark, ".")))
        if not math.isfinite(scores[-1]):
            raise _not_finite(location, cell)
    return scores


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_plain_minus(cell)) for pattern in _BY_DECIMAL_MARK.values())


def _decimal_mark(cells: Mapping[str, str], separator: str) -> str:
    misfits = {
        mark: next(
            (at for at, cell in cells.items() if not pattern.fullmatch(_plain_minus(cell))), None
        )
        for mark, pattern in _BY_DECIMAL_MARK.items()
    }
    comma, point = misfits["."], misfits[","]
    if comma and point:
        raise KaggleError(
            f"{comma} has a decimal comma, {quoted(cells[comma])}, and {point.lower()} a decimal "
            f"point, {quoted(cells[point])}. Write every score with a point."
        )
    ambiguous = next((location for location, cell in cells.items() if "," in cell), None)
    if point or not ambiguous:
        return "."
    if comma or separator == ";":
        return ","
    raise KaggleError(
        f"{ambiguous}: the comma in {quoted(cells[ambiguous])} may mark decimals or thousands. "
        "Write the scores with a decimal point and no commas."
    )


def _plain_minus(cell: str) -> str:
    return cell.replace("−", "-")


def _not_finite(location: str, cell: str) -> KaggleError:
    return KaggleError(
        f"{location}: the score {quoted(cell)} is not a finite number. Mend it, or leave it empty."
    )
