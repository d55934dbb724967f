"""The submission format: its columns, the sample's values and the perfect submission."""

from __future__ import annotations

import math
from dataclasses import dataclass

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.parts import Part
from benchmark.preparing.recipe import Recipe
from benchmark.preparing.tables import MAX_WHOLE_NUMBER_CLASSES, is_empty
from graders.cells import MISSING_WORDS
from graders.lazy import pl
from graders.report import column_names, did_you_mean, quoted

MAX_CLASSES = 1_000  # for one-hot


@dataclass(frozen=True)
class SubmissionFormat:
    columns: tuple[str, ...]
    sample_values: dict[
        str, list[str]
    ]  # by target: a constant, or values that the rows take in turn
    one_hot: str | None  # the raw column whose classes are the targets

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.sample_values)

    @property
    def test_columns(self) -> list[str]:
        """The columns that come from the public test table."""
        return [name for name in self.columns if name not in self.sample_values]

    def sample_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        turns = pl.int_range(rows.height, eager=True)
        filled = {
            name: pl.Series([each or None for each in values], dtype=pl.String)[turns % len(values)]
            for name, values in self.sample_values.items()
        }
        return self._table(rows, filled)

    def perfect_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.one_hot is None:
            return self._table(rows, {})
        classes = rows[self.one_hot]
        return self._table(rows, {name: (classes == name).cast(pl.UInt8) for name in self.targets})

    def _table(self, rows: pl.DataFrame, targets: dict[str, pl.Series]) -> pl.DataFrame:
        return pl.DataFrame({n: targets[n] if n in targets else rows[n] for n in self.columns})


def plan_submission(
    recipe: Recipe, train: Part, test: Part, notices: list[str]
) -> SubmissionFormat:
    """The sample's constants come from the recipe or the training part, never from the answers."""
    public = [name for name in train.columns if name not in recipe.withheld]
    given = {name: [v] if isinstance(v, str) else list(v) for name, v in recipe.sample.items()}
    if recipe.one_hot:
        shares = _class_shares(recipe, train, test, notices)
        sample_values = {name: given.get(name, [share]) for name, share in shares.items()}
    else:
        sample_values = {
            name: [_sample_value(train.original(name), each) for each in given.get(name) or (None,)]
            for name in recipe.targets
        }
    for name in recipe.sample:
        if name not in sample_values:
            raise PreparationError(
                f"`sample` names {column_names([name])}, but the submission's targets are "
                f"{column_names(list(sample_values))}.{did_you_mean(name, sample_values)}"
            )
    columns = recipe.sample_columns or (*recipe.id, *sample_values)
    if absent := [name for name in (*recipe.id, *sample_values) if name not in columns]:
        raise PreparationError(f"`sample_columns` lacks {column_names(absent)}.")
    if unknown := sorted(set(columns) - {*public, *sample_values}):
        raise PreparationError(f"`sample_columns`: the test table has no {column_names(unknown)}.")
    return SubmissionFormat(columns, sample_values, recipe.targets[0] if recipe.one_hot else None)


def _class_shares(recipe: Recipe, train: Part, test: Part, notices: list[str]) -> dict[str, str]:
    target = recipe.targets[0]
    known = train.original(target)
    classes = pl.concat([known, test.original(target)]).unique().sort()
    if len(classes) > MAX_CLASSES:
        raise PreparationError(
            f"{column_names([target])} has {len(classes):,} values, and `one_hot` takes at most "
            f"{MAX_CLASSES:,}. Remove `one_hot`, or check the target."
        )
    _check_class_spellings(target, classes)
    numbers = classes.cast(pl.Int64, strict=False)
    names: list[str] = classes.to_list()
    if not numbers.has_nulls():
        names.sort(key=int)
    if clashes := [name for name in names if name in recipe.id or "\n" in name or "\r" in name]:
        raise PreparationError(
            f"The class {column_names(clashes[:1])} cannot name a column: it is an id's name, or "
            "holds a line break. Rename it."
        )
    counts = dict(known.alias("class").value_counts().iter_rows())
    if unseen := len(names) - len(counts):
        notices.append(
            f"The training part lacks {unseen:,} of the classes of {column_names([target])}. "
            "A stratified split avoids that."
        )
    return {name: repr(counts.get(name, 0) / len(known)) for name in names}


def _check_class_spellings(target: str, classes: pl.Series) -> None:
    """`1` and `1.0`, or a name with a stray space, would be one class under two columns."""
    trimmed = classes.str.strip_chars()
    normalised = trimmed.cast(pl.Float64, strict=False).cast(pl.String).fill_null(trimmed)
    if (repeated := normalised.filter(normalised.is_duplicated())).len():
        one, other = map(quoted, classes.filter(normalised == repeated[0]).head(2))
        raise PreparationError(
            f"{column_names([target])} spells one class as both {one} and {other}. Keep to one."
        )


def _sample_value(values: pl.Series, given: str | None) -> str:
    if given is not None:
        if given not in ("true", "false"):
            return given
        # YAML writes `false` for what a table may spell False or FALSE.
        spellings = values.filter(values.str.to_lowercase() == given)
        return _mode(spellings) if len(spellings) else given
    values = values.filter(~is_empty(values))
    if values.is_empty():
        return ""
    written = values.filter(~values.is_in(MISSING_WORDS))
    numbers = written.str.strip_chars().cast(pl.Float64, strict=False)
    if written.is_empty() or numbers.has_nulls() or not numbers.is_finite().all():
        return _mode(values)
    if (numbers != numbers.floor()).any():
        # An exact sum does not depend on the number of threads.
        return repr(float(f"{math.fsum(numbers.to_numpy() / len(numbers)):.6g}"))
    if numbers.n_unique() <= MAX_WHOLE_NUMBER_CLASSES:
        return _mode(written)
    # The median is a fair guess at a quantity, and still valid if these are classes after all.
    return str(written.filter(numbers == numbers.sort()[len(numbers) // 2]).min())


def _mode(values: pl.Series) -> str:
    return str(values.mode().min())
