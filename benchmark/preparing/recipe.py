"""A recipe's fields, and the recipes that ship with Medalboard."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

METHODS = ("random", "stratified", "grouped", "time", "given")
SECRET_SEED_BITS = 128
FIELD = re.compile(r"\{([^{}]+)\}")  # in a file pattern
PART = "part"  # the field that stands for `train` or `test`
NO_ID_ADVICE = "If the table has no id, number the rows (`number_rows: true`, without `id`)"


@dataclass(frozen=True)
class Split:
    method: str = "random"
    test_fraction: float = 0.1
    seed: int | None = 0  # None when it is secret
    column: str | None = None
    time_format: str | None = None
    test_table: str | None = None
    shuffle: bool = True


@dataclass(frozen=True)
class FileRule:
    """Where a row's file comes from and goes to. A pattern's fields are columns or `part`."""

    source: str
    target: str
    optional: bool = False


@dataclass(frozen=True)
class TableNames:
    train: str = "train.csv"
    test: str = "test.csv"
    sample_submission: str = "sample_submission.csv"
    answers: str = "test.csv"
    gold_submission: str | None = None


@dataclass(frozen=True)
class Recipe:
    table: str
    id: tuple[str, ...]
    targets: tuple[str, ...]
    split: Split = Split()
    hide: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    number_rows: bool = False  # the table has no id column, so one is added
    renumber_ids: bool = False
    one_hot: bool = False
    sample: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    sample_columns: tuple[str, ...] = ()
    files: tuple[FileRule, ...] = ()
    copy: tuple[str, ...] = ()
    names: TableNames = TableNames()
    repeated_ids: bool = False
    empty_targets: bool = False
    decimal_comma: bool = False
    verbatim: bool = False

    @property
    def has_secret_seed(self) -> bool:
        return self.split.seed is None

    @property
    def has_new_ids(self) -> bool:
        """Added ids are numbered anew in each part, since the raw order may follow the labels."""
        return self.renumber_ids or self.number_rows

    @property
    def withheld(self) -> tuple[str, ...]:
        """The columns that the public test table lacks."""
        return (*self.targets, *self.hide, *self.drop)

    @property
    def file_columns(self) -> tuple[str, ...]:
        patterns = (pattern for rule in self.files for pattern in (rule.source, rule.target))
        return tuple(name for each in patterns for name in FIELD.findall(each) if name != PART)


def bundled_recipe(competition_id: str) -> str | None:
    """The YAML that reproduces upstream's data for this competition, if we have it."""
    recipes = {path.stem: path for path in Path(__file__).with_name("recipes").glob("*.yaml")}
    path = recipes.get(competition_id)
    return path.read_text(encoding="utf-8") if path else None
