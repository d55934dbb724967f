"""This process's warm graders. All processes of a home share one allowance of memory."""

import threading
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db.models.fields.files import FieldFile

from graders.isolated import GraderPool
from webapp.core.files import local_copy

_creating = threading.Lock()


def grader_pool(*, wait: bool = False) -> GraderPool:
    """Unless it is to `wait`, large files get half of the threads, and the rest are postponed."""
    with _creating:
        return _pool(
            settings.GRADER_LOCKS_DIR,
            memory_bytes=settings.GRADING_MEMORY_BYTES,
            seconds=settings.GRADING_SECONDS,
            at_once=settings.GRADER_THREADS,
            max_large=None if wait else max(settings.GRADER_THREADS // 2, 1),
        )


def gradable_copy(file: FieldFile, answers: Path) -> AbstractContextManager[Path]:
    """A local copy, unless grading it would be postponed."""
    grader_pool().require_room(lambda: file.size, answers)
    return local_copy(file)


_pool = cache(GraderPool)
