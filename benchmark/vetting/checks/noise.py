"""Whether another draw of the test set would change a medal's colour.

A score's noise depends on how good the predictions are, and the medallists' files are not to be
had. So predictions are simulated from the answers, and spoiled until they score silver.
"""

import math
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import expit, logit, softmax

from benchmark.vetting.context import CheckContext
from benchmark.vetting.scoring import PredictionType, Scorer
from benchmark.vetting.tables import SEED
from benchmark.vetting.types import CannotCheck, Outcome, Verdict, format_score

RESAMPLES = 200
MARGIN = 1.96  # standard errors
_MAX_CELLS = 200_000  # in one resample
_SEARCH_STEPS = 14


def check_noise(context: CheckContext) -> Outcome:
    lines, scorer = context.subject.thresholds, Scorer(context)
    predicted = _match_score(scorer, _make_simulator(context, scorer), lines.silver)
    rng, sampled = np.random.default_rng(SEED), len(context.sampled_rows)
    size = min(sampled, max(1_000, _MAX_CELLS // predicted.width))
    scores = [scorer.score(predicted, rng.integers(sampled, size=size)) for _ in range(RESAMPLES)]
    finite = [score for score in scores if math.isfinite(score)]
    if len(finite) < RESAMPLES / 2:
        raise CannotCheck("The metric has no value on most resamples: a class has too few rows.")
    error = float(np.std(finite, ddof=1)) * math.sqrt(size / len(context.ids))
    score, span = scorer.score(predicted), abs(lines.gold - lines.bronze)
    if abs(score - lines.silver) > max(span, 3 * error, 0.01 * abs(lines.silver)):
        raise CannotCheck(
            f"No simulated submission comes near silver, {format_score(lines.silver)}; the "
            f"nearest scores {format_score(score)}. Either the leaderboard is on another scale, or "
            "errors under this metric cannot be simulated."
        )
    gaps = {
        "Gold to silver": abs(lines.gold - lines.silver),
        "Silver to bronze": abs(lines.silver - lines.bronze),
        "Gold to bronze": span,
    }
    rows = [(name, gap, f"{gap / error:.1f}" if error else "") for name, gap in gaps.items()]
    is_within = span <= MARGIN * error
    summary = (
        f"On {len(context.ids):,} test rows, a simulated submission that scores "
        f"{format_score(score)} is uncertain by ±{format_score(MARGIN * error)} (95%). Gold and "
        f"bronze are {format_score(span)} apart"
    )
    summary += (
        ", within that noise, so luck picks the medal. A larger test set would narrow it."
        if is_within
        else "."
    )
    verdict = Verdict.WARNING if is_within else Verdict.PASSED
    return Outcome(verdict, summary, ("Lines", "Gap", "In standard errors"), rows)


def _match_score(
    scorer: Scorer, simulate: Callable[[float], pl.DataFrame], target: float
) -> pl.DataFrame:
    sign = -1 if scorer.grader.lower_is_better else 1
    low, high = 0.0, 1.0
    for _ in range(_SEARCH_STEPS):
        middle = (low + high) / 2
        if sign * (scorer.score(simulate(middle)) - target) >= 0:
            low = middle
        else:
            high = middle
    return simulate(low or high)


def _make_simulator(context: CheckContext, scorer: Scorer) -> Callable[[float], pl.DataFrame]:
    """A function from a share of noise (0 is perfect, 1 is useless) to predictions."""
    rng = np.random.default_rng(SEED)
    if scorer.form is PredictionType.VALUES:
        right = scorer.from_text(context.raw_answers[context.sampled_rows].get_columns())
        own = np.arange(right.height)
        others, draws = rng.permutation(own), rng.random(len(own))
        return lambda share: right[np.where(draws < share, others, own)]
    truth = scorer.targets.cast(pl.Float64).fill_null(0).to_numpy()
    if scorer.form is PredictionType.NUMBERS:
        # Real errors have heavier tails than normal ones.
        errors = rng.laplace(size=truth.shape) * truth.std(axis=0)
        bounds = truth.min(axis=0), truth.max(axis=0)
        return lambda share: scorer.from_numbers(
            (truth + errors * (share / (1.001 - share)) ** 2).clip(*bounds)
        )
    noise, prior = rng.normal(size=truth.shape), truth.mean(axis=0).clip(1e-9, 1 - 1e-9)

    def calibrated(share: float) -> pl.DataFrame:
        """The exact posterior of one who sees the answer through normal noise."""
        signal = (1 - share) / share
        evidence = signal * (signal * (truth - 0.5) + noise)
        if scorer.form is PredictionType.CLASS_PROBABILITIES:
            return scorer.from_numbers(softmax(evidence + np.log(prior), axis=1))
        return scorer.from_numbers(expit(evidence + logit(prior)))

    return calibrated
