"""The paper's familiarity: the mean probability that a model gives each token of some documents."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmark.contamination.language_model import CannotMeasure, LanguageModel
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import require_text

MAX_TOKENS = 1000  # of each document
MAX_CHARACTERS = 64 * MAX_TOKENS  # far more than those tokens span, so the rest is never tokenised
SUFFIXES = (".md", ".txt")
MAX_DOCUMENTS = 100  # for one competition


@dataclass(frozen=True)
class FamiliarityScore:
    familiarity: float
    tokens: int
    documents: int


def measure(model: LanguageModel, documents: Iterable[str]) -> FamiliarityScore | None:
    """Read each document afresh, and weigh each token the same. None if all are empty."""
    by_document = [
        model.probabilities(_normalised_head(text), limit=MAX_TOKENS) for text in documents
    ]
    probabilities = [probability for document in by_document for probability in document]
    if not probabilities:
        return None
    return FamiliarityScore(fmean(probabilities), len(probabilities), sum(map(bool, by_document)))


def list_folder(folder: Path) -> list[Path]:
    """List by name, without hidden files such as the `._post.md` that macOS adds."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise CannotMeasure(f"{folder} cannot be read as a folder: {error.strerror}.") from None


def read_documents(folder: Path, warnings: list[str]) -> list[str]:
    """Read the start of each document in a competition's folder, and warn of those left out."""
    paths = list_folder(folder)
    if len(paths) > MAX_DOCUMENTS:
        raise CannotMeasure(
            f"{folder} holds {len(paths):,} files. Keep {MAX_DOCUMENTS} at most; the paper uses 5."
        )
    documents = []
    for path in paths:
        if path.suffix.lower() not in SUFFIXES or not path.is_file():
            warnings.append(f"Left out {path}: it is not a {' or '.join(SUFFIXES)} file.")
        elif text := _read_document(path):
            documents.append(text)
        else:
            warnings.append(f"Left out {path}: it is empty.")
    return documents


def _normalised_head(text: str) -> str:
    """The start of a text, normalised: Windows' line ends or split accents surprise a model."""
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.strip()[:MAX_CHARACTERS]))


def _read_document(path: Path) -> str:
    try:
        return _normalised_head(require_text(path))
    except UpstreamError as error:
        raise CannotMeasure(str(error)) from None
