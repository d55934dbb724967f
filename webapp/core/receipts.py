"""How a service has its caller's receipt written in the transaction that makes a row."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db.models import Model

_writer: ContextVar[Callable[[Model], None] | None] = ContextVar("writer", default=None)


def issue_receipt(made: Model) -> None:
    """Call it last in the transaction. It raises if a twin of this request has made its own row."""
    if write := _writer.get():
        write(made)


@contextmanager
def receipts_written_by(write: Callable[[Model], None]) -> Iterator[None]:
    before = _writer.set(write)
    try:
        yield
    finally:
        _writer.reset(before)
