"""The score that each metric gives to the answers themselves."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

from graders.declaration import Grader
from graders.evaluation import SCORE_DECIMALS
from graders.registry import METRICS

_ZERO = """
    angular-error error-rate haversine-quantiles levenshtein mae rmse rmsle sequence-error-rate
    kl-divergence
"""
_ONE = """
    accuracy answer-accuracy answer-f1 box-map-padded cuboid-map label-set-f1 label-weighted-lrap
    macro-f1 map-at-k mask-dice mask-dice-hausdorff mask-f-beta mask-iou-precision
    matthews-correlation open-set-accuracy pearson point-in-box-f1 pooled-kendall-tau
    probabilistic-f1 quadratic-weighted-kappa roc-auc spearman subgroup-roc-auc weighted-roc-auc
    word-jaccard
"""
_FIXED = dict.fromkeys(_ZERO.split(), 0.0) | dict.fromkeys(_ONE.split(), 1.0)
_BY_OPTIONS: dict[str, Callable[[Mapping[str, Any]], float | None]] = {
    **dict.fromkeys(
        ("log-loss", "grouped-log-loss", "multiclass-log-loss"),
        lambda options: -math.log1p(-options["clip"]),
    ),
    "grouped-log-mae": lambda options: math.log(options["floor"]) if options["floor"] else None,
    "laplace-log-likelihood": lambda options: (
        -math.log(math.sqrt(2) * options["min_deviation"]) if options["min_deviation"] else None
    ),
    # What a box that cannot be hit costs depends on the answers.
    "box-map-101": lambda options: None if options["first_box_unreachable"] else 1.0,
}


def perfect_score(grader: Grader) -> float | None:
    """Rounded as scores are. None when it is not known, as for a plugin's metric."""
    if grader.metric not in _BY_OPTIONS:
        return _FIXED.get(grader.metric)
    parameters = inspect.signature(METRICS[grader.metric].compute).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    score = _BY_OPTIONS[grader.metric]({**defaults, **grader.options})
    return None if score is None else round(score, SCORE_DECIMALS) + 0.0
