"""The models worth trying, quickest first so that a short time limit still yields one."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

from .features import Features
from .task import Output, Target

# Up to here, methods that compare every pair of rows are affordable.
SMALL_TABLE_ROWS = 5000
# Boosting grows one tree per class in each round.
MAX_BOOSTED_CLASSES = 5


def candidates(features: Features, target: Target, *, seed: int) -> dict[str, BaseEstimator]:
    if target.output is Output.NUMBER:
        return _text_regressors() if features.has_prose else _table_regressors(target, seed)
    return _text_classifiers() if features.has_prose else _table_classifiers(target, seed)


def _text_classifiers() -> dict[str, BaseEstimator]:
    return {
        "naive Bayes, light smoothing": MultinomialNB(alpha=0.02),
        "naive Bayes, more smoothing": MultinomialNB(alpha=0.1),
        "logistic regression": LogisticRegression(C=10, solver="newton-cg", tol=1e-3),
    }


def _text_regressors() -> dict[str, BaseEstimator]:
    return {f"ridge regression, alpha {alpha}": Ridge(alpha) for alpha in (3, 0.5)}


def _table_classifiers(target: Target, seed: int) -> dict[str, BaseEstimator]:
    models = {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        "extra trees": ExtraTreesClassifier(**_forest(target), random_state=seed),
    }
    if len(target.rows) <= SMALL_TABLE_ROWS:
        neighbours = KNeighborsClassifier(3, weights="distance")
        models["nearest neighbours"] = make_pipeline(MinMaxScaler(), neighbours)
    if len(target.classes) <= MAX_BOOSTED_CLASSES:
        models["gradient boosting"] = HistGradientBoostingClassifier(**_boosting(target, seed))
    return models


def _table_regressors(target: Target, seed: int) -> dict[str, BaseEstimator]:
    models = {
        "ridge regression": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 3, 11))),
        "extra trees": ExtraTreesRegressor(**_forest(target), max_features=0.5, random_state=seed),
        "gradient boosting": HistGradientBoostingRegressor(**_boosting(target, seed)),
    }
    if len(target.rows) <= SMALL_TABLE_ROWS:
        models["support vectors"] = TransformedTargetRegressor(
            make_pipeline(MinMaxScaler(), SVR()), transformer=StandardScaler()
        )
    return models


def _forest(target: Target) -> dict[str, int]:
    return {"n_estimators": 60, "min_samples_leaf": 1 + len(target.rows) // 1000}


def _boosting(target: Target, seed: int) -> dict[str, float]:
    return {
        "max_iter": 120,
        "max_leaf_nodes": 15,
        "max_features": 0.5,
        "early_stopping": len(target.rows) > SMALL_TABLE_ROWS,
        "random_state": seed,
    }
