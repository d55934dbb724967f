"""How slow work says how far it has come."""

from collections.abc import Callable

# The stage in words, how much of it is done, and of how much: 0 where that is not known.
Progress = Callable[[str, int, int], object]


def silently(stage: str, done: int, total: int) -> None:
    pass
