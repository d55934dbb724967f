"""A check of where an untuned model would have placed among the humans."""

import math
import warnings
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder

from benchmark.medals import place
from benchmark.vetting.context import CheckContext
from benchmark.vetting.features import Feature, as_matrix, encode_features
from benchmark.vetting.labels import Label, LabelKind
from benchmark.vetting.scoring import PredictionType, Scorer
from benchmark.vetting.tables import SEED, as_classes, as_numbers
from benchmark.vetting.types import CannotCheck, Outcome, Verdict, format_score
from graders.evaluation import SCORE_DECIMALS

MAX_OUTPUTS = 100  # targets, or classes
_MAX_WORK = 20_000_000  # training rows × columns × outputs
_MAX_TEXT_CHARACTERS = 2_000
_MAX_WORDS = 50_000
_MIN_ROWS = 20


def check_baseline(context: CheckContext) -> Outcome:
    subject, scorer, labels = context.subject, Scorer(context), context.labels
    features = encode_features(context)
    if not features:
        raise CannotCheck("The tables have no features, and the baseline reads no other files.")
    if any(label.train is None for label in labels):
        raise CannotCheck("The answers' labels were not found in the training table.")
    model = _Model(features, labels, scorer.form)
    score = round(scorer.score(_predict(model, labels, scorer)), SCORE_DECIMALS)
    if not math.isfinite(score):
        raise CannotCheck("The baseline's predictions have no score under this metric.")
    summary = f"{model.description} scores {format_score(score)} on {context.scope}"
    lower = subject.grader.lower_is_better
    if field := sorted(subject.leaderboard, reverse=not lower):
        at = place(score, field, teams=max(subject.teams, len(field)), lower_is_better=lower)
        rank = f"{at.best:,}" if at.best == at.worst else f"{at.best:,} to {at.worst:,}"
        summary += f": place {rank} beside {at.teams:,} teams"
    medal = subject.thresholds.medal(score)
    summary += (
        f", which wins {medal}. The task may be too easy, this split easier than the humans' one, "
        "or the columns together may leak."
        if medal
        else ", with no medal."
    )
    verdict = Verdict.WARNING if medal else Verdict.PASSED
    return Outcome(verdict, summary, *context.medal_table("Baseline", score))


def _predict(model: "_Model", labels: list[Label], scorer: Scorer) -> pl.DataFrame:
    if scorer.form is PredictionType.NUMBERS:
        return scorer.from_numbers(
            np.column_stack([model.predict_numbers(label) for label in labels])
        )
    shares = [model.predict_probabilities(label) for label in labels]
    if scorer.form is PredictionType.VALUES:
        return scorer.from_text(
            [pl.Series(each.columns).gather(each.to_numpy().argmax(axis=1)) for each in shares]
        )
    wanted = [(each, "1") for each in shares]
    if scorer.form is PredictionType.CLASS_PROBABILITIES:
        wanted = [(shares[0], name) for name in as_classes(pl.Series(scorer.targets.columns))]
    columns = [each[name] if name in each else np.zeros(each.height) for each, name in wanted]
    return scorer.from_numbers(np.column_stack(columns))


class _Model:
    """Boosted trees or, where there is prose, a linear model."""

    def __init__(self, features: list[Feature], labels: list[Label], form: PredictionType) -> None:
        trains = [label.train for label in labels if label.train is not None]
        outputs = sum(
            1 if form is PredictionType.NUMBERS else max(each.n_unique() - 1, 1) for each in trains
        )
        if outputs > MAX_OUTPUTS or any(label.kind is LabelKind.TEXT for label in labels):
            raise CannotCheck(f"The baseline predicts at most {MAX_OUTPUTS} classes or numbers.")
        self._train_count = len(trains[0])
        limit = max(2_000, _MAX_WORK // (len(features) * outputs))
        self._rows = np.sort(np.random.default_rng(SEED).permutation(self._train_count)[:limit])
        self._categories = [each.is_category for each in features]
        self._is_linear = any(each.prose is not None for each in features)
        self._matrix = self._sparse_matrix(features) if self._is_linear else as_matrix(features)
        method = "A linear model of words" if self._is_linear else "Gradient boosting"
        self.description = f"{method}, untuned and trained on {len(self._rows):,} rows,"

    def predict_numbers(self, label: Label) -> NDArray[np.float64]:
        known = None if label.train is None else as_numbers(label.train)
        if known is None:
            raise CannotCheck(f"`{label.name}` is not a number in the training table.")
        model = (
            Ridge()
            if self._is_linear
            else HistGradientBoostingRegressor(**self._boosting_options())
        )
        rows = self._fit(model, known, np.isfinite(known))
        predicted: NDArray[np.float64] = model.predict(self._matrix[self._train_count :])
        return predicted.clip(known[rows].min(), known[rows].max())

    def predict_probabilities(self, label: Label) -> pl.DataFrame:
        """The test rows' probabilities, with a column for each class."""
        assert label.train is not None
        if self._is_linear:
            model = LogisticRegression(C=10, max_iter=200)
        else:
            model = HistGradientBoostingClassifier(**self._boosting_options())
        self._fit(model, label.train.to_numpy(), label.train.is_not_null().to_numpy())
        shares = model.predict_proba(self._matrix[self._train_count :])
        return pl.DataFrame(shares, schema=list(model.classes_), orient="row")

    def _fit(self, model: Any, known: NDArray[Any], usable: NDArray[np.bool_]) -> NDArray[np.int64]:
        rows = self._rows[usable[self._rows]]
        if len(rows) < _MIN_ROWS or len(set(known[rows])) < 2:
            raise CannotCheck("The training table has too few labelled rows to learn from.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(self._matrix[rows], known[rows])
        return rows

    def _boosting_options(self) -> dict[str, Any]:
        return {
            "max_leaf_nodes": 15,
            "max_bins": 127,
            "l2_regularization": 1.0,
            "early_stopping": False,
            "categorical_features": self._categories,
            "random_state": SEED,
        }

    def _sparse_matrix(self, features: list[Feature]) -> Any:
        blocks = []
        for each in features:
            if each.prose is not None:
                texts = each.prose.str.head(_MAX_TEXT_CHARACTERS)
                words = TfidfVectorizer(
                    token_pattern=r"\w+|[^\w\s]", sublinear_tf=True, max_features=_MAX_WORDS
                )
                blocks.append(words.fit(texts.gather(self._rows)).transform(texts))
            elif each.is_category:
                blocks.append(OneHotEncoder().fit_transform(each.values[:, None]))
            else:
                blocks.append(sparse.csr_array(as_matrix([each])))
        return sparse.hstack(blocks, format="csr")
