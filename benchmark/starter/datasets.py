"""scikit-learn's bundled data, with column names and labels that read well in a CSV."""

import re
from dataclasses import dataclass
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


def breast_cancer() -> Dataset:
    source = datasets.load_breast_cancer()
    malignant = source.target_names[source.target] == "malignant"
    return Dataset(_snake_case(source.feature_names), source.data, malignant.astype(int))


def diabetes() -> Dataset:
    source = datasets.load_diabetes(scaled=False)
    return Dataset(_snake_case(source.feature_names), source.data, source.target.astype(int))


def digits() -> Dataset:
    source = datasets.load_digits()
    return Dataset(_snake_case(source.feature_names), source.data.astype(int), source.target)


def half_digits() -> Dataset:
    """The top half of each digit, and the sum of the pixels in its bottom half."""
    whole, half = digits(), DIGIT_SIDE * DIGIT_SIDE // 2
    top, bottom = whole.features[:, :half], whole.features[:, half:]
    return Dataset(whole.columns[:half], top, bottom.sum(axis=1))


def wine() -> Dataset:
    source = datasets.load_wine()
    cultivars = np.array(["cultivar_a", "cultivar_b", "cultivar_c"])
    return Dataset(_snake_case(source.feature_names), source.data, cultivars[source.target])


def _snake_case(names: list[str]) -> tuple[str, ...]:
    return tuple(re.sub(r"\W+", "_", name) for name in names)
