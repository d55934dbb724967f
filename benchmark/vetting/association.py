"""How much one series of values says about a label, and whether chance could do as much.

The models are small on purpose: a few cuts, or a few categories. A larger one would learn each
group in a properly grouped test set, which no agent could do.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats
from scipy.special import gammaln
from sklearn.tree import DecisionTreeClassifier

from benchmark.vetting.labels import Label, LabelKind
from benchmark.vetting.tables import as_numbers

SIGNIFICANCE = 1e-3  # for a whole check, however many values it tries
_MIN_CATEGORIES = 8
_COPIED_SHARE = 0.99


@dataclass(frozen=True)
class Association:
    explained: float = 0.0  # the share of the label's variance; of its ranks', for a number
    lower_bound: float = 0.0  # a lower confidence bound of that share
    p_value: float = 1.0  # an upper bound of the p-value, exact at any size


def measure_association(values: pl.Series, label: Label) -> Association:
    """Measure normalised values as categories and as numbers, and take the stronger result."""
    if label.kind is LabelKind.TEXT:
        return Association()
    kept = np.flatnonzero(label.codes >= 0)
    values = values.gather(kept)
    classes = np.unique(label.codes[kept], return_inverse=True)[1]
    if len(kept) < 3 or not classes.any() or values.n_unique() < 2:
        return Association()
    ranks = stats.rankdata(label.numbers[kept]) if label.kind is LabelKind.NUMBER else None
    bins = _bin_by_category(values, most=max(_MIN_CATEGORIES, 2 * (classes.max() + 1)))
    estimates = [(_explained_variance(bins, classes, ranks), _log_bayes_factor(bins, classes))]
    numbers = as_numbers(values)
    if numbers is not None and values.n_unique() > 2:
        order = stats.rankdata(np.nan_to_num(numbers, nan=-np.inf))
        bins = _bin_by_interval(order, classes)
        explained = _explained_variance(bins, classes, ranks)
        if ranks is not None and order.std():
            explained = max(explained, np.corrcoef(order, ranks)[0, 1] ** 2)
        # The cuts were chosen to fit, so pay for every place where they could have been.
        search_penalty = classes.max() * math.log(len(kept))
        estimates.append((explained, _log_bayes_factor(bins, classes) - search_penalty))
    explained = max(share for share, _ in estimates)
    evidence = max(nats for _, nats in estimates) - math.log(len(estimates))
    # What is left unexplained is bounded as a count of rare errors would be.
    size = len(kept) * (1 - np.square(np.bincount(classes) / len(kept)).sum())
    unexplained = stats.gamma.isf(SIGNIFICANCE, max(1 - explained, 0) * size + 1) / size
    return Association(float(explained), float(1 - unexplained), math.exp(-max(evidence, 0)))


def count_label_copies(values: pl.Series, label: Label) -> tuple[int, float]:
    """How many filled cells equal the label, if nearly all do, and the p-value of that."""
    filled = values.is_not_null() & label.test.is_not_null()
    candidates, labels = values.filter(filled), label.test.filter(filled)
    same = candidates == labels
    if not len(candidates) or same.sum() < _COPIED_SHARE * len(candidates):
        return 0, 1.0
    # One arrangement of these labels among all, and any choice of the rows that differ.
    counts = labels.filter(same).unique_counts().to_numpy()
    differing = len(candidates) - counts.sum()
    evidence = _log_arrangements(counts) - differing * math.log(len(candidates))
    return int(same.sum()), math.exp(-max(evidence, 0))


def _bin_by_category(values: pl.Series, *, most: int) -> NDArray[np.int64]:
    """Give each of the commonest values a bin, and the rest one bin together."""
    codes = values.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    frequency_ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.unique(np.minimum(frequency_ranks[codes], most), return_inverse=True)[1]


def _bin_by_interval(order: NDArray[np.float64], classes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Cut the values into as many intervals as there are classes."""
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=int(classes.max()) + 1, random_state=0
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        leaves = tree.fit(order[:, None], classes).apply(order[:, None])
    bins: NDArray[np.int64] = np.unique(leaves, return_inverse=True)[1]
    return bins


def _contingency_table(bins: NDArray[np.int64], classes: NDArray[np.int64]) -> NDArray[np.int64]:
    shape = (bins.max() + 1, classes.max() + 1)
    return np.bincount(bins * shape[1] + classes, minlength=math.prod(shape)).reshape(shape)


def _explained_variance(
    bins: NDArray[np.int64], classes: NDArray[np.int64], ranks: NDArray[np.float64] | None
) -> float:
    """R² of the bins' means, adjusted for their number."""
    sizes, rows = np.bincount(bins), len(bins)
    if ranks is None:
        counts = _contingency_table(bins, classes).astype(float)
        within = rows - (np.square(counts).sum(axis=1) / sizes).sum()
        total = rows - np.square(counts.sum(axis=0)).sum() / rows
    else:
        within = np.square(ranks - (np.bincount(bins, ranks) / sizes)[bins]).sum()
        total = rows * ranks.var()
    if rows <= len(sizes):
        return 0.0
    return max(0.0, float(1 - within / (rows - len(sizes)) / (total / (rows - 1))))


def _log_bayes_factor(bins: NDArray[np.int64], classes: NDArray[np.int64]) -> float:
    """ln of how much likelier the labels are bin by bin, under Jeffreys' prior, than shuffled.

    The ratio averages at most 1 over all shuffles, so by Markov's inequality its inverse bounds
    the permutation test's p-value, with no shuffle drawn.
    """
    counts = _contingency_table(bins, classes)
    prior = counts.shape[1] / 2
    by_cell = (gammaln(counts + 0.5) - gammaln(0.5)).sum()
    by_cell -= (gammaln(counts.sum(axis=1) + prior) - gammaln(prior)).sum()
    return float(by_cell + _log_arrangements(counts.sum(axis=0)))


def _log_arrangements(counts: NDArray[np.int64]) -> float:
    return float(gammaln(counts.sum() + 1) - gammaln(counts + 1).sum())
