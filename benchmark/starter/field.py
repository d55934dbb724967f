"""The models that stand in for human teams: everyday methods at everyday settings."""

from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

# Small forests keep the first start short.
TREES = 25
WEIGHTINGS = ("uniform", "distance")


def classifiers() -> list[BaseEstimator]:
    return [
        *(standardised(logistic(c)) for c in (0.003, 0.01, 0.03, 0.1, 0.3, 1, 10)),
        *(standardised(PCA(kept), logistic(1)) for kept in (0.5, 0.7, 0.9)),
        *(min_max_scaled(Nystroem(n_components=80), logistic(c)) for c in (10, 100)),
        *(standardised(LinearDiscriminantAnalysis("lsqr", s)) for s in (0.01, 0.1, 0.5, 0.9)),
        *(standardised(GaussianNB(var_smoothing=v)) for v in (1e-9, 1e-3, 1e-1)),
        *(
            min_max_scaled(KNeighborsClassifier(k, weights=w))
            for k in (3, 9, 25)
            for w in WEIGHTINGS
        ),
        *(KNeighborsClassifier(k) for k in (1, 5, 15)),
        *(DecisionTreeClassifier(min_samples_leaf=leaf) for leaf in (1, 3, 8, 20)),
        *(DecisionTreeClassifier(max_depth=depth) for depth in (1, 2)),
        *(RandomForestClassifier(TREES, min_samples_leaf=leaf) for leaf in (1, 3, 8)),
        *(ExtraTreesClassifier(TREES, min_samples_leaf=leaf) for leaf in (1, 3, 8)),
    ]


def regressors() -> list[BaseEstimator]:
    return [
        *(standardised(Ridge(alpha)) for alpha in (0.1, 10, 100, 300, 1000)),
        *(standardised(Lasso(alpha)) for alpha in (0.3, 1, 3, 10)),
        *(standardised(PCA(kept), Ridge()) for kept in (0.5, 0.7, 0.9)),
        *(support_vectors(c) for c in (0.03, 0.3, 1, 10)),
        *(
            min_max_scaled(KNeighborsRegressor(k, weights=w))
            for k in (3, 9, 25)
            for w in WEIGHTINGS
        ),
        *(KNeighborsRegressor(k) for k in (1, 5, 15)),
        *(DecisionTreeRegressor(min_samples_leaf=leaf) for leaf in (1, 3, 8, 20)),
        *(DecisionTreeRegressor(max_depth=depth) for depth in (1, 2)),
        *(RandomForestRegressor(TREES, min_samples_leaf=n, max_features=0.3) for n in (1, 3, 8)),
        *(ExtraTreesRegressor(TREES, min_samples_leaf=n, max_features=0.5) for n in (1, 3, 8)),
        *(
            GradientBoostingRegressor(n_estimators=50, max_depth=depth, max_features=0.3)
            for depth in (1, 2, 4)
        ),
    ]


def logistic(c: float) -> BaseEstimator:
    return LogisticRegression(C=c, max_iter=1000)


def support_vectors(c: float) -> BaseEstimator:
    return TransformedTargetRegressor(min_max_scaled(SVR(C=c)), transformer=StandardScaler())


def standardised(*steps: BaseEstimator) -> BaseEstimator:
    return make_pipeline(StandardScaler(), *steps)


def min_max_scaled(*steps: BaseEstimator) -> BaseEstimator:
    return make_pipeline(MinMaxScaler(), *steps)
