"""Forecasts of a quantity that come with their own standard deviation."""

from __future__ import annotations

import math
from pathlib import Path

from graders.aligned import Aligned
from graders.answers import SCORED, read_answer_columns
from graders.cells import MISSING_WORDS
from graders.errors import GradingFault
from graders.lazy import np, pl
from graders.registry import answer_reader, check, metric

_SCORED_VISITS = 3


@metric(
    "laplace-log-likelihood",
    lower_is_better=False,
    predicted={"name": "number", "optional": True, "infinite": True},
    truth="number",
    checks=["estimate-and-deviation"],
    min_targets=2,
    max_targets=2,
)
def laplace_log_likelihood(
    rows: Aligned, *, min_deviation: float, max_error: float = math.inf
) -> float:
    """mean −√2·|p − y| / σ − ln(√2·σ). The targets are p and σ; a missing σ is the least."""
    truth, predicted = rows.column_pairs()[0]
    deviations = np.fmax(rows.predicted.to_series(1).to_numpy(), min_deviation)
    errors = np.minimum(np.abs(predicted - truth), max_error)
    losses = math.sqrt(2) * errors / deviations + np.log(deviations) + math.log(2) / 2
    return -float(losses.mean())


@check("estimate-and-deviation")
def estimate_and_deviation(rows: Aligned) -> None:
    estimates, deviations = rows.predicted.get_columns()
    rows.refuse(estimates.is_null(), f"no number in `{estimates.name}`")
    rows.refuse(deviations == math.inf, f"an infinite `{deviations.name}`")


@answer_reader("last-three-fvc-visits")
def last_three_fvc_visits(path: Path) -> pl.DataFrame:
    """Every week of every patient; only the last weeks with a measurement are scored."""
    answers = read_answer_columns(path, "Patient_Week", "FVC")
    patient = pl.col("Patient_Week").str.extract(r"^(.*)_")
    week = pl.col("Patient_Week").str.extract(r"_(-?[0-9]+)$").cast(pl.Int64)
    if answers.select(week).to_series().has_nulls():
        raise GradingFault(f"A `Patient_Week` in {path} does not end in a week number.")
    visit = pl.when(~pl.col("FVC").is_in(MISSING_WORDS)).then(week)
    is_late = visit.rank("ordinal", descending=True).over(patient) <= _SCORED_VISITS
    return answers.with_columns(is_late.fill_null(False).alias(SCORED))
