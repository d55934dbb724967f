"""Finding and reading a competition's files."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

MAX_TRAINING_ROWS = 200_000

log = logging.getLogger(__name__)


class UnsupportedTask(Exception):
    """The competition is not of a kind this agent can solve. The message says why."""


@dataclass(frozen=True)
class Tables:
    """Cells stay text, so that ids and labels are written back exactly as they were read."""

    train: pd.DataFrame
    test: pd.DataFrame  # row for row with the sample
    sample: pd.DataFrame
    description: str


def read_tables(folder: Path, *, seed: int) -> Tables:
    train = _read(folder, "train", "training table")
    test = _read(folder, "test", "test table")
    sample = _read(folder, ".*sample.?submission.*", "sample submission")
    log.info("Read %d training rows and %d test rows.", len(train), len(test))
    if len(train) > MAX_TRAINING_ROWS:
        log.info("Keeping a random %d of the training rows.", MAX_TRAINING_ROWS)
        train = train.sample(MAX_TRAINING_ROWS, random_state=seed)
    description = folder / "description.md"
    text = description.read_text("utf-8", errors="replace") if description.exists() else ""
    return Tables(train, _in_sample_order(test, sample), sample, text)


def as_numbers(cells: pd.Series) -> pd.Series | None:
    """The column as floats, with NaN for blanks; None if it holds anything else."""
    blank = cells.isin(["", "NA", "N/A", "NaN", "nan", "null", "?"])
    try:
        return cells.mask(blank).astype(float)
    except ValueError:
        return None


def _read(folder: Path, stem: str, role: str) -> pd.DataFrame:
    for path in sorted(folder.iterdir()):
        if name := re.fullmatch(rf"{stem}\.(?P<kind>[ct]sv)(\.zip|\.gz)?", path.name, re.I):
            separator = "\t" if name["kind"].lower() == "tsv" else ","
            try:
                return pd.read_csv(
                    path, sep=separator, dtype=str, na_filter=False, encoding_errors="replace"
                )
            except ValueError as error:
                raise UnsupportedTask(f"{path.name} cannot be read as a table ({error})") from error
    raise UnsupportedTask(
        f"there is no {role} in CSV form, and I read only tables of numbers and text"
    )


def _in_sample_order(test: pd.DataFrame, sample: pd.DataFrame) -> pd.DataFrame:
    for column in sample.columns.intersection(test.columns):
        if test[column].is_unique and sample[column].isin(test[column]).all():
            return test.set_index(column, drop=False).loc[sample[column]].reset_index(drop=True)
    if len(test) != len(sample):
        raise UnsupportedTask("the rows of the sample submission are not those of the test table")
    return test
