from collections.abc import Iterator
from contextlib import contextmanager


class UpstreamError(Exception):
    """A file of upstream's cannot be used. The message names it and says how to fix it."""


@contextmanager
def collect_errors(messages: list[str]) -> Iterator[None]:
    """Append an `UpstreamError`'s message and go on, so that one bad file stops no other."""
    try:
        yield
    except UpstreamError as error:
        messages.append(str(error))
