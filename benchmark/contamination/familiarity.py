"""The paper's familiarity: the mean probability that a model gives each token of some documents."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from benchmark.contamination.language_model import LanguageModel

MAX_TOKENS = 1000  # of each document
MAX_CHARACTERS = 64 * MAX_TOKENS  # far more than those tokens span, so the rest is never tokenised


@dataclass(frozen=True)
class Measure:
    familiarity: float
    tokens: int
    documents: int


def measure(model: LanguageModel, documents: Iterable[str]) -> Measure | None:
    """Each document is read afresh, and each token weighs the same. None if they are all empty."""
    judged = [model.probabilities(opening(text), limit=MAX_TOKENS) for text in documents]
    probabilities = [probability for document in judged for probability in document]
    if not probabilities:
        return None
    return Measure(fmean(probabilities), len(probabilities), sum(map(bool, judged)))


def opening(text: str) -> str:
    """In its usual form: Windows' line ends and macOS's split accents would surprise a model."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.strip()[:MAX_CHARACTERS]))
