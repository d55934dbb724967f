"""Load a competition's answers. Whatever is wrong with them is our fault."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from graders.declaration import EVERY_COLUMN, Grader
from graders.errors import GradingFault, InvalidDeclaration, Unreadable
from graders.lazy import pl
from graders.matching import HashOrder, comparable
from graders.parsing import column_types, parse_columns, parse_keys
from graders.reading import Table
from graders.reading.trusted import read_other_names, read_trusted_table
from graders.registry import ANSWER_READERS
from graders.report import Report, abridged

# An answer reader may add this Boolean column. Rows where it is false are known but not
# required: a submission that leaves them out or repeats them still gets its score.
SCORED = "__scored__"


@dataclass(frozen=True)
class Answers:
    keys: pl.DataFrame
    truth: pl.DataFrame
    unscored_keys: pl.DataFrame | None


def with_named_targets(grader: Grader, path: Path) -> Grader:
    """The grader, with the target `*` replaced by the names in the answers' header."""
    if EVERY_COLUMN not in grader.targets:
        return grader
    try:
        return replace(grader, targets=tuple(read_other_names(path, grader.key)))
    except (Unreadable, OSError, InvalidDeclaration) as error:
        raise _fault(path, [str(error)]) from error


def load_answers(grader: Grader, path: Path) -> Answers:
    report = Report()
    table, unscored = _read(grader, path, report)
    keys = parse_keys(grader, table, report)
    truth = parse_columns(grader.answer_kinds, table, report)
    if report.problems:
        raise _fault(path, report.problems)
    return Answers(keys, truth, unscored)


def order_answers(grader: Grader, answers: Answers, path: Path) -> HashOrder:
    """Prepare the ids for matching. This is also what finds a repeated one."""
    order = HashOrder.of(comparable(answers.keys, repeated=grader.repeated_keys))
    if order.has_repeats():
        raise _fault(path, ["An id appears more than once."])
    return order


def read_answer_columns(path: Path, *names: str) -> pl.DataFrame:
    """Columns of a CSV as text, for answer readers to start from."""
    report = Report()
    table = read_trusted_table(path, dict.fromkeys(names, str), report)
    if report.problems:
        raise _fault(path, report.problems)
    return table.frame


def _read(grader: Grader, path: Path, report: Report) -> tuple[Table, pl.DataFrame | None]:
    try:
        if grader.answer_reader is None:
            types = column_types(grader, grader.answer_kinds)
            return read_trusted_table(path, types, report), None
        frame = ANSWER_READERS[grader.answer_reader](path)
    except (Unreadable, OSError) as error:
        raise _fault(path, [str(error)]) from error
    if absent := [name for name in (*grader.key, *grader.answer_kinds) if name not in frame]:
        raise _fault(path, [f"The answer reader gave no column {absent[0]!r}."])
    if SCORED not in frame:
        return _numbered(frame), None
    unscored = parse_keys(grader, _numbered(frame.filter(~pl.col(SCORED))), report)
    return _numbered(frame.filter(SCORED)), comparable(unscored, repeated=False)


def _numbered(frame: pl.DataFrame) -> Table:
    return Table(frame, pl.int_range(1, frame.height + 1, eager=True))


def _fault(path: Path, problems: list[str]) -> GradingFault:
    return GradingFault(f"The answers at {path} cannot be used. {' '.join(abridged(problems))}")
