"""The row checks that many families share. A cell that was already refused is null here."""

from __future__ import annotations

from collections.abc import Sequence

from graders.aligned import Aligned
from graders.registry import check


@check("sums-to-one")
def sums_to_one(rows: Aligned, *, tolerance: float) -> None:
    totals = rows.predicted.sum_horizontal(ignore_nulls=False)
    rows.refuse(
        (totals - 1).abs() > tolerance,
        f"probabilities that do not sum to 1 (within {tolerance:g})",
        showing=totals.round(9),
    )


@check("sum-rounds-to-one")
def sum_rounds_to_one(rows: Aligned, *, decimals: int) -> None:
    totals = rows.predicted.sum_horizontal(ignore_nulls=False)
    rows.refuse(
        totals.round(decimals) != 1,
        f"probabilities that do not sum to 1 (to {decimals} decimals)",
        showing=totals.round(decimals + 3),
    )


@check("present")
def present(rows: Aligned, *, columns: Sequence[str]) -> None:
    """For `optional` numbers, which may be missing only on rows that are not scored."""
    for column in columns:
        rows.refuse(rows.predicted[column].is_null(), f"no number in `{column}`")
