"""Score predictions for the sampled test rows with the competition's own metric, in memory."""

from enum import Enum, auto

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmark.vetting.context import CheckContext
from benchmark.vetting.labels import NUMBER_KINDS, is_one_hot, sums_to_one
from benchmark.vetting.types import CannotCheck
from graders import GradingFault
from graders.aligned import Aligned
from graders.metrics import METRICS
from graders.parsing import parse_columns
from graders.reading import Table
from graders.registry import split_spec
from graders.report import Report

_VALUE_KINDS = (
    *("binary", "boolean", "class-number", "first-class-number", "integer", "label"),
    *("text", "word-list", "unpadded-id-list", "integer-sequence"),
)


class PredictionType(Enum):
    CLASS_PROBABILITIES = auto()
    PROBABILITIES = auto()  # of yes, for each target
    NUMBERS = auto()
    VALUES = auto()  # a class or a text, written as the answers are


class Scorer:
    def __init__(self, context: CheckContext) -> None:
        self.grader = grader = context.grader
        self.keys = context.answers.keys[context.sampled_rows]
        self.truth = context.answers.truth[context.sampled_rows]
        kinds = {split_spec(kind)[0] for kind in grader.predicted_kinds.values()}
        is_known = kinds <= set(NUMBER_KINDS) or kinds <= set(_VALUE_KINDS)
        if not is_known or len(grader.targets) > self.truth.width or grader.answer_reader:
            raise CannotCheck(f"The checks cannot make predictions for `{grader.metric}`.")
        self.targets = self.truth[:, : len(grader.targets)]
        if is_one_hot(grader):
            self.form = PredictionType.CLASS_PROBABILITIES
        elif not kinds <= set(NUMBER_KINDS):
            self.form = PredictionType.VALUES
        elif all(each.cast(pl.Float64).is_in([0.0, 1.0]).all() for each in self.targets):
            self.form = PredictionType.PROBABILITIES
        else:
            self.form = PredictionType.NUMBERS

    def from_numbers(self, numbers: NDArray[np.float64]) -> pl.DataFrame:
        if sums_to_one(self.grader):
            numbers = numbers.clip(1e-9)
            numbers /= numbers.sum(axis=1, keepdims=True)
        return pl.DataFrame(numbers, schema=list(self.grader.targets), orient="row")

    def from_text(self, columns: list[pl.Series]) -> pl.DataFrame:
        frame = pl.DataFrame(dict(zip(self.grader.targets, columns, strict=True)))
        table = Table(frame, pl.int_range(frame.height, eager=True))
        return parse_columns(self.grader.predicted_kinds, table, Report())

    def score(self, predicted: pl.DataFrame, rows: NDArray[np.int64] | None = None) -> float:
        """Score all sampled rows, or only `rows`. NaN means that the metric has no value."""
        keys, truth = self.keys, self.truth
        if rows is not None:
            keys, truth, predicted = keys[rows], truth[rows], predicted[rows]
        aligned = Aligned(keys, truth, predicted, pl.int_range(keys.height, eager=True), Report())
        try:
            with np.errstate(all="ignore"):
                return float(METRICS[self.grader.metric].compute(aligned, **self.grader.options))
        except GradingFault:
            return np.nan
