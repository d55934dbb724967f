"""The row checks that many families share. A cell that was already refused is null here."""

from __future__ import annotations

from graders.aligned import Aligned
from graders.registry import check


@check("sums-to-one")
def sums_to_one(rows: Aligned, *, tolerance: float) -> None:
    totals = rows.predicted.sum_horizontal(ignore_nulls=False)
    rows.refuse(
        # Rounded, so that float noise does not decide a sum that lies exactly on the limit.
        (totals - 1).abs().round(13) > tolerance,
        f"probabilities that do not sum to 1 (within {tolerance:g})",
        showing=totals.round(9),
    )
