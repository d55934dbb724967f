"""Pair predictions with the true boxes of their row and label."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from graders.aligned import Aligned
from graders.errors import GradingFault
from graders.lazy import Indices, np, pl
from graders.metrics.detection.box_lists import LABEL, explode_boxes

_PAIRS_PER_BLOCK = 2**18


@dataclass(frozen=True)
class Detections:
    """True and predicted boxes, one per row, sorted by `group`: a number for `row` and `label`.

    Labels are numbered from 0, and predictions with a label that no answer has are left out. Within
    a group, predictions fall in confidence if they have one; all else keeps its order. A true box's
    `position` is its place in the answers as written.
    """

    truth: pl.DataFrame
    predicted: pl.DataFrame
    label_count: int

    @classmethod
    def from_rows(cls, rows: Aligned) -> Detections:
        truth = explode_boxes(rows.truth.to_series()).with_row_index("position")
        predicted = explode_boxes(rows.predicted.to_series())
        if truth.is_empty() or truth[LABEL].has_nulls():
            raise GradingFault("Detection needs answers with boxes, each of them labelled.")
        labels = truth[LABEL].unique().sort()
        predicted = _assign_groups(predicted, labels)
        if "confidence" in predicted:
            predicted = predicted.sort(
                "group", "confidence", descending=[False, True], maintain_order=True
            )
        else:
            predicted = predicted.sort("group", maintain_order=True)
        return cls(
            _assign_groups(truth, labels).sort("group", maintain_order=True), predicted, len(labels)
        )


def pairs_within_groups(
    first: pl.DataFrame, second: pl.DataFrame
) -> Iterator[tuple[Indices, Indices]]:
    """The positions of all pairs that share a `group`, in order and in blocks of bounded size.

    The pairs of one box of `first` are never split between blocks.
    """
    wanted, offered = first["group"].to_numpy(), second["group"].to_numpy()
    starts = np.searchsorted(offered, wanted, side="left")
    counts = np.searchsorted(offered, wanted, side="right") - starts
    before = np.cumsum(counts) - counts
    edges = np.flatnonzero(np.diff(before // _PAIRS_PER_BLOCK)) + 1
    for block in np.split(np.arange(len(wanted)), edges):
        left = np.repeat(block, counts[block])
        if len(left):
            yield left, starts[left] + np.arange(len(left)) - (before[left] - before[left[0]])


def match_greedily(candidates: Iterable[tuple[Indices, Indices]]) -> list[int]:
    """Accept each pair in turn whose two sides are still free; return the first sides."""
    matched: list[int] = []
    taken: set[int] = set()
    for firsts, seconds in candidates:
        # The pairs of one first side are adjacent, so only the latest match can block it.
        for first, second in zip(firsts.tolist(), seconds.tolist(), strict=True):
            if second not in taken and (not matched or matched[-1] != first):
                matched.append(first)
                taken.add(second)
    return matched


def _assign_groups(boxes: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    number = pl.col(LABEL).cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Int64)
    known = boxes.with_columns(number).drop_nulls(LABEL)
    return known.with_columns(group=pl.col("row").cast(pl.Int64) * len(labels) + pl.col(LABEL))
