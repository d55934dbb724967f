"""A sound competition, small enough to plant one fault in for each test."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from benchmark.medals import Thresholds
from benchmark.vetting import Subject, run_checks
from graders import Grader

LEAK_CHECKS = ("leak-columns", "leak-ids", "leak-order", "leak-tables", "leak-files")
# Each task's metric, its label from a hidden score, a constant guess and the humans' range.
TASKS = {
    "binary": ("roc-auc", lambda score: (score > 0.9).astype(int), 0.5, (0.99, 0.7)),
    "classes": (
        "accuracy",
        lambda score: np.array(["cat", "dog", "eel"])[np.digitize(score, [-0.6, 0.6])],
        "cat",
        (0.95, 0.4),
    ),
    "number": ("rmse", lambda score: score.round(4), 0.0, (0.2, 1.6)),
}


@dataclass
class Competition:
    """`test` holds the label, which is hidden when the files are written."""

    prepared: Path
    grader: Grader
    train: pl.DataFrame
    test: pl.DataFrame
    guess: object
    leaderboard: list
    random: np.random.Generator
    changes: dict = field(default_factory=dict)

    def add(self, name, make):
        """Give both parts a column, made from the part's labels."""
        self.train, self.test = (
            part.with_columns(pl.Series(name, list(make(part["label"].to_numpy())), strict=False))
            for part in (self.train, self.test)
        )

    def put(self, path, content):
        file = self.prepared / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content = content.write_csv().encode()
        file.write_bytes(content)

    def subject(self):
        """Write the files that a test has not put there itself."""
        defaults = {
            "public/train.csv": self.train,
            "public/test.csv": self.test.drop("label"),
            "public/sample.csv": self.test.select("id", label=pl.lit(self.guess)),
            "private/answers.csv": self.test.select("id", "label"),
        }
        for path, table in defaults.items():
            if not (self.prepared / path).exists():
                self.put(path, table)
        lower = self.grader.lower_is_better
        fields = {
            "prepared": self.prepared,
            "grader": self.grader,
            "answers": "private/answers.csv",
            "sample_submission": "public/sample.csv",
            "train": "public/train.csv",
            "test": "public/test.csv",
            "leaderboard": self.leaderboard,
            "teams": len(self.leaderboard),
            "thresholds": Thresholds.from_field(self.leaderboard, lower_is_better=lower),
        }
        return Subject(**fields | self.changes)

    def check(self, name):
        return run_checks(self.subject(), only=[name])[name]

    def verdicts(self, names=None):
        report = run_checks(self.subject(), only=names)
        return {finding.check: finding.verdict for finding in report.findings}


def competition(prepared, task="binary", *, train_rows=1_500, test_rows=600, seed=0):
    metric, label, guess, (best, worst) = TASKS[task]
    random, rows = np.random.default_rng(seed), train_rows + test_rows
    signal = random.normal(size=rows)
    table = pl.DataFrame(
        {
            "id": random.permutation(rows) + 1_000,
            "signal": signal.round(5),
            "noise": random.normal(size=rows).round(5),
            "colour": random.choice(["red", "green", "blue"], rows),
            "label": label(signal + random.normal(size=rows)),
        }
    )
    grader = Grader(key=("id",), targets=("label",), metric=metric)
    leaderboard = np.linspace(best, worst, 80).round(5).tolist()
    parts = table[:train_rows], table[train_rows:]
    return Competition(prepared, grader, *parts, guess, leaderboard, random)
