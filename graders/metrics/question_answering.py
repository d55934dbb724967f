"""Metrics for questions with any number of accepted answers. With none, a blank is right."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from graders.aligned import Aligned
from graders.cells import Cells
from graders.errors import GradingFault
from graders.lazy import pl
from graders.metrics.cell_kinds import SPACE
from graders.metrics.text import INTEGER, bounded_text, normalize_integers
from graders.registry import answer_reader, cell_kind, metric
from graders.units import MIB

_READ_BUFFER_BYTES = MIB
_DECODER = json.JSONDecoder()


@metric(
    "answer-accuracy", lower_is_better=False, perfect=1, predicted="span-or-yes-no", truth="as-read"
)
def answer_accuracy(rows: Aligned) -> float:
    """Accuracy of answers: 1 is best and 0 is worst.

    A row is right if it has an accepted answer, or a blank where there is none.
    """
    _, wrong = _count_outcomes(rows)
    return 1 - wrong / rows.truth.height


@metric("answer-f1", lower_is_better=False, perfect=1, predicted="span-or-yes-no", truth="as-read")
def answer_f1(rows: Aligned) -> float:
    """F1 of answers, counting a wrong row as one FP or one FN: 1 is best and 0 is worst."""
    hits, wrong = _count_outcomes(rows)
    return 2 * hits / max(2 * hits + wrong, 1)


@cell_kind("span-or-yes-no")
def span_or_yes_no(cells: Cells) -> pl.Series:
    """`start:end`, `YES`, `NO` or the empty string, each in its plainest spelling."""
    written = bounded_text(cells, missing_words=True)
    span = rf"{INTEGER}{SPACE}*:{SPACE}*{INTEGER}"
    malformed = ~written.str.contains(rf"^{SPACE}*(?:{span}|YES|NO)?{SPACE}*$")
    cells.refuse(malformed, "not blank, `YES`, `NO` or one span such as `3:9`")
    accepted = written.set(malformed.fill_null(True), None)
    return normalize_integers(accepted.str.replace_all(f"{SPACE}+", ""))


@answer_reader("natural-questions")
def natural_questions(path: Path) -> pl.DataFrame:
    """A long and a short row for each line of JSON, with the list of its accepted answers."""
    rows: list[tuple[str, list[str]]] = []
    with path.open("rb", buffering=_READ_BUFFER_BYTES) as lines:
        for number, line in enumerate(lines, start=1):
            if line.isspace():
                continue
            try:
                rows += _question_rows(line)
            except (ValueError, LookupError, TypeError) as error:
                raise GradingFault(f"Line {number:,} of {path} is unusable: {error!r}") from error
    if not rows:
        raise GradingFault(f"The answers at {path} hold no question.")
    schema = pl.Schema({"example_id": pl.String(), "PredictionString": pl.List(pl.String)})
    return pl.DataFrame(rows, schema=schema, orient="row")


def _count_outcomes(rows: Aligned) -> tuple[int, int]:
    """How many rows hold an accepted answer, and how many are wrong."""
    accepted, predicted = rows.truth.to_series(), rows.predicted.to_series()
    hits = int(pl.select(pl.lit(accepted).list.contains(pl.lit(predicted))).to_series().sum())
    right_blanks = int(((predicted == "") & (accepted.list.len() == 0)).sum())
    return hits, len(predicted) - hits - right_blanks


def _question_rows(line: bytes) -> list[tuple[str, list[str]]]:
    question, annotation = _json_field(line, "example_id"), _json_field(line, "annotations")[0]
    long = annotation["long_answer"]
    short = [_format_span(answer) for answer in annotation["short_answers"]]
    if annotation["yes_no_answer"] != "NONE":
        short.append(annotation["yes_no_answer"])
    return [
        (f"{question}_long", [] if long["start_token"] == -1 else [_format_span(long)]),
        (f"{question}_short", short),
    ]


def _json_field(line: bytes, name: str) -> Any:
    """One field of an object, without parsing the whole document that lies beside it."""
    # Quotes within strings are escaped, so this can only be a key.
    _, key, rest = line.rpartition(f'"{name}":'.encode())
    if not key:
        return json.loads(line)[name]
    return _DECODER.raw_decode(rest.decode().lstrip())[0]


def _format_span(answer: dict[str, int]) -> str:
    return f"{answer['start_token']:d}:{answer['end_token']:d}"
