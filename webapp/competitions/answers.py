"""Answers are read where they lie, so each use first checks that they are the recorded ones."""

import time
from functools import lru_cache
from pathlib import Path

from benchmark.upstream.prepared import md5_of
from graders import GradingFault
from webapp.competitions.models import CompetitionVersion

# A file that changes twice within one tick of the file system's clock keeps its times.
SETTLED_SECONDS = 2


def recorded_answers(version: CompetitionVersion) -> Path:
    """Raises `GradingFault` if they are missing, or are not those that the version was made for."""
    if not version.is_installed:
        raise GradingFault(f"The data of {version} is not installed.")
    path = version.data.answers_path
    try:
        is_changed = version.answers_md5 and _md5(path) != version.answers_md5
    except OSError as error:
        raise GradingFault(f"The answers of {version} cannot be read: {error}") from error
    if is_changed:
        raise GradingFault(f"The answers of {version} at {path} have changed. Put them back.")
    return path


def _md5(path: Path) -> str:
    status = path.stat()
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return md5_of(path)
    # Unlike the time of modification, no program can set the time of the last change back.
    return _cached_md5(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _cached_md5(path: Path, *_: int) -> str:
    return md5_of(path)
