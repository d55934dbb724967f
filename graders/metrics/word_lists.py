"""Cells that list labels or ids, separated by spaces. Label sets and rankings build on them."""

from __future__ import annotations

from graders import limits
from graders.cells import Cells
from graders.kinds import text
from graders.lazy import pl
from graders.registry import cell_kind

# Python's `str.split` also breaks at these four control characters.
_WORD = r"[^\s\x1c-\x1f]+"
_OTHER_THAN_SPACES = r"[\s\x1c-\x1f--\x20]"


@cell_kind("word-list")
def word_list(cells: Cells, *, optional: bool = False, missing_words: bool = False) -> pl.Series:
    """Text as written. Metrics split it, so rows that are not scored cost next to nothing."""
    values = text(cells, optional=optional, missing_words=missing_words)
    limit = limits.MAX_WORDS_PER_ROW
    too_long = values.str.len_bytes() > 2 * limit
    if too_long.any():
        too_long = values.set(~too_long, None).str.count_matches(_WORD) > limit
        cells.refuse(too_long, f"longer than the limit of {limit:,} items")
    return values.set(too_long.fill_null(False), None)


def count_words(lists: pl.Series) -> pl.Series:
    return lists.str.count_matches(_WORD)


def split_words(lists: pl.Series) -> pl.DataFrame:
    """One (`row`, `word`) for each word between runs of whitespace, in the order written."""
    # Splitting at a literal is several times faster than extracting by pattern.
    spaced = lists.cast(pl.String).str.replace_all(_OTHER_THAN_SPACES, " ")
    words = spaced.str.split(" ").to_frame("word").with_row_index("row").explode("word")
    return words.filter(pl.col("word") != "")
