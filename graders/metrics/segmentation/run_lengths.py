"""Masks written as `start length start length ...`, with pixels numbered from 1.

They are scored as runs, so that the cost follows the length of a file and not the size of its
images.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from graders import limits
from graders.cells import Cells
from graders.lazy import Booleans, Integers, np, pl
from graders.metrics.cell_kinds import normalize_spaces
from graders.registry import cell_kind

# Bytes or numbers handled at a time: temporary arrays stay small whatever the file's size.
BATCH_SIZE = 2**20

_LARGEST_NUMBER = 2**63 - 1
_FAULTS = {
    "not_whole": "a mask with something other than whole numbers",
    "unpaired": "a mask with an odd count of numbers, not `start length` pairs,",
    "below_one": "a mask with a start or length below 1 (pixels are numbered from 1)",
    "descending": "a mask with a start smaller than the one before it",
}


@cell_kind("run-lengths")
def run_lengths(cells: Cells, *, optional: bool = True, empty: str | None = None) -> pl.Series:
    """Lists of integers.

    An empty mask is written as spaces, as the word `empty`, or as a missing cell if `optional`.
    """
    text = cells.text(missing_words=True)
    if empty is not None:
        text = text.set((text == empty).fill_null(False), " ")
    if optional:
        text = text.fill_null("")
    else:
        spelling = repr(empty) if empty else "one space"
        cells.refuse(text.is_null(), f"empty or missing (write {spelling} for no pixels)")
    text = _limit_runs(cells, normalize_spaces(text))
    parsed = pl.concat([_parse_masks(text[rows]) for rows in batches(text.str.len_bytes())])
    for name, fault in _FAULTS.items():
        excerpts = parsed[name].alias(cells.column)
        replace(cells, values=excerpts).refuse(excerpts.is_not_null(), fault)
    return parsed["mask"]


def batches(sizes: pl.Series) -> Iterator[slice]:
    """Consecutive rows whose sizes add up to about `BATCH_SIZE`."""
    totals = sizes.fill_null(0).cast(pl.Int64).cum_sum().to_numpy()
    cuts = np.flatnonzero(np.diff(totals // BATCH_SIZE)) + 1
    return (slice(*edges) for edges in pairwise([0, *cuts.tolist(), len(sizes)]))


@dataclass(frozen=True)
class RunLengths:
    """The `start length` pairs of a column of masks, and the row that each is on."""

    rows: Integers
    starts: Integers
    lengths: Integers

    @classmethod
    def from_masks(cls, masks: pl.Series) -> RunLengths:
        counts = masks.list.len().fill_null(0).to_numpy() // 2
        numbers = masks.explode(empty_as_null=False, keep_nulls=False).to_numpy()
        return cls(np.repeat(np.arange(len(masks)), counts), numbers[::2], numbers[1::2])

    def mark_against_previous(self, holds: Booleans) -> Booleans:
        """Mark the runs for which a comparison with the one before holds, within a row."""
        marked = np.zeros(len(self.rows), dtype=bool)
        marked[1:] = holds & (self.rows[1:] == self.rows[:-1])
        return marked

    def excerpts(self, marked: Booleans, row_count: int) -> pl.Series:
        """Each row's first marked run as text, or null, since a whole mask is too long to show."""
        shown = pl.Series(dtype=pl.String).clear(row_count)
        if not marked.any():
            return shown
        positions = np.flatnonzero(marked)
        first = positions[np.diff(self.rows[positions], prepend=-1) > 0]
        pairs = pl.DataFrame({"start": self.starts[first], "length": self.lengths[first]})
        text = pairs.select(pl.concat_str(pl.all(), separator=" ")).to_series()
        return shown.scatter(self.rows[first], text)

    def to_intervals(self, origins: Integers, pixels: Integers) -> Intervals:
        """Cut each row's runs to its count of `pixels`, and move them to its origin on one line."""
        # In place, since fresh arrays of millions of runs cost more than the arithmetic.
        begins, ends = self.starts - 1, pixels[self.rows]
        np.minimum(begins, ends, out=begins)
        ends -= begins
        np.minimum(ends, self.lengths, out=ends)
        begins += origins[self.rows]
        ends += begins
        return Intervals(begins, ends)


@dataclass(frozen=True)
class Intervals:
    """Half-open intervals on a line. All methods but `merge` need them ordered and disjoint."""

    begins: Integers
    ends: Integers

    @property
    def area(self) -> int:
        return int((self.ends - self.begins).sum())

    def merge(self) -> Intervals:
        """The union of intervals that may overlap and come in any order."""
        if not len(self.begins):
            return self
        begins, ends = np.sort(self.begins), np.sort(self.ends)
        gaps = begins[1:] > ends[:-1]
        return Intervals(begins[np.append(True, gaps)], ends[np.append(gaps, True)])

    def covered_before(self, positions: Integers) -> Integers:
        """How many of the pixels lie before each position."""
        totals = np.append(0, np.cumsum(self.ends - self.begins))
        begun = np.searchsorted(self.begins, positions)
        overshoot = np.maximum(np.append(0, self.ends)[begun] - positions, 0)
        covered: Integers = totals[begun] - overshoot
        return covered

    def shared_before(self, other: Intervals, positions: Integers) -> Integers:
        """How many pixels of both lie before each position. No run of ours may span one."""
        before_end, before_begin = other.covered_before(np.stack([self.ends, self.begins]))
        totals = np.append(0, np.cumsum(before_end - before_begin))
        return totals[np.searchsorted(self.begins, positions)]

    def to_dense(self, length: int) -> Booleans:
        edges = np.column_stack([self.begins, self.ends]).ravel()
        stretches = np.diff(edges, prepend=0, append=length)
        inside = np.zeros(len(stretches), dtype=bool)
        inside[1::2] = True
        return np.repeat(inside, stretches)


def _limit_runs(cells: Cells, text: pl.Series) -> pl.Series:
    limit = limits.MAX_RUNS_PER_ROW
    if not (text.str.len_bytes() > 4 * limit).any():  # a run takes four bytes or more
        return text
    too_long = (text.str.count_matches(" ", literal=True) >= 2 * limit).fill_null(False)
    cells.refuse(too_long, f"a mask with more than the limit of {limit:,} runs")
    return text.set(too_long, None)


def _parse_masks(text: pl.Series) -> pl.DataFrame:
    """Each row's mask, null if it has a fault, and for each fault the text that shows it."""
    no_pixels = (text == "").fill_null(False)
    tokens = text.set(no_pixels, None).str.split(" ")
    numbers, not_whole = _whole_numbers(tokens)
    unpaired = not_whole.is_null() & (numbers.list.len() % 2 == 1).fill_null(False)
    masks = _null_unless(numbers, not_whole.is_null() & ~unpaired)

    runs = RunLengths.from_masks(masks)
    below_one = runs.excerpts((runs.starts < 1) | (runs.lengths < 1), len(text))
    descending = runs.excerpts(
        runs.mark_against_previous(runs.starts[1:] < runs.starts[:-1]), len(text)
    )
    masks = _null_unless(masks, below_one.is_null() & descending.is_null())
    return pl.select(
        mask=pl.when(no_pixels).then(pl.lit([], dtype=masks.dtype)).otherwise(masks),
        not_whole=not_whole,
        unpaired=_null_unless(text, unpaired),
        below_one=below_one,
        descending=descending,
    )


def _whole_numbers(tokens: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each row's numbers, and its first token that is not a number."""
    numbers = tokens.cast(pl.List(pl.Int64), strict=False)
    if not numbers.explode(empty_as_null=False, keep_nulls=False).has_nulls():
        return numbers, pl.Series(dtype=pl.String).clear(len(tokens))
    # A number too large for 64 bits is still a number, and lies past the end of any image.
    token = pl.element()
    too_large = pl.when(token.str.contains(r"^\+?[0-9]+$")).then(pl.lit(_LARGEST_NUMBER))
    number = token.cast(pl.Int64, strict=False).fill_null(too_large)
    return tokens.list.eval(number), tokens.list.eval(token.filter(number.is_null())).list.first()


def _null_unless(values: pl.Series, where: pl.Series) -> pl.Series:
    return values if where.all() else pl.select(pl.when(where).then(values)).to_series()
