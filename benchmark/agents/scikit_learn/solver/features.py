"""Turning columns of numbers, categories and prose into matrices. No target is looked at."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import minmax_scale

from .metric import Array
from .tables import UnsupportedTask, as_numbers

MAX_CATEGORIES = 50
MIN_WORDS_IN_PROSE = 4
MAX_TERMS = 200_000
# Character n-grams catch odd spellings, but cost several times as much as words.
MAX_CHARACTERS_FOR_NGRAMS = 2_000_000
MAX_CODE_PARTS = 4

Matrix: TypeAlias = Array | sparse.csr_matrix

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Features:
    train: Matrix
    test: Matrix

    @property
    def has_prose(self) -> bool:
        return bool(sparse.issparse(self.train))


def is_prose(cells: pd.Series) -> bool:
    return bool(cells[cells != ""].head(1000).str.split().map(len).mean() >= MIN_WORDS_IN_PROSE)


def build_features(train: pd.DataFrame, test: pd.DataFrame) -> Features:
    plain, prose, names_by_use = [], [], defaultdict(list)
    for name, cells in _columns(pd.concat([train, test], ignore_index=True)):
        distinct = cells.nunique()
        if distinct < 2:
            use = "Left out"
        elif (numbers := as_numbers(cells)) is not None:
            use = "Numbers"
            plain.append(_filled(numbers))
        elif distinct <= MAX_CATEGORIES:
            use = "Categories"
            plain.append(pd.get_dummies(cells).to_numpy(float))
        elif is_prose(cells):
            use = "Text"
            prose.extend(_term_weights(cells))
        else:
            use = "Left out"
        names_by_use[use].append(name)
    for use, names in names_by_use.items():
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        log.info("%s: %s%s.", use, ", ".join(names[:8]), more)
    matrix = _joined(plain, prose)
    return Features(matrix[: len(train)], matrix[len(train) :])


def _columns(table: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Every column, with codes and dates such as B/253/P or 2024-05-17 taken apart."""
    code = rf"[^\W_]+(?:[/_-][^\W_]+){{1,{MAX_CODE_PARTS - 1}}}|"
    for name, cells in table.items():
        if cells.nunique() > MAX_CATEGORIES and all(cells.str.fullmatch(code)):
            parts = cells.str.split(r"[/_-]", regex=True, expand=True).fillna("")
            yield from ((f"{name}[{position}]", part) for position, part in parts.items())
        else:
            yield name, cells


def _filled(numbers: pd.Series) -> Array:
    """The column with its median in the gaps and, if it has any, a column that marks them."""
    known = np.isfinite(numbers)
    filled = numbers.where(known, numbers[known].median() if known.any() else 0)
    return np.column_stack([filled] if known.all() else [filled, ~known])


def _term_weights(texts: pd.Series) -> list[sparse.csr_matrix]:
    units = [{"ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s]"}]
    if texts.str.len().sum() <= MAX_CHARACTERS_FOR_NGRAMS:
        units.append({"ngram_range": (2, 4), "analyzer": "char_wb"})
    common = {"min_df": 2, "max_features": MAX_TERMS, "sublinear_tf": True}
    return [TfidfVectorizer(**common, **unit).fit_transform(texts) for unit in units]


def _joined(plain: list[Array], prose: list[sparse.csr_matrix]) -> Matrix:
    if prose:
        # Naive Bayes takes no negative values, and large ones would drown the terms.
        scaled = [sparse.csr_matrix(minmax_scale(block).clip(0)) for block in plain]
        return sparse.hstack(prose + scaled, format="csr")
    if plain:
        return np.hstack(plain)
    raise UnsupportedTask(
        "no column holds numbers, categories or text, and I cannot read images or sound"
    )
