"""The suite's competitions: scikit-learn's data with readable names, a split and a metric."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets

DIGIT_SIDE = 8


@dataclass(frozen=True)
class Dataset:
    columns: tuple[str, ...]
    features: NDArray[Any]
    target: NDArray[Any]


def load_breast_cancer() -> Dataset:
    source = datasets.load_breast_cancer()
    malignant = source.target_names[source.target] == "malignant"
    return Dataset(_snake_case(source.feature_names), source.data, malignant.astype(int))


def load_diabetes() -> Dataset:
    source = datasets.load_diabetes(scaled=False)
    return Dataset(_snake_case(source.feature_names), source.data, source.target.astype(int))


def load_digits() -> Dataset:
    source = datasets.load_digits()
    return Dataset(_snake_case(source.feature_names), source.data.astype(int), source.target)


def load_half_digits() -> Dataset:
    """The top half of each digit, and the sum of the pixels in its bottom half."""
    whole, half = load_digits(), DIGIT_SIDE * DIGIT_SIDE // 2
    top, bottom = whole.features[:, :half], whole.features[:, half:]
    return Dataset(whole.columns[:half], top, bottom.sum(axis=1))


def load_wine() -> Dataset:
    source = datasets.load_wine()
    cultivars = np.array(["cultivar_a", "cultivar_b", "cultivar_c"])
    return Dataset(_snake_case(source.feature_names), source.data, cultivars[source.target])


def _snake_case(names: list[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"\W+", "_", name) for name in names)


class Output(Enum):
    """What a submission holds for each test row."""

    LABEL = auto()
    POSITIVE_PROBABILITY = auto()
    CLASS_PROBABILITIES = auto()
    NUMBER = auto()


@dataclass(frozen=True, kw_only=True)
class CompetitionSpec:
    id: str
    title: str
    category: str
    load: Callable[[], Dataset]
    target: str
    output: Output
    metric: str
    metric_label: str
    # Large, because with so few rows a small test part ties the best models on the same score.
    test_share: float
    split_seed: int


COMPETITIONS = (
    CompetitionSpec(
        id="starter-breast-cancer",
        title="Breast Tumour Diagnosis",
        category="Tabular",
        load=load_breast_cancer,
        target="malignant",
        output=Output.POSITIVE_PROBABILITY,
        metric="roc-auc",
        metric_label="ROC AUC",
        test_share=0.6,
        split_seed=1,
    ),
    CompetitionSpec(
        id="starter-diabetes",
        title="Diabetes Progression",
        category="Tabular",
        load=load_diabetes,
        target="progression",
        output=Output.NUMBER,
        metric="rmse",
        metric_label="RMSE",
        test_share=0.4,
        split_seed=2,
    ),
    CompetitionSpec(
        id="starter-digits",
        title="Handwritten Digits",
        category="Image Classification",
        load=load_digits,
        target="digit",
        output=Output.LABEL,
        metric="macro-f1",
        metric_label="Macro F1",
        test_share=0.6,
        split_seed=3,
    ),
    CompetitionSpec(
        id="starter-hidden-ink",
        title="Hidden Ink",
        category="Image Regression",
        load=load_half_digits,
        target="hidden_ink",
        output=Output.NUMBER,
        metric="mae",
        metric_label="Mean absolute error",
        test_share=0.6,
        split_seed=4,
    ),
    CompetitionSpec(
        id="starter-wine",
        title="Wine Cultivars",
        category="Tabular",
        load=load_wine,
        target="cultivar",
        output=Output.CLASS_PROBABILITIES,
        metric="multiclass-log-loss",
        metric_label="Multi-class log loss",
        test_share=0.5,
        split_seed=5,
    ),
)
