"""What there is to predict, in the test rows and, where it can be found, in the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmark.vetting.tables import as_classes, as_numbers, plainly
from graders import Grader
from graders.registry import split_use

NUMBER_KINDS = ("number", "probability", "unchecked-number")
MAX_CLASSES = 20  # leaks are looked for in the rows of the commonest classes
_BANDS = 4
_CLASS_KINDS = ("binary", "boolean", "class-number", "integer", "label")
_LIST_KINDS = ("word-list", "unpadded-id-list")
_OPEN_SHARE = 0.01


class Kind(Enum):
    CLASS = auto()
    NUMBER = auto()
    TEXT = auto()  # sentences, masks, boxes: values that seldom repeat


@dataclass(frozen=True)
class Label:
    name: str
    kind: Kind
    test: pl.Series  # plain cells
    train: pl.Series | None = None
    train_columns: tuple[str, ...] = ()
    is_list: bool = False  # of tags, between spaces

    def of_rows(self, rows: NDArray[np.int64]) -> "Label":
        """Of these test rows alone."""
        return Label(self.name, self.kind, self.test.gather(rows))

    def marking(self, name: str, holds: Callable[[pl.Series], pl.Series]) -> "Label":
        """A yes-or-no label made of this one."""
        train = None if self.train is None else holds(self.train).cast(pl.String)
        return Label(name, Kind.CLASS, holds(self.test).cast(pl.String), train)

    def tags(self) -> list["Label"]:
        """Sets of tags seldom repeat, but each tag is a label. The commonest come first."""
        if not self.is_list or self.kind is not Kind.TEXT:
            return []
        words = self.test.str.extract_all(r"\S+").explode()
        return [
            self.marking(f"{self.name} has {tag}", partial(_has_tag, tag))
            for tag in Label(self.name, Kind.CLASS, words).classes
        ]

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return self.test.cast(pl.Float64, strict=False).to_numpy()

    @cached_property
    def classes(self) -> list[str]:
        """The commonest first."""
        counts = self.test.drop_nulls().alias("class").value_counts()
        ordered = counts.sort("count", "class", descending=[True, False])
        return ordered["class"].head(MAX_CLASSES).to_list()

    @cached_property
    def codes(self) -> NDArray[np.int64]:
        """Each test row's class, or its number's quartile; -1 for a row that is left out."""
        if self.kind is not Kind.NUMBER:
            positions = {name: position for position, name in enumerate(self.classes)}
            return self.test.replace_strict(positions, default=-1, return_dtype=pl.Int64).to_numpy()
        known = np.isfinite(self.numbers)
        if not known.any():
            return np.full(len(known), -1)
        edges = np.quantile(self.numbers[known], np.arange(1, _BANDS) / _BANDS)
        return np.where(known, np.searchsorted(edges, self.numbers), -1)


def _has_tag(tag: str, lists: pl.Series) -> pl.Series:
    return lists.fill_null("").str.extract_all(r"\S+").list.contains(tag)


def sums_to_one(grader: Grader) -> bool:
    return grader.metric in ("multiclass-log-loss", "kl-divergence") or any(
        split_use(check)[0] == "sums-to-one" for check in grader.row_checks
    )


def is_one_hot(grader: Grader) -> bool:
    kinds = {split_use(kind)[0] for kind in grader.answer_kinds.values()}
    return sums_to_one(grader) and kinds == {"binary"}


def find_labels(
    grader: Grader, answers: pl.DataFrame, train: pl.DataFrame, spare: Sequence[str]
) -> list[Label]:
    """From cells as written. `spare` names the training columns that the test table lacks."""
    if is_one_hot(grader):
        return [_one_hot_label(answers, train, spare)]
    labels = []
    for written in answers:
        cell_kind, options = split_use(grader.answer_kinds[written.name])
        has_words = cell_kind not in NUMBER_KINDS and not options.get("missing_words")
        read = as_classes if has_words else plainly
        values = read(written)
        kind = _kind(cell_kind, values)
        name: str | None = values.name
        if values.name not in train:
            name = _renamed(values, kind, train, spare) if answers.width == 1 else None
        known, columns = (None, ()) if name is None else (read(train[name]), (name,))
        labels.append(Label(values.name, kind, values, known, columns, cell_kind in _LIST_KINDS))
    return labels


def _kind(cell_kind: str, values: pl.Series) -> Kind:
    distinct = values.n_unique()
    if cell_kind in NUMBER_KINDS:
        return Kind.NUMBER if distinct > 2 else Kind.CLASS
    # Free text has common values too, but keeps turning up new ones.
    is_open = distinct > MAX_CLASSES and values.is_unique().sum() > _OPEN_SHARE * len(values)
    if distinct > max(2, len(values) / 2) or (is_open and cell_kind not in _CLASS_KINDS):
        return Kind.TEXT
    return Kind.CLASS


def _renamed(
    values: pl.Series, kind: Kind, train: pl.DataFrame, spare: Sequence[str]
) -> str | None:
    """The one spare column that holds such values, if there is exactly one."""
    if kind is Kind.NUMBER:
        fitting = [name for name in spare if as_numbers(plainly(train[name])) is not None]
    else:
        fitting = [name for name in spare if _mostly_among(train[name], values)]
    return fitting[0] if len(fitting) == 1 else None


def _one_hot_label(answers: pl.DataFrame, train: pl.DataFrame, spare: Sequence[str]) -> Label:
    classes = as_classes(pl.Series(answers.columns))
    if not classes.is_unique().all():
        classes = pl.Series(answers.columns)

    def hot(table: pl.DataFrame) -> pl.Series:
        flags = np.column_stack([plainly(table[name]).eq_missing("1") for name in answers.columns])
        return classes.gather(flags.argmax(axis=1))

    if all(name in train for name in answers.columns):
        return Label("class", Kind.CLASS, hot(answers), hot(train), tuple(answers.columns))
    # Columns such as `Class_1` stand for the value `1`.
    endings = as_classes(classes.str.replace(r"^.*[_= ]", ""))
    for spelling in (classes, endings) if endings.is_unique().all() else (classes,):
        for name in spare:
            if _mostly_among(train[name], spelling) and train[name].n_unique() > 1:
                known = as_classes(train[name]).replace_strict(spelling, classes, default=None)
                return Label(name, Kind.CLASS, hot(answers), known, (name,))
    return Label("class", Kind.CLASS, hot(answers))


def _mostly_among(values: pl.Series, others: pl.Series) -> bool:
    return int(as_classes(values).is_in(others.unique().implode()).sum()) > 0.9 * len(values)
