"""Work out the task, train, and hand in."""

import logging
import sys
import time

import pandas as pd

from .features import build_features
from .models import candidates
from .selection import blend_and_predict
from .tables import UnsupportedTask, read_tables
from .task import infer_task
from .workspace import Workspace

# The rest of the time limit is kept for training the chosen models on all rows.
SEARCH_SHARE_OF_TIME = 0.4

log = logging.getLogger(__name__)


def solve(workspace: Workspace) -> pd.DataFrame:
    search_ends = time.monotonic() + workspace.time_limit_s * SEARCH_SHARE_OF_TIME
    tables = read_tables(workspace.data_dir, seed=workspace.seed)
    task = infer_task(tables)
    features = build_features(tables.train[task.inputs], tables.test[task.inputs])
    submission = tables.sample.copy()
    for position, target in enumerate(task.targets):
        log.info("Predicting %s as %s, judged by %s.", target.name, target.output, target.metric)
        now = time.monotonic()
        prediction = blend_and_predict(
            candidates(features, target, seed=workspace.seed),
            features,
            target,
            seed=workspace.seed,
            deadline=now + (search_ends - now) / (len(task.targets) - position),
        )
        for column, values in target.submission_columns(prediction).items():
            submission[column] = values
    return submission


def main() -> int:
    workspace = Workspace.from_environment()
    workspace.start_log()
    log.info("Seed %d, %.0f seconds allowed.", workspace.seed, workspace.time_limit_s)
    workspace.keep_code()
    try:
        submission = solve(workspace)
    except UnsupportedTask as reason:
        log.error("This task is beyond me: %s. I hand in nothing.", reason)
        return 1
    workspace.hand_in(submission)
    workspace.validate()
    return 0


if __name__ == "__main__":
    sys.exit(main())
