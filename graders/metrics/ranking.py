"""Metrics over an ordered list of items per row."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graders.aligned import Aligned
from graders.cells import Cells
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.metrics.cell_kinds import count_words, note_foreign_labels, split_words, word_list
from graders.registry import cell_kind, check, metric

if TYPE_CHECKING:
    from numpy.typing import NDArray


@cell_kind("unpadded-id-list")
def unpadded_id_list(cells: Cells) -> pl.Series:
    """An optional `word-list`, for answers whose ids were stored without leading zeros."""
    lists = word_list(cells, optional=True)
    if not lists.str.contains(r"(?:^| )0[0-9]").any():
        return lists
    if lists.str.contains(r"^[0-9]+$").all():
        cells.report.note("Every row holds a single number, so leading zeros were ignored.")
        return lists.str.replace(r"^0+([0-9])", "$1")
    cells.report.note(
        f"Some ids in `{cells.column}` have leading zeros. This version of the grader compares "
        "them as text with ids that have none, so they never match: remove the zeros."
    )
    return lists


@check("same-items")
def same_items(rows: Aligned) -> None:
    """Require each list to be a reordering of its answer. Only the answer's order is secret."""
    truth, predicted = rows.truth.to_series(), rows.predicted.to_series()
    counts = count_words(predicted)
    miscounted = counts != count_words(truth)
    rows.refuse(miscounted, f"too few or too many items in `{predicted.name}`", showing=counts)
    # With equal counts, a repeated or foreign item leaves one of the answer's items out.
    comparable = (~miscounted).fill_null(False)
    expected, given = (split_words(lists.set(~comparable, None)) for lists in (truth, predicted))
    absent = expected.join(given, on=["row", "word"], how="anti")
    rows.refuse(
        pl.Series(np.bincount(absent["row"].to_numpy(), minlength=len(truth)) > 0),
        f"an item in `{predicted.name}` that is repeated or is not one of that row's",
    )


@metric(
    "map-at-k",
    lower_is_better=False,
    perfect=1,
    predicted={"name": "word-list", "optional": True},
    truth="word-list",
)
def map_at_k(rows: Aligned, *, k: int, ignore_leading_zeros: bool = False) -> float:
    """Mean average precision of the first `k` guesses: 1 is best and 0 is worst.

    Repeated and empty guesses use up a rank.
    """
    if k < 1:
        raise GradingFault("The option `k` of 'map-at-k' must be at least 1.")
    truth = split_words(rows.truth.to_series())
    guesses = _first_guesses(rows.predicted.to_series(), k)
    if ignore_leading_zeros:
        unpadded = pl.col("word").str.strip_chars_start("0")
        truth, guesses = truth.with_columns(unpadded), guesses.with_columns(unpadded)
    truth = truth.unique()
    hits = (
        guesses.join(truth, on=["row", "word"], how="semi")
        .group_by("row", "word")
        .agg(pl.col("rank").min())
        .sort("row", "rank")
    )
    if hits.is_empty():
        note_foreign_labels(rows.report, truth["word"], guesses["word"])
    hit_rows = hits["row"].to_numpy()
    hits_so_far = np.arange(1, hits.height + 1) - np.searchsorted(hit_rows, hit_rows)
    precisions = hits_so_far / hits["rank"].to_numpy()
    sums = np.bincount(hit_rows, weights=precisions, minlength=rows.truth.height)
    relevant = np.bincount(truth["row"].to_numpy(), minlength=rows.truth.height)
    return float(np.mean(sums / relevant.clip(1, k)))


@metric(
    "pooled-kendall-tau",
    lower_is_better=False,
    perfect=1,
    predicted="word-list",
    truth="word-list",
    checks=["same-items"],
)
def pooled_kendall_tau(rows: Aligned) -> float:
    """Kendall's tau, pooled over rows: 1 is best and −1 is worst.

    1 − 4·Σ inversions / Σ n(n − 1), with both sums over all rows.
    """
    truth = split_words(rows.truth.to_series()).with_row_index("place")
    given = split_words(rows.predicted.to_series())
    places = given.join(truth, on=["row", "word"], maintain_order="left")["place"].to_numpy()
    lengths = np.bincount(truth["row"].to_numpy())
    ordered_pairs = int(lengths @ (lengths - 1))
    if len(places) != truth.height or not ordered_pairs:
        raise GradingFault("The answers must list each item once, and two or more on some row.")
    # Places rise from row to row, so the whole file's inversions are those within its rows.
    return 1 - 4 * _count_inversions(places.astype(np.int32)) / ordered_pairs


def _first_guesses(lists: pl.Series, k: int) -> pl.DataFrame:
    """(`row`, `rank`, `word`) for the pieces between single spaces. Later ones are never split."""
    pieces = lists.str.splitn(" ", k + 1).struct.unnest().get_columns()[:k]
    guesses = pl.concat(
        words.to_frame("word").with_row_index("row").with_columns(rank=rank)
        for rank, words in enumerate(pieces, start=1)
    )
    return guesses.filter(pl.col("word") != "")


def _count_inversions(permutation: NDArray[np.int32]) -> int:
    """Radix sort from the highest bit: a pair is counted at the first bit where it differs."""
    values, inversions = permutation, 0
    indices = np.arange(len(values), dtype=np.int32)
    for shift in reversed(range((len(values) - 1).bit_length())):
        # Values that agree above this bit lie together, from the index that those bits spell.
        starts = values >> (shift + 1) << (shift + 1)
        bits = (values >> shift) & 1
        ones_before = np.cumsum(bits, dtype=np.int32) - bits
        ones_before -= ones_before[starts]
        inversions += int((ones_before * (1 - bits)).sum(dtype=np.int64))
        targets = np.where(bits, starts + (1 << shift) + ones_before, indices - ones_before)
        partitioned = np.empty_like(values)
        partitioned[targets] = values
        values = partitioned
    return inversions
