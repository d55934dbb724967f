"""Metrics over a set of labels per row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.lazy import np, pl
from graders.metrics.word_lists import split_words
from graders.registry import metric
from graders.units import MIB

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LABELS = {"name": "word-list", "optional": True}
_BATCH_BYTES = 8 * MIB


@metric("label-set-f1", lower_is_better=False, predicted=_LABELS, truth=_LABELS)
def label_set_f1(rows: Aligned, *, ignore_unknown_labels: bool = False) -> float:
    """Micro F1: 2·Σ|T ∩ P| / (Σ|T| + Σ|P|). A label is unknown if no row of the answers has it."""
    true_words = split_words(rows.truth.to_series())
    known = pl.Enum(true_words["word"].unique())
    truth = _distinct_pairs(true_words.cast({"word": known}))
    hits, labels = 0, len(truth)
    for words in _words_in_batches(rows.predicted.to_series()):
        coded = words.cast({"word": known}, strict=False)
        predicted = _distinct_pairs(coded.drop_nulls())
        found = np.searchsorted(truth, predicted, "right") - np.searchsorted(truth, predicted)
        hits += int(found.sum())
        labels += len(predicted)
        if not ignore_unknown_labels:
            labels += words.filter(coded["word"].is_null()).unique().height
    return 2 * hits / labels if hits else 0.0


def _distinct_pairs(coded: pl.DataFrame) -> NDArray[np.int64]:
    """Each (row, label) once, packed in an integer and sorted: far faster than joining text."""
    rows, codes = (column.to_physical().to_numpy().astype(np.int64) for column in coded)
    pairs: NDArray[np.int64] = np.sort(rows << 32 | codes)
    return pairs[np.flatnonzero(np.diff(pairs, prepend=-1))]


def _words_in_batches(lists: pl.Series) -> Iterator[pl.DataFrame]:
    """Split words take ten times their text's memory, and a file may list every label per row."""
    batches = lists.str.len_bytes().cast(pl.Int64).cum_sum() // _BATCH_BYTES
    start = 0
    for length in batches.rle().struct.field("len"):
        yield split_words(lists.slice(start, length)).with_columns(pl.col("row") + start)
        start += length
