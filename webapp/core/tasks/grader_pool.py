"""This process's warm graders. All processes of a home share one allowance of memory."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db.models.fields.files import FieldFile

from graders import GradingFault
from graders.isolated import GraderPool
from webapp.core.storage.files import local_copy

_pool_lock = threading.Lock()


def grader_pool(*, wait: bool = False) -> GraderPool:
    """Return the pool. Without `wait`, large files get half of it, and others are postponed."""
    with _pool_lock:
        return _pool(
            settings.GRADER_LOCKS_DIR,
            memory_bytes=settings.GRADING_MEMORY_BYTES,
            seconds=settings.GRADING_SECONDS,
            at_once=settings.GRADER_THREADS,
            max_large=None if wait else max(settings.GRADER_THREADS // 2, 1),
        )


@contextmanager
def gradable_copy(file: FieldFile, answers: Path, sha256: str = "") -> Iterator[Path]:
    """Give a local copy. Raises if grading it would be postponed, or if the file has changed."""
    grader_pool().require_room(lambda: file.size, answers)
    with local_copy(file) as path:
        if sha256:
            with path.open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() != sha256:
                    raise GradingFault(f"The stored file {file} has changed since it came.")
        yield path


_pool = cache(GraderPool)
