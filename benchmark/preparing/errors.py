import errno
from collections.abc import Iterator
from contextlib import contextmanager


class PreparationError(Exception):
    """The recipe, the data or the disk is at fault. The message says how to fix it."""


@contextmanager
def translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise PreparationError("The disk is full. Free some space and try again.") from error
        if error.filename is None:
            raise
        raise PreparationError(f"{error.filename!r} cannot be used: {error.strerror}.") from error
