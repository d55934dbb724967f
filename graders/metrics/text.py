"""How far predicted text is from the answer, in characters, words or numbered items."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from graders import limits
from graders.aligned import Aligned
from graders.cells import Cells
from graders.errors import GradingFault
from graders.lazy import pl
from graders.metrics.cell_kinds import SPACE
from graders.registry import cell_kind, check, metric

INTEGER = r"[+-]?[0-9]+"

_ANY_TEXT = {"name": "text", "optional": True}
_BLOCK_ROWS = 2**14

_text_metric = partial(metric, predicted=_ANY_TEXT, truth=_ANY_TEXT, checks=["text-length"])


@_text_metric("levenshtein", lower_is_better=True, perfect=0)
def levenshtein(rows: Aligned) -> float:
    """Mean Levenshtein distance, in code points: 0 is best, with no upper bound."""
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    # In blocks, so that the columns never exist whole as Python strings.
    edits = sum(
        _total_edits(
            truth.slice(start, _BLOCK_ROWS).to_list(), predicted.slice(start, _BLOCK_ROWS).to_list()
        )
        for start in range(0, len(truth), _BLOCK_ROWS)
    )
    return edits / len(truth)


@metric(
    "sequence-error-rate",
    lower_is_better=True,
    perfect=0,
    predicted="integer-sequence",
    truth="integer-sequence",
)
def sequence_error_rate(rows: Aligned) -> float:
    """Sequence error rate: 0 is best, with no upper bound.

    The items to insert, delete or replace over all rows, per item of the answers.
    """
    truth = [cell.split() for cell in rows.truth.to_series()]
    if not any(truth):
        raise GradingFault("Every sequence in the answers is empty.")
    predicted = [cell.split() for cell in rows.predicted.to_series()]
    return _total_edits(truth, predicted) / sum(map(len, truth))


@_text_metric("word-jaccard", lower_is_better=False, perfect=1)
def word_jaccard(rows: Aligned) -> float:
    """Mean Jaccard index of the sets of lower-case words: 1 is best and 0 is worst.

    A row scores |T ∩ P| / |T ∪ P|, or 0 if both sets are empty.
    """
    # Python defines case and white space here, and polars does not quite agree with it.
    total = 0.0
    for truth, predicted in zip(rows.truth.to_series(), rows.predicted.to_series(), strict=True):
        expected, given = set(truth.lower().split()), set(predicted.lower().split())
        total += len(expected & given) / max(len(expected | given), 1)
    return total / rows.truth.height


@cell_kind("integer-sequence")
def integer_sequence(cells: Cells) -> pl.Series:
    """Integers between white space, as text with each in its plainest spelling."""
    written = bounded_text(cells, missing_words=False)
    malformed = ~written.str.contains(rf"^{SPACE}*(?:{INTEGER}(?:{SPACE}+|$))*$")
    cells.refuse(malformed, "not a list of whole numbers separated by spaces")
    return normalize_integers(written.set(malformed.fill_null(True), None))


@check("text-length")
def text_length(rows: Aligned, *, characters: int = limits.MAX_TEXT_CHARACTERS) -> None:
    for column in rows.predicted.select(pl.col(pl.String)):
        rows.refuse(
            column.str.len_chars() > characters,
            f"more than the limit of {characters:,} characters in `{column.name}`",
        )


def bounded_text(cells: Cells, *, missing_words: bool) -> pl.Series:
    """Text to be parsed: empty where missing, and null where refused for its length."""
    written = cells.text(missing_words=missing_words).fill_null("")
    too_long = written.str.len_chars() > limits.MAX_TEXT_CHARACTERS
    cells.refuse(too_long, f"longer than the limit of {limits.MAX_TEXT_CHARACTERS:,} characters")
    return written.set(too_long, None)


def normalize_integers(text: pl.Series) -> pl.Series:
    """Respell `+07` as `7` and `-0` as `0`. As text, integers of any size stay exact."""
    unpadded = text.str.replace_all(r"\+0*([0-9])|(?-u:\b)0+([0-9])", "${1}${2}")
    return unpadded.str.replace_all("-0", "0", literal=True)


def _total_edits(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> int:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    return int(cpdist(truth, predicted, scorer=Levenshtein.distance, workers=-1).sum())
