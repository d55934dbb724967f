"""The training and test parts, as views of the raw tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.raw_folder import RawFolder
from benchmark.preparing.recipe import Recipe
from benchmark.preparing.splits import IntArray, given_order, make_rng, split_rows
from benchmark.preparing.tables import Rows, read_rows
from graders.lazy import pl
from graders.progress import Progress
from graders.report import column_names

SLICE_CELLS = 2_000_000


@dataclass(frozen=True)
class Part:
    name: str  # train or test
    source: Path
    rows: Rows
    positions: IntArray
    renumbered: str | None  # the id column, if its values are replaced

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def columns(self) -> list[str]:
        return self.rows.frame.columns

    def original(self, column: str) -> pl.Series:
        return self.rows.frame[column].gather(self.positions)

    def published(self, column: str, start: int = 0, stop: int | None = None) -> pl.Series:
        positions = self.positions[start:stop]
        if column != self.renumbered:
            return self.rows.frame[column].gather(positions)
        numbers = pl.int_range(start + 1, start + 1 + len(positions), eager=True)
        return numbers.cast(pl.String).alias(column)

    def slices(self, columns: Sequence[str], *, width: int) -> Iterator[pl.DataFrame]:
        """Yield a few rows at a time, so that the table is never in memory twice."""
        step = max(SLICE_CELLS // width, 1)
        for start in range(0, len(self), step):
            yield pl.DataFrame([self.published(name, start, start + step) for name in columns])


def make_parts(
    recipe: Recipe,
    raw: RawFolder,
    secret_seed: int | None,
    notices: list[str],
    on_progress: Progress,
) -> tuple[Part, Part]:
    def read(name: str, key: str, wanted: Sequence[str]) -> tuple[Path, Rows]:
        path = raw.table(name, key=key)
        on_progress(f"Reading {name}", 0, 1)
        rows = read_rows(recipe, path, wanted, notices, name=name)
        on_progress(f"Reading {name}", 1, 1)
        return path, rows

    split = recipe.split
    rng = make_rng(split, secret_seed)
    needed = [*recipe.id, *recipe.targets, *recipe.file_columns]
    named = [*needed, *recipe.hide, *recipe.drop, *filter(None, [split.column])]
    path, rows = test_path, test_rows = read(recipe.table, "table", named)
    if split.test_table is None:
        train, test = split_rows(rows, split, rng, notices)
    else:
        public = [name for name in rows.frame.columns if name not in recipe.withheld]
        test_path, test_rows = read(split.test_table, "split.test_table", needed + public)
        if test_path.samefile(path) or test_rows.frame.equals(rows.frame):
            raise PreparationError(f"{split.test_table} is the same table as {recipe.table}.")
        if extra := [name for name in test_rows.frame.columns if name not in rows.frame]:
            notices.append(f"Only {test_rows.name} has {column_names(extra)}: kept private.")
        train, test = given_order(rows, split, rng), given_order(test_rows, split, rng)
    renumbered = recipe.id[0] if recipe.has_new_ids else None
    return (
        Part("train", path, rows, train, renumbered),
        Part("test", test_path, test_rows, test, renumbered),
    )
