"""Entries side by side on a suite, each paired against the first."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.pass_at_k import Tally
from benchmark.uncertainty import DECIMALS, Interval, paired_difference
from webapp.boards.models import Standing
from webapp.boards.results import EntryResults
from webapp.competitions.models import CompetitionVersion, Suite
from webapp.competitions.selectors import listed_versions

MAX_COMPARED = 8


@dataclass(frozen=True)
class Cell:
    """Of the seeds that the entry's rates count."""

    medals: int
    seeds: int
    median_score: float | None

    @property
    def rate(self) -> float:
        return 100 * self.medals / self.seeds


@dataclass(frozen=True)
class ComparedCompetition:
    version: CompetitionVersion
    cells: list[Cell]

    @property
    def spread(self) -> float:
        return max(cell.rate for cell in self.cells) - min(cell.rate for cell in self.cells)


@dataclass(frozen=True)
class Pairing:
    """An entry against the first: its rate less the first's, and on how many competitions."""

    standing: Standing
    difference: Interval
    ahead: int
    level: int
    behind: int


class Comparison:
    def __init__(self, suite: Suite, standings: Sequence[Standing]) -> None:
        self.standings = standings
        versions = list(listed_versions().filter(suites=suite))
        columns = [_cells(standing, versions) for standing in standings]
        self.competitions = [
            ComparedCompetition(version, list(cells))
            for version, *cells in zip(versions, *columns, strict=True)
        ]
        self._columns = columns

    def pairings(self) -> list[Pairing]:
        first = self._columns[0]
        pairings = []
        for standing, cells in zip(self.standings[1:], self._columns[1:], strict=True):
            gaps = [mine.rate - theirs.rate for mine, theirs in zip(cells, first, strict=True)]
            ahead, behind = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
            difference = paired_difference(_tallies(cells), _tallies(first))
            pairings.append(
                Pairing(standing, difference, ahead, len(gaps) - ahead - behind, behind)
            )
        return pairings


def _cells(standing: Standing, versions: list[CompetitionVersion]) -> list[Cell]:
    results, ids = EntryResults(standing.entry), [version.pk for version in versions]
    cells = []
    for counted, runs in zip(results.counted_tallies(ids), results.on(ids), strict=True):
        scores = [run.score for run in runs[: counted.runs] if run.score is not None]
        median = round(statistics.median(scores), DECIMALS) if scores else None
        cells.append(Cell(counted.medals, counted.runs, median))
    return cells


def _tallies(cells: list[Cell]) -> list[Tally]:
    return [Tally(cell.seeds, cell.medals) for cell in cells]
