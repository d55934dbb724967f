"""Whether another draw of the test set would change a medal's colour.

A score's noise depends on how good the predictions are, and the medallists' files are not to be
had. So predictions are simulated from the answers, and spoiled until they score silver.
"""

import math
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import expit, logit, softmax

from benchmark.vetting.dossier import Dossier
from benchmark.vetting.findings import CannotCheck, Outcome, Verdict, figure
from benchmark.vetting.scoring import Form, Scorer
from benchmark.vetting.tables import SEED

RESAMPLES = 200
MARGIN = 1.96  # standard errors
_MAX_CELLS = 200_000  # in one resample
_SEARCH_STEPS = 14


def lines_exceed_noise(dossier: Dossier) -> Outcome:
    lines, scorer = dossier.subject.thresholds, Scorer(dossier)
    predicted = _contender(scorer, _spoiler(dossier, scorer), lines.silver)
    random, sampled = np.random.default_rng(SEED), len(dossier.rows)
    size = min(sampled, max(1_000, _MAX_CELLS // predicted.width))
    scores = [
        scorer.score(predicted, random.integers(sampled, size=size)) for _ in range(RESAMPLES)
    ]
    finite = [score for score in scores if math.isfinite(score)]
    if len(finite) < RESAMPLES / 2:
        raise CannotCheck("The metric has no value on most resamples: a class has too few rows.")
    error = float(np.std(finite, ddof=1)) * math.sqrt(size / len(dossier.ids))
    score, span = scorer.score(predicted), abs(lines.gold - lines.bronze)
    if abs(score - lines.silver) > max(span, 3 * error, 0.01 * abs(lines.silver)):
        raise CannotCheck(
            f"No simulated submission comes near silver, {figure(lines.silver)}; the nearest "
            f"scores {figure(score)}. Either the leaderboard is on another scale, or errors under "
            "this metric cannot be simulated."
        )
    gaps = {
        "Gold to silver": abs(lines.gold - lines.silver),
        "Silver to bronze": abs(lines.silver - lines.bronze),
        "Gold to bronze": span,
    }
    rows = [(name, gap, f"{gap / error:.1f}" if error else "") for name, gap in gaps.items()]
    is_within = span <= MARGIN * error
    summary = (
        f"On {len(dossier.ids):,} test rows, a simulated submission that scores {figure(score)} "
        f"is uncertain by ±{figure(MARGIN * error)} (95%). Gold and bronze are {figure(span)} apart"
    )
    summary += (
        ", within that noise, so luck picks the medal. A larger test set would narrow it."
        if is_within
        else "."
    )
    verdict = Verdict.WARNING if is_within else Verdict.PASSED
    return Outcome(verdict, summary, ("Lines", "Gap", "In standard errors"), rows)


def _contender(scorer: Scorer, spoil: Callable[[float], pl.DataFrame], aim: float) -> pl.DataFrame:
    sign = -1 if scorer.grader.lower_is_better else 1
    low, high = 0.0, 1.0
    for _ in range(_SEARCH_STEPS):
        middle = (low + high) / 2
        if sign * (scorer.score(spoil(middle)) - aim) >= 0:
            low = middle
        else:
            high = middle
    return spoil(low or high)


def _spoiler(dossier: Dossier, scorer: Scorer) -> Callable[[float], pl.DataFrame]:
    """Predictions by their share of noise, from 0, perfect, to 1, useless."""
    random = np.random.default_rng(SEED)
    if scorer.form is Form.VALUES:
        right = scorer.from_text(dossier.written_answers[dossier.rows].get_columns())
        own = np.arange(right.height)
        others, turns = random.permutation(own), random.random(len(own))
        return lambda share: right[np.where(turns < share, others, own)]
    truth = scorer.targets.cast(pl.Float64).fill_null(0).to_numpy()
    if scorer.form is Form.NUMBERS:
        # Real errors have heavier tails than normal ones.
        errors = random.laplace(size=truth.shape) * truth.std(axis=0)
        bounds = truth.min(axis=0), truth.max(axis=0)
        return lambda share: scorer.from_numbers(
            (truth + errors * (share / (1.001 - share)) ** 2).clip(*bounds)
        )
    noise, prior = random.normal(size=truth.shape), truth.mean(axis=0).clip(1e-9, 1 - 1e-9)

    def calibrated(share: float) -> pl.DataFrame:
        """The exact posterior of one who sees the answer through normal noise."""
        signal = (1 - share) / share
        evidence = signal * (signal * (truth - 0.5) + noise)
        if scorer.form is Form.CLASS_PROBABILITIES:
            return scorer.from_numbers(softmax(evidence + np.log(prior), axis=1))
        return scorer.from_numbers(expit(evidence + logit(prior)))

    return calibrated
