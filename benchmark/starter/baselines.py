"""The entries that fill the board on first start, from a constant guess to a blend."""

from dataclasses import dataclass

from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmark.starter.field import TREES, logistic, min_max_scaled, standardised, support_vectors

SEEDS = range(1, 7)
TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class Method:
    slug: str
    name: str
    summary: str
    classifier: BaseEstimator | None  # None: each seed draws a model from the field
    regressor: BaseEstimator | None

    @property
    def description(self) -> str:
        return (
            f"{self.summary} Each seed trains on its own random {TRAINING_SHARE:.0%} of the rows."
        )


CONSTANT = Method(
    "constant",
    "Constant guess",
    "Ignores the features: predicts the mean, the class frequencies or the commonest class.",
    DummyClassifier(),
    DummyRegressor(),
)

METHODS = (
    CONSTANT,
    Method(
        "random",
        "Random pick",
        "One of the field's models, drawn at random for each seed and competition.",
        None,
        None,
    ),
    Method(
        "tree",
        "Decision tree",
        "One decision tree with at least five rows in each leaf.",
        DecisionTreeClassifier(min_samples_leaf=5),
        DecisionTreeRegressor(min_samples_leaf=5),
    ),
    Method(
        "neighbours",
        "Nearest neighbours",
        "The seven nearest rows, weighted by distance, on features scaled to one range.",
        min_max_scaled(KNeighborsClassifier(7, weights="distance")),
        min_max_scaled(KNeighborsRegressor(7, weights="distance")),
    ),
    Method(
        "linear",
        "Linear model",
        "Logistic or ridge regression on standardised features.",
        standardised(logistic(1)),
        standardised(Ridge(10)),
    ),
    Method(
        "blend",
        "Blend of three models",
        "The mean of extra trees, nearest neighbours and either logistic or support vector "
        "regression.",
        VotingClassifier(
            [
                ("trees", ExtraTreesClassifier(TREES)),
                ("neighbours", min_max_scaled(KNeighborsClassifier(3, weights="distance"))),
                ("logistic", standardised(logistic(10))),
            ],
            voting="soft",
        ),
        VotingRegressor(
            [
                ("trees", ExtraTreesRegressor(TREES, max_features=0.5)),
                ("neighbours", min_max_scaled(KNeighborsRegressor(7, weights="distance"))),
                ("vectors", support_vectors(1)),
            ]
        ),
    ),
)
