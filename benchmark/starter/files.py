"""Writing the suite's files."""

import shutil
from pathlib import Path

from benchmark.public_files import PUBLIC_FILE_MODE, PUBLIC_FOLDER_MODE


def make_empty(folder: Path) -> Path:
    """Whatever an interrupted build left there goes, lest an agent be shown it."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def publish(folder: Path, texts: dict[str, str]) -> None:
    make_empty(folder).chmod(PUBLIC_FOLDER_MODE)
    for name, text in texts.items():
        path = folder / name
        path.write_bytes(text.encode())
        path.chmod(PUBLIC_FILE_MODE)
