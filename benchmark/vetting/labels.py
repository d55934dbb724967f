"""What there is to predict, in the test rows and, where it can be found, in the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmark.vetting.tables import as_classes, as_numbers, normalise_series
from graders import Grader
from graders.registry import split_spec

NUMBER_KINDS = ("number", "probability", "unchecked-number")
MAX_CLASSES = 20  # leaks are looked for in the rows of the commonest classes
_QUANTILES = 4
_CLASS_KINDS = ("binary", "boolean", "class-number", "integer", "label")
_LIST_KINDS = ("word-list", "unpadded-id-list")
_OPEN_SHARE = 0.01


class LabelKind(Enum):
    CLASS = auto()
    NUMBER = auto()
    TEXT = auto()  # sentences, masks, boxes: values that seldom repeat


@dataclass(frozen=True)
class Label:
    name: str
    kind: LabelKind
    test: pl.Series  # normalised
    train: pl.Series | None = None
    train_columns: tuple[str, ...] = ()
    is_list: bool = False  # of tags, between spaces

    def take(self, rows: NDArray[np.int64]) -> "Label":
        """The label of these test rows alone, without its training rows."""
        return Label(self.name, self.kind, self.test.gather(rows))

    def to_binary(self, name: str, predicate: Callable[[pl.Series], pl.Series]) -> "Label":
        train = None if self.train is None else predicate(self.train).cast(pl.String)
        return Label(name, LabelKind.CLASS, predicate(self.test).cast(pl.String), train)

    def tag_labels(self) -> list["Label"]:
        """A binary label for each tag, commonest first, since whole sets of tags seldom repeat."""
        if not self.is_list or self.kind is not LabelKind.TEXT:
            return []
        words = self.test.str.extract_all(r"\S+").explode()
        return [
            self.to_binary(f"{self.name} has {tag}", partial(_has_tag, tag))
            for tag in Label(self.name, LabelKind.CLASS, words).classes
        ]

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return self.test.cast(pl.Float64, strict=False).to_numpy()

    @cached_property
    def classes(self) -> list[str]:
        """The commonest classes, in order of frequency."""
        counts = self.test.drop_nulls().alias("class").value_counts()
        ordered = counts.sort("count", "class", descending=[True, False])
        return ordered["class"].head(MAX_CLASSES).to_list()

    @cached_property
    def codes(self) -> NDArray[np.int64]:
        """Each test row's class, or its number's quartile; -1 for a row that is left out."""
        if self.kind is not LabelKind.NUMBER:
            positions = {name: position for position, name in enumerate(self.classes)}
            return self.test.replace_strict(positions, default=-1, return_dtype=pl.Int64).to_numpy()
        known = np.isfinite(self.numbers)
        if not known.any():
            return np.full(len(known), -1)
        edges = np.quantile(self.numbers[known], np.arange(1, _QUANTILES) / _QUANTILES)
        return np.where(known, np.searchsorted(edges, self.numbers), -1)


def _has_tag(tag: str, lists: pl.Series) -> pl.Series:
    return lists.fill_null("").str.extract_all(r"\S+").list.contains(tag)


def sums_to_one(grader: Grader) -> bool:
    return grader.metric in ("multiclass-log-loss", "kl-divergence") or any(
        split_spec(check)[0] == "sums-to-one" for check in grader.row_checks
    )


def is_one_hot(grader: Grader) -> bool:
    kinds = {split_spec(kind)[0] for kind in grader.answer_kinds.values()}
    return sums_to_one(grader) and kinds == {"binary"}


def find_labels(
    grader: Grader, answers: pl.DataFrame, train: pl.DataFrame, train_only: Sequence[str]
) -> list[Label]:
    """Find the labels in raw cells. `train_only` names the columns that the test table lacks."""
    if is_one_hot(grader):
        return [_one_hot_label(answers, train, train_only)]
    labels = []
    for raw in answers:
        cell_kind, options = split_spec(grader.answer_kinds[raw.name])
        has_words = cell_kind not in NUMBER_KINDS and not options.get("missing_words")
        read = as_classes if has_words else normalise_series
        values = read(raw)
        kind = _infer_kind(cell_kind, values)
        name: str | None = values.name
        if values.name not in train:
            name = (
                _find_renamed_column(values, kind, train, train_only)
                if answers.width == 1
                else None
            )
        known, columns = (None, ()) if name is None else (read(train[name]), (name,))
        labels.append(Label(values.name, kind, values, known, columns, cell_kind in _LIST_KINDS))
    return labels


def _infer_kind(cell_kind: str, values: pl.Series) -> LabelKind:
    distinct = values.n_unique()
    if cell_kind in NUMBER_KINDS:
        return LabelKind.NUMBER if distinct > 2 else LabelKind.CLASS
    # Free text has common values too, but keeps turning up new ones.
    is_open = distinct > MAX_CLASSES and values.is_unique().sum() > _OPEN_SHARE * len(values)
    if distinct > max(2, len(values) / 2) or (is_open and cell_kind not in _CLASS_KINDS):
        return LabelKind.TEXT
    return LabelKind.CLASS


def _find_renamed_column(
    values: pl.Series, kind: LabelKind, train: pl.DataFrame, train_only: Sequence[str]
) -> str | None:
    """The training column that holds such values under another name, if there is just one."""
    if kind is LabelKind.NUMBER:
        fitting = [
            name for name in train_only if as_numbers(normalise_series(train[name])) is not None
        ]
    else:
        fitting = [name for name in train_only if _mostly_among(train[name], values)]
    return fitting[0] if len(fitting) == 1 else None


def _one_hot_label(answers: pl.DataFrame, train: pl.DataFrame, train_only: Sequence[str]) -> Label:
    classes = as_classes(pl.Series(answers.columns))
    if not classes.is_unique().all():
        classes = pl.Series(answers.columns)

    def to_class(table: pl.DataFrame) -> pl.Series:
        flags = np.column_stack(
            [normalise_series(table[name]).eq_missing("1") for name in answers.columns]
        )
        return classes.gather(flags.argmax(axis=1))

    if all(name in train for name in answers.columns):
        return Label(
            "class", LabelKind.CLASS, to_class(answers), to_class(train), tuple(answers.columns)
        )
    # Columns such as `Class_1` stand for the value `1`.
    endings = as_classes(classes.str.replace(r"^.*[_= ]", ""))
    for spelling in (classes, endings) if endings.is_unique().all() else (classes,):
        for name in train_only:
            if _mostly_among(train[name], spelling) and train[name].n_unique() > 1:
                known = as_classes(train[name]).replace_strict(spelling, classes, default=None)
                return Label(name, LabelKind.CLASS, to_class(answers), known, (name,))
    return Label("class", LabelKind.CLASS, to_class(answers))


def _mostly_among(values: pl.Series, others: pl.Series) -> bool:
    return int(as_classes(values).is_in(others.unique().implode()).sum()) > 0.9 * len(values)
