"""What recipes share: their registry, the usual splits, and the usual tables."""

import hashlib
import json
import mmap
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.mlebench.download import Download, Source
from benchmark.preparing.mlebench.output import Output, write_rows

Rows = TypeVar("Rows")
Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., None])
Parts = tuple[pd.DataFrame, pd.DataFrame]
SECRET_FILES = 100


@dataclass(frozen=True)
class Recipe:
    function: Callable[
        ..., None
    ]  # of a `Download`, an `Output`, and any `test_size` or `corrected`
    test_size: int | None  # the count that it holds out, if that is fixed


RECIPES: dict[str, Recipe] = {}


def recipe(competition_id: str, *, test_size: int | None = None) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        RECIPES[competition_id] = Recipe(function, test_size)
        return function

    return register


def class_names(competition_id: str) -> list[str]:
    """The columns of a submission, where upstream fixes their order."""
    return list(json.loads(Path(__file__).with_name("classes.json").read_bytes())[competition_id])


def require(condition: object, problem: str) -> None:
    if not condition:
        raise PreparationError(f"The download is not as expected: {problem}.")


def split(rows: Rows, test_size: float = 0.1, *, seed: int = 0) -> tuple[Rows, Rows]:
    """The training and the test part, each in the shuffled order that scikit-learn gives."""
    train, test = train_test_split(rows, test_size=test_size, random_state=seed)
    return train, test


def partition(table: pd.DataFrame, is_test: pd.Series) -> Parts:
    return table[~is_test], table[is_test]


def split_groups(table: pd.DataFrame, column: str, size: float = 0.1, *, seed: int = 0) -> Parts:
    """Split a column's values, listed as they first appear. Rows keep the table's order."""
    _, held_out = split(table[column].unique().tolist(), size, seed=seed)
    return partition(table, table[column].isin(held_out))


def split_sorted_groups(table: pd.DataFrame, column: str) -> Parts:
    """Split a column's sorted values. Groups come in the shuffled order, with their rows intact."""

    def rows_of(values: list[Any]) -> pd.DataFrame:
        places = table[column].map({value: place for place, value in enumerate(values)})
        return table.loc[places.dropna().sort_values(kind="stable").index]

    train, test = split(sorted(table[column].unique()))
    return rows_of(train), rows_of(test)


def split_on_disk(
    chunks: Iterable[pd.DataFrame], out: Output, name: str, size: float
) -> pd.DataFrame:
    """Split a table that is too large for memory, and write its training part.

    Returns the test part, with every cell as the text that was written.
    """
    rows_path, test_path, ends = out.scratch_path(), out.scratch_path(), array("q")
    with rows_path.open("xb") as file:

        def add_row(row: bytes) -> None:
            ends.append((ends[-1] if ends else 0) + file.write(row))

        for number, chunk in enumerate(chunks):
            write_rows(chunk, add_row, header=number == 0)
    with rows_path.open("rb") as saved, mmap.mmap(saved.fileno(), 0, prot=mmap.PROT_READ) as rows:
        parts = split(np.arange(len(ends) - 1), size)
        for path, part in zip((out.path(name), test_path), parts, strict=True):
            with path.open("xb") as target:
                target.write(rows[: ends[0]])
                target.writelines(rows[ends[at] : ends[at + 1]] for at in part.data)
    rows_path.unlink()
    return pd.read_csv(test_path, dtype=str, na_filter=False)


def secret_draws(withheld: Iterable[bytes]) -> np.random.RandomState:
    """Draws seeded by data that entrants lack: every site repeats them, and no entrant can."""
    digest = hashlib.sha256()
    for part in withheld:
        digest.update(part)
    return np.random.RandomState(np.frombuffer(digest.digest(), "<u4"))


def secret_order(items: Sequence[Item], file_of: Callable[[Item], Source]) -> list[Item]:
    """Shuffle by the first files' bytes. Entrants get those files, but not which came first."""
    draws = secret_draws(file_of(each).read() for each in islice(items, SECRET_FILES))
    return [items[at] for at in draws.permutation(len(items))]


def sample(rows: pd.DataFrame, key: str | list[str], values: Mapping[str, Any]) -> pd.DataFrame:
    """A submission for these rows: their key, and then the given columns."""
    kept = rows[[key] if isinstance(key, str) else key]
    return pd.concat([kept, pd.DataFrame(values, index=rows.index)], axis=1)


def one_hot(rows: pd.DataFrame, key: str, label: str, classes: Sequence[str]) -> pd.DataFrame:
    return sample(rows, key, {name: (rows[label] == name).astype(int) for name in classes})


def publish_media(raw: Download, out: Output, parts: Parts, source: str, test_target: str) -> None:
    """Copy each row's file or folder. A training row's keeps its path, and a test row's moves."""
    out.publish_rows(raw, parts[0], source)
    out.publish_rows(raw, parts[1], source, test_target)
