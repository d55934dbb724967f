"""Signs of a split by group or by time, after which test rows follow each other honestly."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmark.vetting.dossier import Dossier
from benchmark.vetting.labels import Label
from benchmark.vetting.tables import as_numbers

_ONE_LABEL_SHARE = 0.9


def id_prefixes(ids: pl.Series) -> pl.Series:
    """`P017` of `P017_3`."""
    return ids.str.extract(r"^(.+)[_./ -]")


def find_groups(
    dossier: Dossier, label: Label, rows: NDArray[np.int64]
) -> NDArray[np.int64] | None:
    """Where each group first comes in `rows`, if the split was by groups that have one label."""
    if label.train is None:
        return None
    candidates = list(dossier.shared_columns)
    candidates += [
        (id_prefixes(test), id_prefixes(train))
        for test, train in candidates
        if test.name in dossier.grader.key
    ]
    found = [test for test, train in candidates if _is_grouping(test, train, label.train)]
    if not found:
        return None
    return np.flatnonzero(min(found, key=pl.Series.n_unique).gather(rows).is_first_distinct())


def find_times(dossier: Dossier) -> NDArray[np.float64] | None:
    """The test rows' places in time, if they are one series that carries on the training rows."""
    for test, train in dossier.shared_columns:
        if test.has_nulls() or 2 * test.n_unique() < len(test) or not train.count():
            continue
        both = pl.concat([test, train.drop_nulls()])
        if not both.str.contains(r"^\d{4}[-/]\d\d").all():
            if test.name in dossier.grader.key or as_numbers(both) is None:
                continue  # test ids often just come after the training ids
            both = both.cast(pl.Float64, strict=False)
        places = both.rank().to_numpy().astype(np.float64)
        if places[: len(test)].min() > places[len(test) :].max():
            return places[: len(test)]
    return None


def rises_with(values: pl.Series, times: NDArray[np.float64]) -> bool:
    numbers = as_numbers(values)
    return numbers is not None and bool((np.diff(numbers[np.lexsort((numbers, times))]) >= 0).all())


def _is_grouping(test: pl.Series, train: pl.Series, known: pl.Series) -> bool:
    if test.has_nulls() or 2 * test.n_unique() > len(test) or train.n_unique() <= test.n_unique():
        return False
    if test.is_in(train.implode()).any():
        return False
    rows = pl.DataFrame({"group": train, "label": known})
    has_one_label = (pl.col("label").n_unique() == 1) & (pl.len() > 1)
    share = rows.select(has_one_label.over("group").mean()).item()
    return bool(share >= _ONE_LABEL_SHARE)
