"""Write the competitions, train the field for their medal lines, and train the baselines."""

import itertools
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from benchmark.medals import Thresholds
from benchmark.public_files import DESCRIPTION_FILE, PUBLIC_FILE_MODE, PUBLIC_FOLDER_MODE
from benchmark.starter import field
from benchmark.starter.baselines import CONSTANT, METHODS, SEEDS, TRAINING_SHARE, Method
from benchmark.starter.competitions import COMPETITIONS
from benchmark.starter.split import ID_COLUMN, Split
from graders import Grader, evaluate
from graders.evaluation import SCORE_DECIMALS

ANSWERS = "private/test.csv"
SAMPLE_SUBMISSION = "public/sample_submission.csv"
FIELD_SEED = 0


@dataclass(frozen=True, kw_only=True)
class StarterCompetition:
    id: str
    title: str
    category: str
    metric_label: str
    description: str
    grader: Grader
    prepared_dir: Path
    answers: str = ANSWERS  # relative to prepared_dir, like the next
    sample_submission: str = SAMPLE_SUBMISSION
    sample_score: float
    field: tuple[float, ...]  # best first
    thresholds: Thresholds


@dataclass(frozen=True)
class BaselineSubmission:
    competition_id: str
    seed: int
    path: Path


@dataclass(frozen=True)
class Baseline:
    name: str
    description: str
    submissions: tuple[BaselineSubmission, ...]


@dataclass(frozen=True)
class Starter:
    competitions: tuple[StarterCompetition, ...]
    baselines: tuple[Baseline, ...]


def build_starter(
    directory: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> Starter:
    """Build the suite under `directory`, replacing what an earlier build left there.

    `progress` is called with the number of models trained so far, and their total.
    """
    splits = [Split.from_spec(spec) for spec in COMPETITIONS]
    total = sum(len(_field_models(split)) + len(METHODS) * len(SEEDS) for split in splits)
    done = itertools.count(1)

    def advance() -> None:
        progress(next(done), total)

    # On data this small, threads cost more than they save, and they reorder sums.
    with threadpool_limits(limits=1):
        competitions = tuple(_build_competition(split, directory, advance) for split in splits)
        baselines = tuple(_train_baseline(method, splits, directory, advance) for method in METHODS)
    return Starter(competitions, baselines)


def _build_competition(
    split: Split, directory: Path, advance: Callable[[], None]
) -> StarterCompetition:
    spec, models = split.spec, _field_models(split)
    prepared = directory / spec.id / "prepared"
    description = _write_data(split, prepared, field_size=len(models))
    grader = Grader.from_dict(
        {"key": [ID_COLUMN], "targets": split.submission_columns, "metric": spec.metric}
    )
    scores = []
    with TemporaryDirectory() as scratch:
        submission = Path(scratch) / "submission.csv"
        for model in models:
            split.submission(model, seed=FIELD_SEED).write_csv(submission)
            scores.append(_score(grader, submission, prepared))
            advance()
    return StarterCompetition(
        id=spec.id,
        title=spec.title,
        category=spec.category,
        metric_label=spec.metric_label,
        description=description,
        grader=grader,
        prepared_dir=prepared,
        sample_score=_score(grader, prepared / SAMPLE_SUBMISSION, prepared),
        field=tuple(sorted(scores, reverse=not grader.lower_is_better)),
        thresholds=Thresholds.from_field(scores, lower_is_better=grader.lower_is_better),
    )


def _write_data(split: Split, prepared: Path, *, field_size: int) -> str:
    """Write the public and private parts, and return the description."""
    guess = split.submission(_choose_model(CONSTANT, split, FIELD_SEED), seed=FIELD_SEED)
    sample = guess.with_columns(pl.col(pl.Float64).round(SCORE_DECIMALS)).write_csv()
    description = _render_description(split, sample_submission=sample, field_size=field_size)
    _write_public_files(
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
    _make_empty_folder(prepared / "private")
    split.answers().write_csv(prepared / ANSWERS)
    return description


def _render_description(split: Split, *, sample_submission: str, field_size: int) -> str:
    """Fill in a competition's description with the figures of the split as built."""
    folder = Path(__file__).with_name("descriptions")
    text = (folder / f"{split.spec.id}.md").read_text(encoding="utf-8")
    shared_part = Template((folder / "files-and-medals.md").read_text(encoding="utf-8"))
    files_and_medals = shared_part.substitute(
        target=split.spec.target,
        train_rows=f"{len(split.train.target):,}",
        test_rows=f"{len(split.test.target):,}",
        example="\n".join(sample_submission.splitlines()[:3]),
        field_size=field_size,
    )
    return Template(text).substitute(
        title=split.spec.title, files_and_medals=files_and_medals.strip()
    )


def _train_baseline(
    method: Method, splits: list[Split], directory: Path, advance: Callable[[], None]
) -> Baseline:
    folder = _make_empty_folder(directory / "baselines" / method.slug)
    submissions = []
    for split, seed in itertools.product(splits, SEEDS):
        path = folder / f"{split.spec.id}-seed-{seed}.csv"
        model = _choose_model(method, split, seed)
        split.submission(model, seed=seed, share=TRAINING_SHARE).write_csv(path)
        submissions.append(BaselineSubmission(split.spec.id, seed, path))
        advance()
    return Baseline(method.name, method.description, tuple(submissions))


def _make_empty_folder(folder: Path) -> Path:
    """Remove whatever an interrupted build left, so that no agent is shown it."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def _write_public_files(folder: Path, texts: dict[str, str]) -> None:
    _make_empty_folder(folder).chmod(PUBLIC_FOLDER_MODE)
    for name, text in texts.items():
        path = folder / name
        path.write_bytes(text.encode())
        path.chmod(PUBLIC_FILE_MODE)


def _field_models(split: Split) -> list[BaseEstimator]:
    return field.regressors() if split.is_regression else field.classifiers()


def _choose_model(method: Method, split: Split, seed: int) -> BaseEstimator:
    model = method.regressor if split.is_regression else method.classifier
    if model is None:
        return random.Random(f"{split.spec.id} {seed}").choice(_field_models(split))
    return model


def _score(grader: Grader, submission: Path, prepared: Path) -> float:
    result = evaluate(grader, submission, prepared / ANSWERS)
    if result.score is None:
        raise RuntimeError(f"The grader refused a file made for {prepared}: {result.problems}")
    return result.score
