"""Which metric a description names, and each metric as a loss for comparing models."""

import re
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score, roc_auc_score

Array = NDArray[Any]

SMALLEST_PROBABILITY = 1e-15


class Metric(StrEnum):
    ACCURACY = "accuracy"
    F1 = "F1"
    AUC = "ROC AUC"
    LOG_LOSS = "log loss"
    RMSLE = "RMSLE"
    RMSE = "RMSE"
    MAE = "MAE"

    @property
    def is_regression(self) -> bool:
        return self in (Metric.RMSLE, Metric.RMSE, Metric.MAE)

    def loss(self, truth: Array, prediction: Array) -> float:
        score = self.score(truth, prediction)
        return -score if self in (Metric.ACCURACY, Metric.F1, Metric.AUC) else score

    def score(self, truth: Array, prediction: Array) -> float:
        """Classes come as indices and probabilities; RMSLE's values are already logarithms."""
        match self:
            case Metric.ACCURACY:
                return float(np.mean(truth == prediction.argmax(axis=1)))
            case Metric.F1:
                return float(f1_score(truth, prediction.argmax(axis=1), average="macro"))
            case Metric.AUC:
                one_hot = truth[:, None] == np.arange(prediction.shape[1])
                return float(roc_auc_score(one_hot, prediction))
            case Metric.LOG_LOSS:
                given = prediction[np.arange(len(truth)), truth]
                return float(-np.log(given.clip(SMALLEST_PROBABILITY)).mean())
            case Metric.RMSLE | Metric.RMSE:
                return float(np.sqrt(np.mean((truth - prediction) ** 2)))
            case Metric.MAE:
                return float(np.mean(np.abs(truth - prediction)))


WORDINGS = {
    Metric.ACCURACY: r"\baccuracy\b",
    Metric.F1: r"\bf1\b|\bf.score\b",
    Metric.AUC: r"\bauc\b|\broc\b|area under",
    Metric.LOG_LOSS: r"\blog(arithmic)?.?loss|cross.entropy",
    Metric.RMSLE: r"\brmsle\b|mean.squared?.log",
    Metric.RMSE: r"\br?mse\b|mean.squared?.error",
    Metric.MAE: r"\bmae\b|mean.absolute.error",
}


def described_metric(description: str) -> Metric | None:
    """The first metric named from the heading on evaluation onwards, or anywhere without one."""
    heading = re.search(r"^#+\s*(evaluation|metric)", description, re.I | re.M)
    text = description[heading.start() :] if heading else description
    mentions = {
        found.start(): metric
        for metric, wording in WORDINGS.items()
        if (found := re.search(wording, text, re.I))
    }
    return mentions[min(mentions)] if mentions else None
