"""Further documents about competitions, such as their most popular posts."""

from pathlib import Path

from benchmark.contamination.errors import CannotMeasure
from benchmark.contamination.familiarity import opening
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import require_text

SUFFIXES = (".md", ".txt")
MAX_DOCUMENTS = 100  # for one competition


def listing(folder: Path) -> list[Path]:
    """In order of name, and without hidden files, such as the `._post.md` that macOS adds."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise CannotMeasure(f"{folder} cannot be read as a folder: {error.strerror}.") from None


def read_documents(folder: Path, warnings: list[str]) -> list[str]:
    """The opening of each document in one competition's folder. What is passed over is noted."""
    paths = listing(folder)
    if len(paths) > MAX_DOCUMENTS:
        raise CannotMeasure(
            f"{folder} holds {len(paths):,} files. Keep {MAX_DOCUMENTS} at most; the paper uses 5."
        )
    documents = []
    for path in paths:
        if path.suffix.lower() not in SUFFIXES or not path.is_file():
            warnings.append(f"Left out {path}: it is not a {' or '.join(SUFFIXES)} file.")
        elif text := _read(path):
            documents.append(text)
        else:
            warnings.append(f"Left out {path}: it is empty.")
    return documents


def _read(path: Path) -> str:
    try:
        return opening(require_text(path))
    except UpstreamError as error:
        raise CannotMeasure(str(error)) from None
