"""Writing the suite's files with set permissions: agents read them as another user."""

import shutil
from pathlib import Path

PUBLIC_FOLDER_MODE = 0o755
PUBLIC_FILE_MODE = 0o644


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
