"""Older names for what is in `benchmark.progress`, for programs that import them."""

from benchmark.progress import Progress, silently

OnProgress = Progress


def quietly(step: str, done: int, total: int) -> None:
    silently(step, done, total)
