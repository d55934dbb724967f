"""The callback by which slow work reports its progress."""

from collections.abc import Callable

# It takes the name of the stage, the amount done, and the total, which is 0 when unknown.
Progress = Callable[[str, int, int], object]


def ignore_progress(stage: str, done: int, total: int) -> None:
    pass
