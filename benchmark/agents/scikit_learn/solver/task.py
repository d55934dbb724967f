"""Working out what to predict by comparing the training table, the test table and the sample."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from .features import is_prose
from .metric import Array, Metric, described_metric
from .tables import Tables, UnsupportedTask, as_numbers

MAX_CLASSES = 200
# When no metric is named, whole numbers with more values than this are a quantity.
MAX_NUMBERED_CLASSES = 20
MIN_LABELLED_ROWS = 10


class Output(StrEnum):
    LABEL = "a label"
    PROBABILITY = "a probability"
    CLASS_PROBABILITIES = "one probability per class"
    NUMBER = "a number"


@dataclass(frozen=True)
class Target:
    name: str
    output: Output
    metric: Metric
    rows: Array  # positions of the training rows that have a value
    values: Array  # for those rows: a number, or an index into classes
    classes: tuple[str, ...] = ()

    def submission_columns(self, prediction: Array) -> dict[str, Array]:
        match self.output:
            case Output.LABEL:
                return {self.name: np.array(self.classes)[prediction.argmax(axis=1)]}
            case Output.PROBABILITY:
                return {self.name: prediction[:, 1].clip(0, 1)}
            case Output.CLASS_PROBABILITIES:
                return dict(zip(self.classes, prediction.clip(0, 1).T, strict=True))
            case Output.NUMBER if self.metric is Metric.RMSLE:
                return {self.name: np.expm1(prediction).clip(0)}
            case Output.NUMBER:
                return {self.name: prediction}


@dataclass(frozen=True)
class Task:
    inputs: list[str]
    targets: list[Target]


def infer_task(tables: Tables) -> Task:
    train, test, sample = tables.train, tables.test, tables.sample
    echoed = [column for column in sample if column in test]
    # A sample that repeats no test column still begins with its ids.
    asked = [column for column in sample if column not in test][0 if echoed else 1 :]
    ids = [column for column in echoed if test[column].is_unique and not is_prose(test[column])]
    inputs = [column for column in test if column in train and column not in ids]
    if not asked:
        raise UnsupportedTask("the sample submission shows no column to predict")
    return Task(inputs, _targets(tables, asked))


def _targets(tables: Tables, asked: list[str]) -> list[Target]:
    train, metric = tables.train, described_metric(tables.description)
    if all(column in train for column in asked):
        return [_target(column, train[column], tables.sample[column], metric) for column in asked]
    withheld = [column for column in train if column not in tables.test]
    for column in withheld:
        if set(train[column]) - {""} == set(asked):
            return [_classes(column, train[column], Output.CLASS_PROBABILITIES, Metric.LOG_LOSS)]
    if len(asked) == len(withheld) == 1:
        return [_target(asked[0], train[withheld[0]], tables.sample[asked[0]], metric)]
    raise UnsupportedTask(f"the training table has no labels for {', '.join(asked[:5])}")


def _target(name: str, cells: pd.Series, examples: pd.Series, metric: Metric | None) -> Target:
    numbers, labels = as_numbers(cells), set(cells) - {""}
    if numbers is not None and _is_quantity(numbers.dropna(), metric):
        return _quantity(name, numbers, metric if metric and metric.is_regression else Metric.RMSE)
    if len(labels) == 2 and metric in (Metric.AUC, Metric.LOG_LOSS):
        return _classes(name, cells, Output.PROBABILITY, metric)
    if len(labels) == 2 and metric is None and not set(examples) <= labels:
        return _classes(name, cells, Output.PROBABILITY, Metric.LOG_LOSS)
    return _classes(name, cells, Output.LABEL, metric if metric is Metric.F1 else Metric.ACCURACY)


def _is_quantity(numbers: pd.Series, metric: Metric | None) -> bool:
    if (numbers % 1 != 0).any() or numbers.nunique() > MAX_CLASSES:
        return True
    return metric.is_regression if metric else bool(numbers.nunique() > MAX_NUMBERED_CLASSES)


def _quantity(name: str, numbers: pd.Series, metric: Metric) -> Target:
    rows = _labelled_rows(name, np.isfinite(numbers))
    values = numbers.to_numpy()[rows]
    if metric is Metric.RMSLE:
        values = np.log1p(values.clip(0))
    return Target(name, Output.NUMBER, metric, rows, values)


def _classes(name: str, cells: pd.Series, output: Output, metric: Metric) -> Target:
    rows = _labelled_rows(name, cells != "")
    indices, classes = pd.factorize(cells.iloc[rows], sort=True)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UnsupportedTask(f"{name} has {len(classes)} classes, and I handle 2 to {MAX_CLASSES}")
    return Target(name, output, metric, rows, indices, tuple(classes))


def _labelled_rows(name: str, has_value: pd.Series) -> Array:
    rows = np.flatnonzero(has_value)
    if len(rows) < MIN_LABELLED_ROWS:
        raise UnsupportedTask(f"only {len(rows)} training rows have a value for {name}")
    return rows
