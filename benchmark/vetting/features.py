"""Turn the columns that both parts have into numbers for a model."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats

from benchmark.vetting.context import CheckContext
from benchmark.vetting.tables import as_numbers, is_prose

MAX_CATEGORIES = 50


@dataclass(frozen=True)
class Feature:
    """One column's training rows, followed by its test rows."""

    name: str
    values: NDArray[np.float64]  # numbers, category codes or, for prose, lengths
    is_category: bool = False
    prose: pl.Series | None = None


def encode(name: str, train: pl.Series, test: pl.Series) -> Feature:
    cells = pl.concat([train, test])
    if (numbers := as_numbers(cells)) is not None:
        return Feature(name, numbers)
    if cells.n_unique() > MAX_CATEGORIES and is_prose(cells):
        lengths = cells.str.len_chars().cast(pl.Float64).to_numpy()
        return Feature(name, lengths, prose=cells.fill_null(""))
    if cells.str.contains(r"^\d{4}-?\d\d-?\d\d([T ]|\d{6}|$)").mean() == 1:  # dates sort as text
        return Feature(name, cells.rank("dense").cast(pl.Float64).to_numpy())
    counts = cells.fill_null("").alias("value").value_counts().filter(pl.col("count") > 2)
    common = counts.sort("count", "value", descending=True)["value"].head(MAX_CATEGORIES)
    positions = {value: position for position, value in enumerate(common)}
    codes = cells.fill_null("").replace_strict(
        positions, default=len(common), return_dtype=pl.Int64
    )
    return Feature(name, codes.cast(pl.Float64).to_numpy(), is_category=True)


def encode_features(context: CheckContext) -> list[Feature]:
    """Encode the columns that vary. Names that never repeat, such as file names, drop out."""
    features = (
        encode(name, context.train_rows[name], context.test_rows[name]) for name in context.features
    )
    return [each for each in features if len(np.unique(each.values)) > 1 or each.prose is not None]


def as_matrix(features: list[Feature]) -> NDArray[np.float64]:
    """A matrix for trees. Numbers become ranks, gaps lowest, so that no outlier upsets a fit."""
    return np.column_stack(
        [
            each.values
            if each.is_category
            else stats.rankdata(np.nan_to_num(each.values, nan=-np.inf)) / len(each.values)
            for each in features
        ]
    )
