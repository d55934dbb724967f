"""A competition's rows, shuffled and divided, and the tables made from them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import train_test_split

from benchmark.starter.competitions import CompetitionSpec, Dataset, Output

ID_COLUMN = "id"


@dataclass(frozen=True)
class Split:
    spec: CompetitionSpec
    train: Dataset
    test: Dataset

    @classmethod
    def from_spec(cls, spec: CompetitionSpec) -> Self:
        """The sources are ordered by label or by writer, so ids are given after the shuffle."""
        whole = spec.load()
        train_rows, test_rows = train_test_split(
            np.arange(len(whole.target)),
            test_size=spec.test_share,
            stratify=None if spec.output is Output.NUMBER else whole.target,
            random_state=spec.split_seed,
        )
        train, test = (
            Dataset(whole.columns, whole.features[rows], whole.target[rows])
            for rows in (train_rows, test_rows)
        )
        return cls(spec, train, test)

    @property
    def is_regression(self) -> bool:
        return self.spec.output is Output.NUMBER

    @property
    def submission_columns(self) -> list[str]:
        if self.spec.output is Output.CLASS_PROBABILITIES:
            return [str(label) for label in np.unique(self.train.target)]
        return [self.spec.target]

    def train_table(self) -> pl.DataFrame:
        table = _table_with_ids(self.train.features, list(self.train.columns), first_id=1)
        return table.with_columns(pl.Series(self.spec.target, self.train.target))

    def test_table(self) -> pl.DataFrame:
        return self._with_test_ids(self.test.features, list(self.test.columns))

    def answers(self) -> pl.DataFrame:
        values = self.test.target
        if self.spec.output is Output.CLASS_PROBABILITIES:
            values = (values[:, None] == np.array(self.submission_columns)).astype(int)
        return self._with_test_ids(values, self.submission_columns)

    def submission(self, model: BaseEstimator, *, seed: int, share: float = 1.0) -> pl.DataFrame:
        """Train a copy of the model on a seeded share of the training rows, then predict."""
        count = len(self.train.target)
        rows = np.random.RandomState(seed).permutation(count)[: round(count * share)]
        model = clone(model)
        model.set_params(**{n: seed for n in model.get_params() if n.endswith("random_state")})
        model.fit(self.train.features[rows].astype(float), self.train.target[rows])
        return self._with_test_ids(self._predict(model), self.submission_columns)

    def _predict(self, model: BaseEstimator) -> NDArray[Any]:
        features = self.test.features.astype(float)
        match self.spec.output:
            case Output.LABEL | Output.NUMBER:
                return np.asarray(model.predict(features))
            case Output.POSITIVE_PROBABILITY:
                return _predict_probabilities(model, features)[:, 1]
            case Output.CLASS_PROBABILITIES:
                return _predict_probabilities(model, features)

    def _with_test_ids(self, values: NDArray[Any], columns: list[str]) -> pl.DataFrame:
        return _table_with_ids(values, columns, first_id=len(self.train.target) + 1)


def _predict_probabilities(model: BaseEstimator, features: NDArray[Any]) -> NDArray[Any]:
    # An average of probabilities can overshoot 1 in the last bit.
    return np.asarray(model.predict_proba(features)).clip(0, 1)


def _table_with_ids(values: NDArray[Any], columns: list[str], *, first_id: int) -> pl.DataFrame:
    table = pl.DataFrame(values.reshape(len(values), -1), schema=columns, orient="row")
    return table.with_row_index(ID_COLUMN, offset=first_id)
