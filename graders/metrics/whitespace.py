"""White space between the tokens of a cell."""

from __future__ import annotations

from graders.lazy import pl

# What Python splits on: Unicode's white space and four separator controls.
SPACE = r"[\s\x1c-\x1f]"

_IRREGULAR = r"\s{2,}|[^\S ]"


def single_spaced(text: pl.Series) -> pl.Series:
    """Trimmed, with one plain space between tokens."""
    text = text.str.strip_chars()
    return text.str.replace_all(_IRREGULAR, " ") if text.str.contains(_IRREGULAR).any() else text
