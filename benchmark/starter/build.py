"""Write the competitions, train the field for their medal lines, and train the baselines."""

import itertools
import random
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from benchmark.medals import SCORE_DECIMALS, Thresholds
from benchmark.public_files import DESCRIPTION_FILE, PUBLIC_FOLDER_MODE
from benchmark.starter import field, files
from benchmark.starter.baselines import CONSTANT, METHODS, SEEDS, TRAINING_SHARE, Method
from benchmark.starter.description import describe
from benchmark.starter.recipes import RECIPES
from benchmark.starter.split import ID_COLUMN, Split
from benchmark.starter.suite import (
    ANSWERS,
    SAMPLE_SUBMISSION,
    Baseline,
    BaselineSubmission,
    Starter,
    StarterCompetition,
)
from graders import Grader, evaluate

FIELD_SEED = 0


def build_starter(
    directory: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> Starter:
    """Build the suite under `directory`, replacing what an earlier build left there.

    `progress` is told the steps done and their total; a step is one model trained.
    """
    splits = [Split.of(recipe) for recipe in RECIPES]
    total = sum(len(_field_models(split)) + len(METHODS) * len(SEEDS) for split in splits)
    done = itertools.count(1)

    def step() -> None:
        progress(next(done), total)

    # On data this small, threads cost more than they save, and they reorder sums.
    with threadpool_limits(limits=1):
        competitions = tuple(_build_competition(split, directory, step) for split in splits)
        baselines = tuple(_train_baseline(method, splits, directory, step) for method in METHODS)
    return Starter(competitions, baselines)


def _build_competition(
    split: Split, directory: Path, step: Callable[[], None]
) -> StarterCompetition:
    recipe, models = split.recipe, _field_models(split)
    prepared = directory / recipe.id / "prepared"
    description = _write_data(split, prepared, field_size=len(models))
    grader = Grader.from_dict(
        {"key": [ID_COLUMN], "targets": split.submission_columns, "metric": recipe.metric}
    )
    scores = []
    with TemporaryDirectory() as scratch:
        submission = Path(scratch) / "submission.csv"
        for model in models:
            split.submission(model, seed=FIELD_SEED).write_csv(submission)
            scores.append(_score(grader, submission, prepared))
            step()
    return StarterCompetition(
        id=recipe.id,
        title=recipe.title,
        category=recipe.category,
        metric_label=recipe.metric_label,
        description=description,
        grader=grader,
        prepared_dir=prepared,
        sample_score=_score(grader, prepared / SAMPLE_SUBMISSION, prepared),
        field=tuple(sorted(scores, reverse=not grader.lower_is_better)),
        thresholds=Thresholds.from_field(scores, lower_is_better=grader.lower_is_better),
    )


def _write_data(split: Split, prepared: Path, *, field_size: int) -> str:
    """Write the public and private parts, and return the description."""
    guess = split.submission(_model(CONSTANT, split, FIELD_SEED), seed=FIELD_SEED)
    sample = guess.with_columns(pl.col(pl.Float64).round(SCORE_DECIMALS)).write_csv()
    description = describe(split, sample_submission=sample, field_size=field_size)
    files.publish(
        prepared / "public",
        {
            "train.csv": split.train_table().write_csv(),
            "test.csv": split.test_table().write_csv(),
            "sample_submission.csv": sample,
            DESCRIPTION_FILE: description,
        },
    )
    for folder in (prepared, prepared.parent):
        folder.chmod(PUBLIC_FOLDER_MODE)
    files.make_empty(prepared / "private")
    split.answers().write_csv(prepared / ANSWERS)
    return description


def _train_baseline(
    method: Method, splits: list[Split], directory: Path, step: Callable[[], None]
) -> Baseline:
    folder = files.make_empty(directory / "baselines" / method.slug)
    submissions = []
    for split, seed in itertools.product(splits, SEEDS):
        path = folder / f"{split.recipe.id}-seed-{seed}.csv"
        model = _model(method, split, seed)
        split.submission(model, seed=seed, share=TRAINING_SHARE).write_csv(path)
        submissions.append(BaselineSubmission(split.recipe.id, seed, path))
        step()
    return Baseline(method.name, method.description, tuple(submissions))


def _field_models(split: Split) -> list[BaseEstimator]:
    return field.regressors() if split.is_regression else field.classifiers()


def _model(method: Method, split: Split, seed: int) -> BaseEstimator:
    model = method.regressor if split.is_regression else method.classifier
    if model is None:
        return random.Random(f"{split.recipe.id} {seed}").choice(_field_models(split))
    return model


def _score(grader: Grader, submission: Path, prepared: Path) -> float:
    result = evaluate(grader, submission, prepared / ANSWERS)
    if result.score is None:
        raise RuntimeError(f"The grader refused a file made for {prepared}: {result.problems}")
    return result.score
