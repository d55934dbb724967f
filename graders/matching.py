"""Matching the submission's rows with the answers' by id."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from graders import limits
from graders.lazy import np, pl
from graders.report import Report, join_examples, plural, quoted

if TYPE_CHECKING:
    from numpy.typing import NDArray

_POSITION = "position"
_ANSWER = "answer"
# Slices of this many rows stay in the cache and reuse memory, where whole columns claim new pages.
_SLICE_ROWS = 2**16


def normalize_keys(keys: pl.DataFrame, *, repeated: bool) -> pl.DataFrame:
    """Keys under neutral names; if they may repeat, made unique by counting occurrences."""
    keys = pl.DataFrame({f"part{index}": column for index, column in enumerate(keys)})
    if not repeated:
        return keys
    return keys.with_columns(occurrence=pl.int_range(pl.len()).over(keys.columns))


def in_same_order(expected: pl.DataFrame, given: pl.DataFrame) -> bool:
    return expected.height == given.height and all(
        expected[rows].equals(given[rows]) for rows in _slices(expected.height)
    )


@dataclass(frozen=True)
class HashOrder:
    """Keys with their positions in the order of their hashes, which is quick to find.

    Each position is kept in the low bits of its hash, since sorting is far faster than argsort.
    """

    keys: pl.DataFrame
    packed: NDArray[np.uint64]
    low_bits: np.uint64

    @classmethod
    def from_keys(cls, keys: pl.DataFrame) -> HashOrder:
        low_bits = np.uint64((1 << keys.height.bit_length()) - 1)
        packed = np.empty(keys.height, dtype=np.uint64)
        for rows in _slices(keys.height):
            np.bitwise_and(_hashes(keys[rows]), ~low_bits, out=packed[rows])
            packed[rows] |= np.arange(rows.start, rows.stop, dtype=np.uint64)
        packed.sort()
        return cls(keys, packed, low_bits)

    def positions(self, ranks: slice | NDArray[np.intp]) -> NDArray[np.int64]:
        return (self.packed[ranks] & self.low_bits).view(np.int64)

    def has_repeats(self) -> bool:
        earlier, later = self.packed[:-1], self.packed[1:]
        ties = [
            rows.start + np.flatnonzero(earlier[rows] ^ later[rows] <= self.low_bits)
            for rows in _slices(len(later))
        ]
        if not any(map(len, ties)):
            return False
        ranks = np.concatenate(ties)
        tied = np.zeros(self.keys.height, dtype=bool)
        tied[self.positions(ranks)] = tied[self.positions(ranks + 1)] = True
        return bool(self.keys[np.flatnonzero(tied)].is_duplicated().any())


def find_permutation(answers: HashOrder, submitted: HashOrder) -> pl.Series | None:
    """The position of each answer's key among the submitted ones, or None if the keys differ.

    Both sides must have as many keys, and the answers' must be unique.

    Sorting hashes is several times faster than a join. Equal hashes prove nothing, so the keys are
    then compared, and the few that a collision misplaced are joined.
    """
    expected, given = answers.keys, submitted.keys
    guess = np.empty(expected.height, dtype=np.uint32)

    def place(rows: slice) -> None:
        guess[answers.positions(rows)] = submitted.positions(rows)

    _for_each_slice(place, expected.height)
    positions = pl.Series(guess)
    given = given.rechunk()
    misplaced = _differing_rows(expected, given, positions)
    if misplaced.is_empty():
        return positions
    spare = positions.gather(misplaced)
    candidates = given[spare].with_columns(spare.alias(_POSITION))
    found = expected[misplaced].join(candidates, on=expected.columns, maintain_order="left")
    if found.height != len(misplaced) or HashOrder.from_keys(found.drop(_POSITION)).has_repeats():
        return None
    return positions.scatter(misplaced, found[_POSITION])


def match_or_explain(
    expected: pl.DataFrame,
    given: pl.DataFrame,
    row_numbers: pl.Series,
    report: Report,
    *,
    label: str,
    unscored: pl.DataFrame | None,
    ignore_unknown: bool,
) -> pl.Series | None:
    """The position in `given` of each expected key, or None with the differences reported.

    `unscored` keys may be missing or repeated. They are reported like the others, but as
    conditional problems, unless exactly they are missing.
    """
    scored, on = expected.height, expected.columns
    if unscored is not None:
        expected = pl.concat([expected, unscored])
    rows = given.with_row_index(_POSITION)
    if not ignore_unknown:
        rows = rows.drop_nulls()  # an empty id has been refused already, as a cell
    rows = rows.join(expected.with_row_index(_ANSWER), on=on, how="left", maintain_order="left")
    known, unknown = rows.drop_nulls(_ANSWER), rows.filter(pl.col(_ANSWER).is_null())
    if ignore_unknown and unknown.height:
        report.note(f"{plural(unknown.height, 'row')} ignored: their {label} is not scored.")
        unknown = unknown.clear()
    copies = np.bincount(known[_ANSWER].to_numpy(), minlength=expected.height)
    missing = expected.filter(pl.Series(copies == 0))
    repeats = known.filter(pl.Series(copies > 1).gather(known[_ANSWER]))
    repeats = repeats.filter(~pl.col(_ANSWER).is_first_distinct())

    faults = report.problems if unscored is None else report.conditional_problems
    knows_scored = (copies[:scored] == 1).all() and not copies[scored:].any()
    if missing.height and not knows_scored:
        # Sorted, since the answers' order may follow their values.
        first = missing.bottom_k(limits.MAX_EXAMPLES, by=on).sort(on)
        examples = join_examples(map(_format_key, first.iter_rows(named=True)), missing.height)
        faults.append(f"{plural(missing.height, 'id')} missing from {label}: {examples}.")
    if unknown.height:
        report.refuse(
            f"{plural(unknown.height, 'id')} in {label} not in the test set: "
            f"{_format_rows(unknown, row_numbers)}.{_likely_cause(expected, missing, unknown)}"
        )
    if repeats.height:
        faults.append(
            f"{plural(repeats.height, 'id')} repeated in {label}: "
            f"{_format_rows(repeats, row_numbers)}."
        )
    if unknown.height or (copies[:scored] != 1).any():
        report.has_scored_problem = True
        return None
    return known.filter(pl.col(_ANSWER) < scored).sort(_ANSWER)[_POSITION]


def _slices(height: int) -> list[slice]:
    return [slice(row, min(row + _SLICE_ROWS, height)) for row in range(0, height, _SLICE_ROWS)]


def _for_each_slice(work: Callable[[slice], None], height: int) -> None:
    # Random access waits on memory, and neither NumPy nor polars holds the interpreter meanwhile.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(work, _slices(height)))


def _differing_rows(expected: pl.DataFrame, given: pl.DataFrame, positions: pl.Series) -> pl.Series:
    differs = np.zeros(expected.height, dtype=bool)

    def compare(rows: slice) -> None:
        for left, right in zip(expected[rows], given, strict=True):
            differs[rows] |= left.ne_missing(right.gather(positions[rows])).to_numpy()

    _for_each_slice(compare, expected.height)
    return pl.Series(np.flatnonzero(differs))


def _hashes(keys: pl.DataFrame) -> NDArray[np.uint64]:
    return (keys.to_series().hash() if keys.width == 1 else keys.hash_rows()).to_numpy()


def _format_key(row: dict[str, object]) -> str:
    parts = [quoted(value) for name, value in row.items() if name.startswith("part")]
    occurrence = row.get("occurrence")
    again = f" (occurrence {occurrence + 1})" if isinstance(occurrence, int) and occurrence else ""
    return " / ".join(parts) + again


def _format_rows(rows: pl.DataFrame, row_numbers: pl.Series) -> str:
    examples = (
        f"{_format_key(row)} (row {row_numbers[row[_POSITION]]:,})"
        for row in rows.head(limits.MAX_EXAMPLES).iter_rows(named=True)
    )
    return join_examples(examples, rows.height)


def _likely_cause(expected: pl.DataFrame, missing: pl.DataFrame, unknown: pl.DataFrame) -> str:
    text = pl.col(pl.String)
    respellings = {
        "the spaces around them": text.str.strip_chars(),
        "letter case": text.str.to_lowercase(),
        "leading zeros": text.str.strip_chars_start("0"),
        "a file extension or decimal ending": text.str.replace(r"\.\w{1,4}$", ""),
    }
    if missing.height and pl.String in missing.dtypes:
        sample = unknown.head(100)
        for difference, respell in respellings.items():
            left, right = missing.with_columns(respell), sample.with_columns(respell)
            if right.join(left, on=expected.columns, how="anti").is_empty():
                return f" They differ from missing ids only in {difference}."
    if unknown.height > max(expected.height // 2, 1):
        return (
            f" This may be a file for another test set: this one has "
            f"{plural(expected.height, 'row')}."
        )
    return ""
