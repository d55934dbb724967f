"""Progress through millions of rows or files, without a report for each."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from graders.progress import Progress, silently

__all__ = ["Progress", "silently", "tracked"]

REPORTS_PER_STAGE = 1_000
Item = TypeVar("Item")


def tracked(items: Collection[Item], stage: str, on_progress: Progress) -> Iterator[Item]:
    step = len(items) // REPORTS_PER_STAGE + 1
    for done, item in enumerate(items):
        if done % step == 0:
            on_progress(stage, done, len(items))
        yield item
    if items:
        on_progress(stage, len(items), len(items))
