"""Judge one submission: read, check, align, score."""

from __future__ import annotations

import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from graders import lazy
from graders.aligned import Aligned
from graders.answers import Answers, load_answers, order_answers, with_named_targets
from graders.declaration import Grader
from graders.errors import GradingFault, Unreadable
from graders.lazy import np, pl
from graders.matching import (
    HashOrder,
    comparable,
    find_permutation,
    in_same_order,
    match_or_explain,
)
from graders.parsing import column_types, parse_columns, parse_keys
from graders.reading import Table, read_table
from graders.registry import CHECKS, METRICS, split_use
from graders.report import Report, abridged, column_names

SCORE_DECIMALS = 5


@dataclass(frozen=True)
class Evaluation:
    score: float | None
    problems: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    # It was refused whatever the answers are, so the refusal tells no more than `validate` does.
    is_malformed: bool = field(default=False, compare=False)

    @property
    def valid(self) -> bool:
        return not self.problems


def evaluate(grader: Grader, submission: Path, answers: Path) -> Evaluation:
    """Score a submission, or list its problems.

    Raises `GradingFault` for wrong answers or a crash. Its message may quote the answers, so it
    is for operators only.
    """
    return judge(grader, submission, answers, scoring=True)[0]


def validate(grader: Grader, submission: Path, answers: Path) -> Evaluation:
    """Run the checks of `evaluate` without computing a score. Safe to show to a running agent.

    A file that passes gets a score, so what only some answers would refuse is refused here.
    """
    return judge(grader, submission, answers, scoring=False)[0]


def judge(
    grader: Grader, submission: Path, answers: Path, *, scoring: bool
) -> tuple[Evaluation, Aligned | None]:
    """The evaluation, and the rows that it was made of."""
    submission, answers, report = Path(submission), Path(answers), Report()
    try:
        grader = with_named_targets(grader, answers)
        rows = checked_rows(grader, submission, answers, report)
        is_malformed = bool(report.problems)
        score = _score(grader, rows) if scoring and rows and not report.is_refused else None
    except GradingFault:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise GradingFault(f"The grader crashed: {type(error).__name__}: {error}") from error
    doubts = [doubt for doubt in report.doubts if doubt not in report.problems]
    (report.problems if score is None else report.notices).extend(doubts)
    problems, notices = abridged(report.problems), abridged(report.notices)
    return Evaluation(score, problems, notices, is_malformed), rows


def checked_rows(grader: Grader, submission: Path, answers: Path, report: Report) -> Aligned | None:
    types = column_types(grader, grader.predicted_kinds)
    # Much of reading and ordering a file uses one core, so the two are handled side by side.
    with ThreadPoolExecutor(max_workers=2) as pool:
        pool.submit(lazy.load)
        loading = pool.submit(load_answers, grader, answers)
        ordering = pool.submit(lambda: order_answers(grader, loading.result(), answers))
        try:
            table = read_table(
                submission,
                types,
                report,
                upstream_extra_columns=grader.upstream_extra_columns,
                upstream_orders=grader.upstream_orders,
                aliases=grader.aliases,
            )
        except Unreadable as error:
            report.refuse(str(error))
            rows = None
        else:
            rows = _align(grader, table, loading.result(), ordering, report)
        ordering.result()  # wrong answers are our fault even beside a bad submission
    if rows is not None and loading.result().unscored_keys is not None:
        report.is_doubt_confirmed |= bool(_check(grader, replace(rows, report=Report())))
    elif rows is not None:
        _check(grader, rows)
    return rows


def _check(grader: Grader, rows: Aligned) -> list[str]:
    for name, options in map(split_use, grader.row_checks):
        CHECKS[name](rows, **options)
    return rows.report.problems


def _align(
    grader: Grader, table: Table, answers: Answers, ordering: Future[HashOrder], report: Report
) -> Aligned | None:
    keys = parse_keys(grader, table, report, optional=grader.ignore_unknown_keys)
    row_numbers: pl.Series | None = table.row_numbers
    positions = None
    if keys.width < len(grader.key):
        row_numbers = None
    elif answers.unscored_keys is not None or not in_same_order(answers.keys, keys):
        positions = _positions(grader, keys, table, answers, ordering, report)
        row_numbers = None if positions is None else table.row_numbers.gather(positions)
    predicted = parse_columns(grader.predicted_kinds, table, report)
    if predicted.width < len(grader.targets):
        return None
    if answers.unscored_keys is not None:  # faults are told of every row, lest they single some out
        truth = answers.truth.clear(predicted.height)
        report.doubts += _check(
            grader, Aligned(keys, truth, predicted, table.row_numbers, Report())
        )
    if row_numbers is None:
        return None
    if positions is not None:
        predicted = predicted.rechunk()[positions]  # six times as fast in one piece
    return Aligned(answers.keys, answers.truth, predicted, row_numbers, report)


def _positions(
    grader: Grader,
    keys: pl.DataFrame,
    table: Table,
    answers: Answers,
    ordering: Future[HashOrder],
    report: Report,
) -> pl.Series | None:
    given = comparable(keys, repeated=grader.repeated_keys)
    if given.height == answers.keys.height and answers.unscored_keys is None:
        order = HashOrder.of(given)
        if (positions := find_permutation(ordering.result(), order)) is not None:
            return positions
    return match_or_explain(
        ordering.result().keys,
        given,
        table.row_numbers,
        report,
        label=column_names(list(grader.key)),
        unscored=answers.unscored_keys,
        ignore_unknown=grader.ignore_unknown_keys,
    )


def _score(grader: Grader, rows: Aligned) -> float | None:
    with np.errstate(all="ignore"):
        score = float(METRICS[grader.metric].compute(rows, **grader.options))
    if not math.isfinite(score):
        rows.report.refuse("These predictions have no finite score. Look for extreme values.")
    if rows.report.problems:
        return None
    return round(score, SCORE_DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
