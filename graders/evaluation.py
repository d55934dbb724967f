"""Evaluating one submission: read it, align it with the answers, check it and score it."""

from __future__ import annotations

import inspect
import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from graders import lazy
from graders.aligned import Aligned
from graders.answers import Answers, load_answers, order_answers, resolve_targets
from graders.declaration import Grader
from graders.errors import GradingFault, Unreadable
from graders.lazy import np, pl
from graders.matching import (
    HashOrder,
    find_permutation,
    in_same_order,
    match_or_explain,
    normalize_keys,
)
from graders.metrics import CHECKS, METRICS
from graders.parsing import column_types, parse_columns, parse_keys
from graders.reading import Table, read_table
from graders.registry import split_spec
from graders.report import Report, column_names, limit_messages

SCORE_DECIMALS = 5


@dataclass(frozen=True)
class Evaluation:
    score: float | None
    problems: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    # True if any answers would refuse it, so that the refusal reveals no more than `validate` does.
    is_malformed: bool = field(default=False, compare=False)

    @property
    def valid(self) -> bool:
        return not self.problems


def evaluate(grader: Grader, submission: Path, answers: Path) -> Evaluation:
    """Score a submission, or list its problems.

    Raises `GradingFault` for wrong answers or a crash. Its message may quote the answers, so it
    is for operators only.
    """
    return evaluate_with_rows(grader, submission, answers, scoring=True)[0]


def validate(grader: Grader, submission: Path, answers: Path) -> Evaluation:
    """Run the checks of `evaluate` without computing a score. Safe to show to a running agent.

    A file that passes gets a score, so what only some answers would refuse is refused here.
    """
    return evaluate_with_rows(grader, submission, answers, scoring=False)[0]


def evaluate_with_rows(
    grader: Grader, submission: Path, answers: Path, *, scoring: bool
) -> tuple[Evaluation, Aligned | None]:
    """The evaluation, and the aligned rows that it was computed from."""
    submission, answers, report = Path(submission), Path(answers), Report()
    try:
        grader = resolve_targets(grader, answers)
        rows = read_and_check(grader, submission, answers, report)
        is_malformed = bool(report.problems)
        score = _score(grader, rows) if scoring and rows and not report.is_refused else None
    except GradingFault:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise GradingFault(f"The grader crashed: {type(error).__name__}: {error}") from error
    conditional = [each for each in report.conditional_problems if each not in report.problems]
    (report.problems if score is None else report.notices).extend(conditional)
    problems, notices = limit_messages(report.problems), limit_messages(report.notices)
    return Evaluation(score, problems, notices, is_malformed), rows


def read_and_check(
    grader: Grader, submission: Path, answers: Path, report: Report
) -> Aligned | None:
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
        report.has_scored_problem |= bool(_run_checks(grader, replace(rows, report=Report())))
    elif rows is not None:
        _run_checks(grader, rows)
    return rows


def perfect_score(grader: Grader) -> float | None:
    """The score that the answers themselves would get, or None where that is not known."""
    metric = METRICS[grader.metric]
    score = metric.perfect
    if callable(score):
        parameters = inspect.signature(metric.compute).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        score = score({**defaults, **grader.options})
    return None if score is None else _round(score)


def _run_checks(grader: Grader, rows: Aligned) -> list[str]:
    for name, options in map(split_spec, grader.row_checks):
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
        positions = _match_rows(grader, keys, table, answers, ordering, report)
        row_numbers = None if positions is None else table.row_numbers.gather(positions)
    predicted = parse_columns(grader.predicted_kinds, table, report, answers.truth)
    if predicted.width < len(grader.targets):
        return None
    if answers.unscored_keys is not None:
        # Every row is checked, so that the messages do not reveal which ones are scored.
        truth = answers.truth.clear(predicted.height)
        report.conditional_problems += _run_checks(
            grader, Aligned(keys, truth, predicted, table.row_numbers, Report())
        )
    if row_numbers is None:
        return None
    if positions is not None:
        predicted = predicted.rechunk()[positions]  # six times as fast in one piece
    return Aligned(answers.keys, answers.truth, predicted, row_numbers, report)


def _match_rows(
    grader: Grader,
    keys: pl.DataFrame,
    table: Table,
    answers: Answers,
    ordering: Future[HashOrder],
    report: Report,
) -> pl.Series | None:
    given = normalize_keys(keys, repeated=grader.repeated_keys)
    if given.height == answers.keys.height and answers.unscored_keys is None:
        order = HashOrder.from_keys(given)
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
    return None if rows.report.problems else _round(score)


def _round(score: float) -> float:
    return round(score, SCORE_DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
