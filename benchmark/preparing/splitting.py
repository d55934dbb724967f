"""Which rows go to which part, and in what order.

Only `RandomState.permutation` is drawn from. NumPy has frozen its stream, so a recipe gives the
same split under every version.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, TypeAlias

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.recipe import SECRET_SEED_BITS, Split
from benchmark.preparing.rows import Rows
from benchmark.preparing.times import read_times
from graders.lazy import np, pl
from graders.report import column_names, counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

Integers: TypeAlias = "NDArray[np.int64]"

MIN_PART_ROWS = 2
MAX_MISS = 2  # the factor by which whole groups or times may move the size of the test part


def generator(split: Split, secret_seed: int | None) -> np.random.RandomState:
    if split.seed is not None:
        return np.random.RandomState(split.seed)
    if secret_seed is None or not 0 <= secret_seed < 2**SECRET_SEED_BITS:
        raise PreparationError(
            f"The recipe's seed is secret, so one of up to {SECRET_SEED_BITS} bits must be given."
        )
    words = [secret_seed >> shift & 0xFFFFFFFF for shift in range(0, SECRET_SEED_BITS, 32)]
    return np.random.RandomState(words)


def given_order(rows: Rows, split: Split, random: np.random.RandomState) -> Integers:
    count = rows.frame.height
    if count < MIN_PART_ROWS:
        raise PreparationError(f"{rows.name} has too few rows: a part needs {MIN_PART_ROWS}.")
    return random.permutation(count) if split.shuffle else np.arange(count)


def split_rows(
    rows: Rows, split: Split, random: np.random.RandomState, notices: list[str]
) -> tuple[Integers, Integers]:
    """The positions of the training rows and of the test rows."""
    count = rows.frame.height
    wanted = math.ceil(split.test_fraction * count)
    _check_sizes(rows, wanted)
    order = random.permutation(count)
    if split.column is None:  # scikit-learn's train_test_split, which upstream uses
        in_test = np.arange(count) < wanted
    elif split.method == "stratified":
        in_test = _stratified(rows, split.column, order, wanted, notices)
        # A class's first rows were taken, which would put rare classes at the end of the part.
        again = random.permutation(count)
        order, in_test = order[again], in_test[again]
    elif split.method == "grouped":
        in_test = _grouped(rows, split.column, random, wanted, notices)[order]
    else:
        times = read_times(rows, split.column, split.time_format).to_numpy()
        order = order[np.argsort(times[order], kind="stable")]  # equal times stay shuffled
        latest_first = np.unique(times, return_counts=True)[1][::-1]
        taken = _nearest_cut(latest_first, wanted, rows, split.column, notices)
        in_test = np.arange(count) >= count - latest_first[:taken].sum()
    train, test = order[~in_test], order[in_test]
    _check_sizes(rows, len(test))
    return (train, test) if split.shuffle else (np.sort(train), np.sort(test))


def _check_sizes(rows: Rows, test_rows: int) -> None:
    count = rows.frame.height
    if min(test_rows, count - test_rows) < MIN_PART_ROWS:
        raise PreparationError(
            f"{rows.name} has too few rows: {test_rows:,} of its {count:,} would be for testing, "
            f"and each part needs {MIN_PART_ROWS}. Add rows, or change `split.test_fraction`."
        )


def _codes(rows: Rows, column: str) -> Integers:
    values = rows.filled(column, "The split needs a value on every row.")
    return (values.str.strip_chars().rank("dense").cast(pl.Int64) - 1).to_numpy()


def _stratified(
    rows: Rows, column: str, order: Integers, wanted: int, notices: list[str]
) -> NDArray[np.bool_]:
    classes = _codes(rows, column)
    sizes = np.bincount(classes)
    advice = "Stratify by a column with larger classes, or split at random."
    rows.refuse(column, pl.Series(sizes[classes] < 2), "is the only one of its class", advice)
    if len(sizes) > min(wanted, len(order) - wanted):
        raise PreparationError(
            f"{rows.name}: {column_names([column])} has {len(sizes):,} classes, more than a part "
            f"has rows. {advice}"
        )
    quotas, remainders = np.divmod(sizes * wanted, len(order))
    largest_remainders = np.argsort(-remainders, kind="stable")[: wanted - quotas.sum()]
    quotas[largest_remainders] += 1
    quotas = np.minimum(quotas, sizes - 1)
    if absent := int((quotas == 0).sum()):
        notices.append(
            f"{absent:,} of the classes of {column_names([column])} had too few rows for a share "
            "of the test part."
        )
    shuffled = classes[order]
    place_in_class = np.empty_like(order)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    place_in_class[np.argsort(shuffled, kind="stable")] = np.arange(len(order)) - starts
    return np.less(place_in_class, quotas[shuffled])


def _grouped(
    rows: Rows, column: str, random: np.random.RandomState, wanted: int, notices: list[str]
) -> NDArray[np.bool_]:
    groups = _codes(rows, column)
    sizes = np.bincount(groups)
    drawn = random.permutation(len(sizes))
    # A group too large for the test part stays in training, rather than failing by the seed.
    drawn = drawn[np.argsort(sizes[drawn] > MAX_MISS * wanted, kind="stable")]
    return np.isin(groups, drawn[: _nearest_cut(sizes[drawn], wanted, rows, column, notices)])


def _nearest_cut(sizes: Integers, wanted: int, rows: Rows, column: str, notices: list[str]) -> int:
    """How many of these blocks of rows to take whole, to come nearest to the wanted rows."""
    totals = np.cumsum(sizes)[:-1]
    fits = np.flatnonzero((totals * MAX_MISS >= wanted) & (totals <= wanted * MAX_MISS))
    together = f"Rows with the same {column_names([column])} stay together"
    if not len(fits):
        raise PreparationError(
            f"{rows.name}: {together}, and no test part of about {counted(wanted, 'row')} can be "
            f"cut from its {counted(len(sizes), 'value')}. Choose a finer column, or change "
            "`split.test_fraction`."
        )
    best = int(fits[np.abs(totals[fits] - wanted).argmin()])
    if totals[best] != wanted:
        notices.append(f"{together}, so the test part has {totals[best]:,} rows, not {wanted:,}.")
    return best + 1
