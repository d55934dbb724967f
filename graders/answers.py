"""Loading a competition's answers. Whatever is wrong with them is our fault."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from graders.declaration import EVERY_COLUMN, Grader
from graders.errors import InvalidDeclaration, Unreadable
from graders.lazy import pl
from graders.matching import HashOrder, normalize_keys
from graders.metrics import ANSWER_READERS
from graders.parsing import column_types, parse_columns, parse_keys
from graders.reading import Table
from graders.reading.trusted import (
    SCORED,
    answers_fault,
    read_other_column_names,
    read_trusted_table,
)
from graders.report import Report


@dataclass(frozen=True)
class Answers:
    keys: pl.DataFrame
    truth: pl.DataFrame
    unscored_keys: pl.DataFrame | None


def resolve_targets(grader: Grader, path: Path) -> Grader:
    """The grader, with the target `*` replaced by the names in the answers' header."""
    if EVERY_COLUMN not in grader.targets:
        return grader
    try:
        return replace(grader, targets=tuple(read_other_column_names(path, grader.key)))
    except (Unreadable, OSError, InvalidDeclaration) as error:
        raise answers_fault(path, [str(error)]) from error


def load_answers(grader: Grader, path: Path) -> Answers:
    report = Report()
    table, unscored = _read_table(grader, path, report)
    keys = parse_keys(grader, table, report)
    truth = parse_columns(grader.answer_kinds, table, report)
    if report.problems:
        raise answers_fault(path, report.problems)
    return Answers(keys, truth, unscored)


def order_answers(grader: Grader, answers: Answers, path: Path) -> HashOrder:
    """Prepare the ids for matching. This is also what finds a repeated one."""
    order = HashOrder.from_keys(normalize_keys(answers.keys, repeated=grader.repeated_keys))
    if order.has_repeats():
        raise answers_fault(path, ["An id appears more than once."])
    return order


def _read_table(grader: Grader, path: Path, report: Report) -> tuple[Table, pl.DataFrame | None]:
    try:
        if grader.answer_reader is None:
            types = column_types(grader, grader.answer_kinds)
            return read_trusted_table(path, types, report), None
        frame = ANSWER_READERS[grader.answer_reader](path)
    except (Unreadable, OSError) as error:
        raise answers_fault(path, [str(error)]) from error
    if absent := [name for name in (*grader.key, *grader.answer_kinds) if name not in frame]:
        raise answers_fault(path, [f"The answer reader gave no column {absent[0]!r}."])
    if SCORED not in frame:
        return _with_row_numbers(frame), None
    unscored = parse_keys(grader, _with_row_numbers(frame.filter(~pl.col(SCORED))), report)
    return _with_row_numbers(frame.filter(SCORED)), normalize_keys(unscored, repeated=False)


def _with_row_numbers(frame: pl.DataFrame) -> Table:
    return Table(frame, pl.int_range(1, frame.height + 1, eager=True))
