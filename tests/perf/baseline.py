"""RMSE by id with pandas and scikit-learn: `python baseline.py sort|index SUBMISSION ANSWERS`.

There are two plain ways to align the rows, and they differ in speed, so both are measured.
"""

import json
import sys

import pandas as pd
from sklearn.metrics import root_mean_squared_error


def by_sorting(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    submission, answers = submission.sort_values("id"), answers.sort_values("id")
    if (submission["id"].to_numpy() != answers["id"].to_numpy()).any():
        raise ValueError("The ids differ.")
    return root_mean_squared_error(answers["value"], submission["value"])


def by_index(submission: pd.DataFrame, answers: pd.DataFrame) -> float:
    if len(submission) != len(answers):
        raise ValueError("The numbers of rows differ.")
    # pandas refuses a repeated id, and scikit-learn the NaN that a missing one leaves.
    predicted = submission.set_index("id")["value"].reindex(answers["id"])
    return root_mean_squared_error(answers["value"], predicted)


if __name__ == "__main__":
    method, *paths = sys.argv[1:]
    score = {"sort": by_sorting, "index": by_index}[method](*map(pd.read_csv, paths))
    print(json.dumps({"score": round(score, 5)}))
