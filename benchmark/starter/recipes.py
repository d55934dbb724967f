"""The competitions of the suite: which data, split how, judged by what."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from benchmark.starter import datasets


class Output(Enum):
    """What a submission holds for each test row."""

    LABEL = auto()
    POSITIVE_PROBABILITY = auto()
    CLASS_PROBABILITIES = auto()
    NUMBER = auto()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    id: str
    title: str
    category: str
    load: Callable[[], datasets.Dataset]
    target: str
    output: Output
    metric: str
    metric_label: str
    # Large, because with so few rows a small test part ties the best models on the same score.
    test_share: float
    split_seed: int


RECIPES = (
    Recipe(
        id="starter-breast-cancer",
        title="Breast Tumour Diagnosis",
        category="Tabular",
        load=datasets.breast_cancer,
        target="malignant",
        output=Output.POSITIVE_PROBABILITY,
        metric="roc-auc",
        metric_label="ROC AUC",
        test_share=0.6,
        split_seed=1,
    ),
    Recipe(
        id="starter-diabetes",
        title="Diabetes Progression",
        category="Tabular",
        load=datasets.diabetes,
        target="progression",
        output=Output.NUMBER,
        metric="rmse",
        metric_label="RMSE",
        test_share=0.4,
        split_seed=2,
    ),
    Recipe(
        id="starter-digits",
        title="Handwritten Digits",
        category="Image Classification",
        load=datasets.digits,
        target="digit",
        output=Output.LABEL,
        metric="macro-f1",
        metric_label="Macro F1",
        test_share=0.6,
        split_seed=3,
    ),
    Recipe(
        id="starter-hidden-ink",
        title="Hidden Ink",
        category="Image Regression",
        load=datasets.half_digits,
        target="hidden_ink",
        output=Output.NUMBER,
        metric="mae",
        metric_label="Mean absolute error",
        test_share=0.6,
        split_seed=4,
    ),
    Recipe(
        id="starter-wine",
        title="Wine Cultivars",
        category="Tabular",
        load=datasets.wine,
        target="cultivar",
        output=Output.CLASS_PROBABILITIES,
        metric="multiclass-log-loss",
        metric_label="Multi-class log loss",
        test_share=0.5,
        split_seed=5,
    ),
)
