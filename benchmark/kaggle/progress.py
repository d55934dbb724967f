from collections.abc import Callable

# What is being done, how much of it is, and of how much: 0 where that is not known.
OnProgress = Callable[[str, int, int], object]


def quietly(step: str, done: int, total: int) -> None:
    pass
