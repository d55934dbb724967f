"""Answers are read in place, so each use first checks them against their recorded checksum."""

import time
from functools import lru_cache
from pathlib import Path

from benchmark.upstream.prepared import file_md5
from graders import GradingFault
from webapp.competitions.models import CompetitionVersion

# A file that changes twice within one tick of the file system's clock keeps its times.
SETTLED_SECONDS = 2


def checked_answers_path(version: CompetitionVersion) -> Path:
    """Raises `GradingFault` if the answers are missing, or differ from the recorded ones."""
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
        return file_md5(path)
    # Unlike the time of modification, no program can set the time of the last change back.
    return _cached_md5(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _cached_md5(path: Path, *_: int) -> str:
    return file_md5(path)
