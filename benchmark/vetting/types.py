"""What the checks are given, and what they report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path

from benchmark.medals import Thresholds
from graders import Grader

MAX_ROWS = 20
MAX_CELL_CHARACTERS = 200
MAX_SUMMARY_CHARACTERS = 1_000


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The competition to be checked."""

    prepared: Path  # holds public/ and private/
    grader: Grader
    answers: str  # relative to `prepared`, like the next three
    sample_submission: str
    train: str | None
    test: str | None
    leaderboard: Sequence[float]  # in the source's order: every team's score, or 101 percentiles
    teams: int
    thresholds: Thresholds


class Verdict(StrEnum):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Finding:
    """One check's result. Its text may quote the answers, so it is for staff only."""

    check: str
    title: str
    verdict: Verdict
    summary: str
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class CheckReport:
    findings: tuple[Finding, ...]
    sample_score: float | None

    def __getitem__(self, check: str) -> Finding:
        return {finding.check: finding for finding in self.findings}[check]


class CannotCheck(Exception):
    """A check does not apply to this data. The message says why."""


class UnusableData(Exception):
    """A file that the competition names is missing or broken. The message says how."""


@dataclass(frozen=True)
class Outcome:
    """A check's result, before it is named and cut to size."""

    verdict: Verdict
    summary: str
    columns: Sequence[str] = ()
    rows: Iterable[Sequence[object]] = ()

    def as_finding(self, check: str, title: str) -> Finding:
        rows = tuple(tuple(map(_format_cell, row)) for row in islice(self.rows, MAX_ROWS))
        summary = _clip(self.summary, MAX_SUMMARY_CHARACTERS)
        columns = tuple(map(_format_cell, self.columns)) if rows else ()
        return Finding(check, title, self.verdict, summary, columns, rows)


def format_score(score: float) -> str:
    """A score with all five of its decimals, and no exponent."""
    return f"{score:,.5f}".rstrip("0").removesuffix(".")


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return format_score(value)
    if isinstance(value, int):
        return f"{value:,}"
    return _clip("" if value is None else str(value), MAX_CELL_CHARACTERS)


def _clip(text: str, limit: int) -> str:
    # A database refuses NUL, and the lone surrogates of a file name that is not UTF-8.
    text = "".join(each if each.isprintable() else " " for each in text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"
