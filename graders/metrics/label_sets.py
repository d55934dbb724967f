"""Metrics over a set of labels per row."""

from __future__ import annotations

from collections.abc import Iterator

from graders.aligned import Aligned
from graders.lazy import pl
from graders.metrics.word_lists import split_words
from graders.registry import metric

_LABELS = {"name": "word-list", "optional": True}
_BATCH_BYTES = 8 * 1024**2


@metric("label-set-f1", lower_is_better=False, predicted=_LABELS, truth=_LABELS)
def label_set_f1(rows: Aligned, *, ignore_unknown_labels: bool = False) -> float:
    """Micro F1: 2·Σ|T ∩ P| / (Σ|T| + Σ|P|). A label is unknown if no row of the answers has it."""
    truth = split_words(rows.truth.to_series()).unique()
    known = truth.select("word").unique()
    hits, labels = 0, truth.height
    for predicted in _words_in_batches(rows.predicted.to_series()):
        if ignore_unknown_labels:
            predicted = predicted.join(known, on="word", how="semi")
        predicted = predicted.unique()
        hits += predicted.join(truth, on=["row", "word"], how="semi").height
        labels += predicted.height
    return 2 * hits / labels if hits else 0.0


def _words_in_batches(lists: pl.Series) -> Iterator[pl.DataFrame]:
    """Split words take ten times their text's memory, and a file may list every label per row."""
    batches = lists.str.len_bytes().cast(pl.Int64).cum_sum() // _BATCH_BYTES
    start = 0
    for length in batches.rle().struct.field("len"):
        yield split_words(lists.slice(start, length)).with_columns(pl.col("row") + start)
        start += length
