"""The rows that metrics and checks work on."""

from __future__ import annotations

from dataclasses import dataclass

from graders import limits
from graders.lazy import Floats, pl
from graders.report import Report, join_examples, plural, quoted


@dataclass(frozen=True)
class Aligned:
    """Parsed columns in their declared order, with rows in the answers' order."""

    keys: pl.DataFrame
    truth: pl.DataFrame
    predicted: pl.DataFrame
    row_numbers: pl.Series
    report: Report

    def column_pairs(self) -> list[tuple[Floats, Floats]]:
        """(truth, predicted) for each numeric target. Further answer columns are left out."""
        return [
            (truth.cast(pl.Float64).to_numpy(), predicted.cast(pl.Float64).to_numpy())
            for truth, predicted in zip(self.truth, self.predicted, strict=False)
        ]

    def refuse(self, where: pl.Series, fault: str, *, showing: pl.Series | None = None) -> None:
        """Report the rows "with" a fault. Running agents read this: never show the truth."""
        if where.any():
            self.report.refuse(self._describe(where, fault, showing))

    def refuse_if_scored(
        self, where: pl.Series, fault: str, *, scored: pl.Series, showing: pl.Series | None = None
    ) -> None:
        """Report a fault that matters only in `scored` rows, without revealing which those are.

        A file that has the fault in exactly the other rows knows them already, and passes.
        """
        if where.any() and not (where == ~scored).all():
            self.report.conditional_problems.append(self._describe(where, fault, showing))
            self.report.has_scored_problem |= bool((where & scored).any())

    def _describe(self, where: pl.Series, fault: str, showing: pl.Series | None) -> str:
        positions = where.arg_true()
        # Examples follow the submission's order, since the answers' order may follow their values.
        first = positions.gather(self.row_numbers.gather(positions).arg_sort())
        examples = (
            f"row {self.row_numbers[position]:,}"
            + ("" if showing is None else f" ({quoted(showing[position])})")
            for position in first.head(limits.MAX_EXAMPLES)
        )
        count = len(positions)
        return f"{plural(count, 'row')} with {fault}: {join_examples(examples, count)}."
