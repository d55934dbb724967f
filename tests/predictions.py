"""Distinct files for the starter suite, each with its score worked out apart from our graders."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import metrics

COMPETITIONS = tuple(
    f"starter-{name}" for name in ("breast-cancer", "diabetes", "digits", "hidden-ink", "wine")
)
AGENTS_COMPETITION = "starter-diabetes"
# It predicts its seed for every row, so that no two of an entry's runs score the same.
HAND_IN_SEED = """
awk -F, -v seed="$SEED" 'NR == 1 { print; next } { print $1 "," seed }' \\
    /home/data/sample_submission.csv >/home/submission/submission.csv
"""


@dataclass(frozen=True)
class Prediction:
    competition: str
    file: bytes
    score: float


def is_same_score(given, expected):
    return given is not None and abs(given - expected) < 1e-5  # ours have five decimals


class Predictions:
    def __init__(self, home):
        self.answers = {
            name: pd.read_csv(next(home.glob(f"**/{name}/**/private/test.csv")), index_col=0)
            for name in COMPETITIONS
        }

    def score_of_seed(self, seed):
        truth = self.answers[AGENTS_COMPETITION].to_numpy()
        return metrics.root_mean_squared_error(truth, np.full(truth.shape, seed))

    def make(self, number):
        """The competitions take turns. Each file is its answers, with noise of its own."""
        competition = COMPETITIONS[number % len(COMPETITIONS)]
        answers, chance = self.answers[competition], np.random.default_rng(number)
        truth, noise = answers.to_numpy(), chance.uniform(0.1, 1)
        match competition.removeprefix("starter-"):
            case "digits":
                is_wrong = chance.random(truth.shape) < noise / 5
                guess = np.where(is_wrong, chance.integers(10, size=truth.shape), truth)
                score = metrics.f1_score(truth, guess, average="macro")
            case "breast-cancer":
                guess = (truth + (1 + noise) * chance.random(truth.shape)) / (2 + noise)
                score = metrics.roc_auc_score(truth, guess)
            case "wine":
                guess = truth + noise * chance.uniform(0.01, 0.2, truth.shape)
                guess /= guess.sum(axis=1, keepdims=True)
                score = metrics.log_loss(truth, guess)
            case "diabetes":
                guess = truth + chance.normal(0, 100 * noise, truth.shape)
                score = metrics.root_mean_squared_error(truth, guess)
            case _:
                guess = truth + chance.normal(0, 30 * noise, truth.shape)
                score = metrics.mean_absolute_error(truth, guess)
        table = pd.DataFrame(guess, index=answers.index, columns=answers.columns)
        return Prediction(competition, table.to_csv().encode(), score)
