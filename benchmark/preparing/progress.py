from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Progress = Callable[[str, int, int], object]  # the stage in words, how much is done, and of what

REPORTS_PER_STAGE = 1_000

Item = TypeVar("Item")


def silently(stage: str, done: int, total: int) -> None:
    pass


def tracked(items: Collection[Item], stage: str, on_progress: Progress) -> Iterator[Item]:
    step = len(items) // REPORTS_PER_STAGE + 1
    for done, item in enumerate(items):
        if done % step == 0:
            on_progress(stage, done, len(items))
        yield item
    if items:
        on_progress(stage, len(items), len(items))
