"""The human teams' scores, from a CSV file."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO, NamedTuple

from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.scores import is_missing, is_number, parse_scores
from benchmark.kaggle.streams import mended, opened_text
from benchmark.kaggle.tables import Table
from graders.report import counted, quoted
from graders.units import MIB

MAX_LEADERBOARD_BYTES = 32 * MIB
MAX_TEAMS = 100_000
MAX_CELL_CHARACTERS = 400  # the largest float, written out in full
USE_PRIVATE = "Medals were given on the private one, and its scores differ."

_SCORE_COLUMNS = ("PrivateScore", "Score", "PublicScore")  # in order of preference
_RANK = re.compile(r"[#=]?(\d{1,9}|\d{1,3}[,.'’\s]\d{3})(?:[.,]0?0?|st|nd|rd|th|=)?")
_SAYS_PUBLIC = re.compile(r"public[\W_]*(?:leaderboard|lb|score|\.csv)", re.IGNORECASE)


@dataclass(frozen=True)
class Leaderboard:
    scores: list[float]
    notices: list[str] = field(default_factory=list)


class Standing(NamedTuple):
    """A row's cells, None where there is no such column."""

    place: str  # where it stands, for messages
    score: str
    rank: str | None = None
    team: str | None = None


def read_leaderboard(file: BinaryIO) -> Leaderboard:
    """The scores by rank where the file has ranks, otherwise in its order."""
    with opened_text(file, max_bytes=MAX_LEADERBOARD_BYTES, member="private") as (text, name):
        table = Table(text)
        try:
            table.find_header([*_SCORE_COLUMNS, "Rank", "TeamId"])
        except KaggleError:
            column, standings = "", _lone_column(table)
        else:
            column = next(iter(table.columns([], _SCORE_COLUMNS)), "Score")
            standings = _standings(table, column)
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
    return leaderboard_of(standings, notices[:1], table.separator)


def leaderboard_of(
    standings: list[Standing], notices: list[str], separator: str = ","
) -> Leaderboard:
    if len(standings) > MAX_TEAMS:
        raise KaggleError(f"The leaderboard has more than the limit of {MAX_TEAMS:,} teams.")
    scored = [standing for standing in standings if not is_missing(standing.score)]
    if unscored := len(standings) - len(scored):
        notices.append(f"{counted(unscored, 'team')} without a score: left out.")
    # Kaggle's download lists the hosts' own benchmarks at rank 0.
    teams = [standing for standing in scored if standing.team is None or standing.rank != "0"]
    if benchmarks := len(scored) - len(teams):
        notices.append(f"{counted(benchmarks, 'benchmark')} at rank 0: left out.")
    _refuse_repeats(teams)
    if any(standing.rank for standing in teams):
        teams.sort(key=_rank)
    scores = parse_scores({team.place: team.score for team in teams}, notices, separator)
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


def _standings(table: Table, column: str) -> list[Standing]:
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
        row = {name: _cell(cells[at : at + 1]) for name, at in columns.items()}
        standings.append(
            Standing(f"Line {line:,}", row[column], row.get("Rank"), row.get("TeamId"))
        )
    return standings


def _lone_column(table: Table) -> list[Standing]:
    """Scores under any heading, or none."""
    rows = list(islice(table.rows(), MAX_TEAMS + 2))
    first_row = _cell(rows[0][1]) if rows else ""
    if rows and len(rows[0][1]) == 1 and not is_number(first_row):
        del rows[0]
    standings = [Standing(f"Line {line:,}", _cell(cells)) for line, cells in rows]
    has_ranks = all(len(cells) > 1 and cells[0] == str(n) for n, (_, cells) in enumerate(rows, 1))
    if has_ranks or not is_number(standings[0].score):
        raise KaggleError(
            "The file needs a header with a `score` column, or must hold nothing but scores. "
            f"Its first row is {quoted(first_row)}."
        )
    return standings


def _cell(pieces: list[str]) -> str:
    text = mended(",".join(pieces)).strip()
    return text if len(text) <= MAX_CELL_CHARACTERS else text[:MAX_CELL_CHARACTERS] + "…"


def _rank(standing: Standing) -> int:
    found = _RANK.fullmatch(standing.rank or "")
    if not found:
        raise KaggleError(f"{standing.place}: the rank {quoted(standing.rank)} is no whole number.")
    return int(re.sub(r"\D", "", found[1]))


def _refuse_repeats(standings: list[Standing]) -> None:
    first_places: dict[str, str] = {}
    for place, _, _, team in standings:
        if team and (first := first_places.setdefault(team, place)) != place:
            raise KaggleError(
                f"{place} repeats team {quoted(team)} of {first.lower()}. A leaderboard has one "
                "row for each team; this may be the public board's history of submissions."
            )
