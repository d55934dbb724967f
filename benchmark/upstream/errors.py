from collections.abc import Iterator
from contextlib import contextmanager


class UpstreamError(Exception):
    """A file of upstream's that cannot be used. The message names it and says how to mend it."""


@contextmanager
def noted_in(messages: list[str]) -> Iterator[None]:
    """Note a bad file and go on, so that it does not keep the rest out."""
    try:
        yield
    except UpstreamError as error:
        messages.append(str(error))
