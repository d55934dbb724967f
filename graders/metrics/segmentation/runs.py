"""Sets of pixels as runs, so that the cost follows the length of a file and not of its images."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from graders.lazy import np, pl

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Integers = NDArray[np.int64]
    Flags = NDArray[np.bool_]

# Bytes or numbers handled at a time: temporary arrays stay small whatever the file's size.
BATCH_SIZE = 2**20


def batches(sizes: pl.Series) -> Iterator[slice]:
    """Consecutive rows whose sizes add up to about `BATCH_SIZE`."""
    totals = sizes.fill_null(0).cast(pl.Int64).cum_sum().to_numpy()
    cuts = np.flatnonzero(np.diff(totals // BATCH_SIZE)) + 1
    return (slice(*edges) for edges in pairwise([0, *cuts.tolist(), len(sizes)]))


@dataclass(frozen=True)
class WrittenRuns:
    """The `start length` pairs of a column of masks, and the row that each is on."""

    rows: Integers
    starts: Integers
    lengths: Integers

    @classmethod
    def of(cls, masks: pl.Series) -> WrittenRuns:
        counts = masks.list.len().fill_null(0).to_numpy() // 2
        numbers = masks.explode(empty_as_null=False, keep_nulls=False).to_numpy()
        return cls(np.repeat(np.arange(len(masks)), counts), numbers[::2], numbers[1::2])

    def against_previous(self, holds: Flags) -> Flags:
        """Mark the runs for which a comparison with the one before holds, within a row."""
        marked = np.zeros(len(self.rows), dtype=bool)
        marked[1:] = holds & (self.rows[1:] == self.rows[:-1])
        return marked

    def excerpts(self, marked: Flags, row_count: int) -> pl.Series:
        """Each row's first marked run as text, or null, since a whole mask is too long to show."""
        shown = pl.Series(dtype=pl.String).clear(row_count)
        if not marked.any():
            return shown
        positions = np.flatnonzero(marked)
        first = positions[np.diff(self.rows[positions], prepend=-1) > 0]
        pairs = pl.DataFrame({"start": self.starts[first], "length": self.lengths[first]})
        text = pairs.select(pl.concat_str(pl.all(), separator=" ")).to_series()
        return shown.scatter(self.rows[first], text)

    def placed(self, origins: Integers, pixels: Integers) -> Runs:
        """Cut each row's runs to its count of `pixels`, and move them to its origin on one line."""
        # In place, since fresh arrays of millions of runs cost more than the arithmetic.
        begins, ends = self.starts - 1, pixels[self.rows]
        np.minimum(begins, ends, out=begins)
        ends -= begins
        np.minimum(ends, self.lengths, out=ends)
        begins += origins[self.rows]
        ends += begins
        return Runs(begins, ends)


@dataclass(frozen=True)
class Runs:
    """Half-open intervals on a line. All methods but `merged` need them ordered and disjoint."""

    begins: Integers
    ends: Integers

    @property
    def area(self) -> int:
        return int((self.ends - self.begins).sum())

    def merged(self) -> Runs:
        """The union of intervals that may overlap and come in any order."""
        if not len(self.begins):
            return self
        begins, ends = np.sort(self.begins), np.sort(self.ends)
        gaps = begins[1:] > ends[:-1]
        return Runs(begins[np.append(True, gaps)], ends[np.append(gaps, True)])

    def covered_before(self, positions: Integers) -> Integers:
        """How many of the pixels lie before each position."""
        totals = np.append(0, np.cumsum(self.ends - self.begins))
        begun = np.searchsorted(self.begins, positions)
        overshoot = np.maximum(np.append(0, self.ends)[begun] - positions, 0)
        covered: Integers = totals[begun] - overshoot
        return covered

    def shared_before(self, other: Runs, positions: Integers) -> Integers:
        """How many pixels of both lie before each position. No run of ours may span one."""
        before_end, before_begin = other.covered_before(np.stack([self.ends, self.begins]))
        totals = np.append(0, np.cumsum(before_end - before_begin))
        return totals[np.searchsorted(self.begins, positions)]

    def painted(self, length: int) -> Flags:
        edges = np.column_stack([self.begins, self.ends]).ravel()
        stretches = np.diff(edges, prepend=0, append=length)
        inside = np.zeros(len(stretches), dtype=bool)
        inside[1::2] = True
        return np.repeat(inside, stretches)
