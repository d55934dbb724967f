"""Lets a service write its caller's idempotency receipt in the transaction that makes a row."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db.models import Model

_writer: ContextVar[Callable[[Model], None] | None] = ContextVar("writer", default=None)


def issue_receipt(row: Model) -> None:
    """Call this last in the transaction. It raises if a duplicate request has made its row."""
    if write := _writer.get():
        write(row)


@contextmanager
def receipts_written_by(write: Callable[[Model], None]) -> Iterator[None]:
    before = _writer.set(write)
    try:
        yield
    finally:
        _writer.reset(before)
