"""Read masks written as `start length start length ...`, with pixels numbered from 1."""

from __future__ import annotations

from dataclasses import replace

from graders import limits
from graders.cells import Cells
from graders.lazy import pl
from graders.metrics.segmentation.runs import WrittenRuns, batches
from graders.metrics.whitespace import single_spaced
from graders.registry import cell_kind

_LARGEST_NUMBER = 2**63 - 1
_FAULTS = {
    "not_whole": "a mask with something other than whole numbers",
    "unpaired": "a mask with an odd count of numbers, not `start length` pairs,",
    "below_one": "a mask with a start or length below 1 (pixels are numbered from 1)",
    "descending": "a mask with a start smaller than the one before it",
}


@cell_kind("run-lengths")
def run_lengths(cells: Cells, *, optional: bool = True, empty: str | None = None) -> pl.Series:
    """Lists of integers. No pixels: spaces, the word `empty`, or an `optional` missing cell."""
    text = cells.text(missing_words=True)
    if empty is not None:
        text = text.set((text == empty).fill_null(False), " ")
    if optional:
        text = text.fill_null("")
    else:
        spelling = repr(empty) if empty else "one space"
        cells.refuse(text.is_null(), f"empty or missing (write {spelling} for no pixels)")
    text = _within_limit(cells, single_spaced(text))
    parsed = pl.concat([_parse(text[rows]) for rows in batches(text.str.len_bytes())])
    for name, fault in _FAULTS.items():
        excerpts = parsed[name].alias(cells.column)
        replace(cells, values=excerpts).refuse(excerpts.is_not_null(), fault)
    return parsed["mask"]


def _within_limit(cells: Cells, text: pl.Series) -> pl.Series:
    limit = limits.MAX_RUNS_PER_ROW
    if not (text.str.len_bytes() > 4 * limit).any():  # a run takes four bytes or more
        return text
    too_long = (text.str.count_matches(" ", literal=True) >= 2 * limit).fill_null(False)
    cells.refuse(too_long, f"a mask with more than the limit of {limit:,} runs")
    return text.set(too_long, None)


def _parse(text: pl.Series) -> pl.DataFrame:
    """Each row's mask, null if it has a fault, and for each fault the text that shows it."""
    no_pixels = (text == "").fill_null(False)
    tokens = text.set(no_pixels, None).str.split(" ")
    numbers, not_whole = _whole_numbers(tokens)
    unpaired = not_whole.is_null() & (numbers.list.len() % 2 == 1).fill_null(False)
    masks = _only(numbers, not_whole.is_null() & ~unpaired)

    runs = WrittenRuns.of(masks)
    below_one = runs.excerpts((runs.starts < 1) | (runs.lengths < 1), len(text))
    descending = runs.excerpts(runs.against_previous(runs.starts[1:] < runs.starts[:-1]), len(text))
    masks = _only(masks, below_one.is_null() & descending.is_null())
    return pl.select(
        mask=pl.when(no_pixels).then(pl.lit([], dtype=masks.dtype)).otherwise(masks),
        not_whole=not_whole,
        unpaired=_only(text, unpaired),
        below_one=below_one,
        descending=descending,
    )


def _whole_numbers(tokens: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each row's numbers, and its first token that is none."""
    numbers = tokens.cast(pl.List(pl.Int64), strict=False)
    if not numbers.explode(empty_as_null=False, keep_nulls=False).has_nulls():
        return numbers, pl.Series(dtype=pl.String).clear(len(tokens))
    # A number too large for 64 bits is still a number, and lies past the end of any image.
    token = pl.element()
    too_large = pl.when(token.str.contains(r"^\+?[0-9]+$")).then(pl.lit(_LARGEST_NUMBER))
    number = token.cast(pl.Int64, strict=False).fill_null(too_large)
    return tokens.list.eval(number), tokens.list.eval(token.filter(number.is_null())).list.first()


def _only(values: pl.Series, where: pl.Series) -> pl.Series:
    return values if where.all() else pl.select(pl.when(where).then(values)).to_series()
