"""One column of a file on its way through a cell kind."""

from __future__ import annotations

from dataclasses import dataclass

from graders import limits
from graders.lazy import pl
from graders.report import Report, counted, quoted, some_of

# What pandas reads as missing. Ids are never compared with these.
MISSING_WORDS = (
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)


@dataclass(frozen=True)
class Cells:
    values: pl.Series
    row_numbers: pl.Series
    report: Report
    separator: str = ","

    @property
    def column(self) -> str:
        return self.values.name

    def text(self, *, missing_words: bool = False) -> pl.Series:
        """The cells as written; null where empty and, if asked, where a missing-value word."""
        text = self.values.cast(pl.String)
        return text.set(text.is_in(MISSING_WORDS).fill_null(False), None) if missing_words else text

    def refuse(self, where: pl.Series, fault: str) -> None:
        """Report the cells that are, say, "above 1". A null in `where` counts as false."""
        if not where.any():
            return
        positions = where.arg_true()
        examples = (
            f"row {self.row_numbers[position]:,} ({quoted(self.values[position])})"
            for position in positions.head(limits.MAX_EXAMPLES)
        )
        self.report.refuse(
            f"`{self.column}` is {fault} on {counted(len(positions), 'row')}: "
            f"{some_of(examples, len(positions))}."
        )
