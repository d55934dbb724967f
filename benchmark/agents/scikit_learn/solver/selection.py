"""Choosing a blend of the candidate models by seeded cross-validation."""

import logging
import time
from collections import Counter

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold

from .features import Features, Matrix
from .metric import Array
from .task import Output, Target

BLEND_ROUNDS = 8
# Below this many rows, more folds are cheap and three would be noisy.
FEW_ROWS = 2000

log = logging.getLogger(__name__)


def blend_and_predict(
    models: dict[str, BaseEstimator],
    features: Features,
    target: Target,
    *,
    seed: int,
    deadline: float,
) -> Array:
    """Predict the test rows. After the deadline, on the monotonic clock, no new model is tried."""
    train = features.train[target.rows]
    held_out: dict[str, Array] = {}
    for name, model in models.items():
        if held_out and time.monotonic() > deadline:
            log.info("  Time is short, so I try no more models.")
            break
        held_out[name] = _cross_validate(model, train, target, seed)
        log.info("  %s: %.5f", name, target.metric.score(target.values, held_out[name]))
    weights = _choose_blend(held_out, target)
    predictions = [
        _predict(clone(models[name]).fit(train, target.values), features.test, target)
        for name in weights
    ]
    return np.asarray(np.average(predictions, axis=0, weights=list(weights.values())))


def _cross_validate(model: BaseEstimator, train: Matrix, target: Target, seed: int) -> Array:
    """A prediction for each training row, by a model that has not seen it."""
    count = len(target.values)
    result = np.zeros(count if target.output is Output.NUMBER else (count, len(target.classes)))
    folds = KFold(5 if count < FEW_ROWS else 3, shuffle=True, random_state=seed)
    for seen, unseen in folds.split(target.values):
        values = target.values[seen]
        if target.classes and np.ptp(values) == 0:
            # A rare class can fall wholly outside a fold, and classifiers refuse a single class.
            result[unseen, values[0]] = 1
        else:
            result[unseen] = _predict(clone(model).fit(train[seen], values), train[unseen], target)
    return result


def _predict(model: BaseEstimator, rows: Matrix, target: Target) -> Array:
    if target.output is Output.NUMBER:
        return np.asarray(model.predict(rows))
    probabilities = np.zeros((rows.shape[0], len(target.classes)))
    probabilities[:, model.classes_] = model.predict_proba(rows)
    return probabilities


def _choose_blend(held_out: dict[str, Array], target: Target) -> Counter[str]:
    """Keep adding whichever model helps most, repeats allowed, and take the best stage."""

    def mean(names: list[str]) -> Array:
        return np.asarray(np.mean([held_out[name] for name in names], axis=0))

    def loss(names: list[str]) -> float:
        return target.metric.loss(target.values, mean(names))

    stages: list[list[str]] = [[]]
    for _ in range(BLEND_ROUNDS):
        stages.append(min(([*stages[-1], name] for name in held_out), key=loss))
    best = min(stages[1:], key=loss)
    weights = Counter(best)
    shares = ", ".join(f"{count / len(best):.0%} {name}" for name, count in weights.most_common())
    log.info("  Chosen (%s): %.5f", shares, target.metric.score(target.values, mean(best)))
    return weights
