"""Background work as short, repeatable steps on a row.

A row with a `due_at` has work left. A message makes a worker take the row's lease and run one
step. If the message is lost or the worker dies, the sweep sees the row overdue and sends another;
if a message comes twice, the lease lets only one through.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeVar
from uuid import uuid4

from django.db import DatabaseError, connection, models, transaction
from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Least
from django.utils import timezone

from webapp.celery import app

logger = logging.getLogger(__name__)

LEASE_SECONDS = 20
RESEND_SECONDS = 20
MAX_TRIES = 3
RETRY_SECONDS = 3


class Stepped(models.Model):
    task_name: ClassVar[str]

    due_at = models.DateTimeField(null=True, db_index=True, editable=False)
    lease = models.UUIDField(null=True, editable=False)
    leased_until = models.DateTimeField(null=True, editable=False)
    faults = models.PositiveSmallIntegerField(default=0, editable=False)  # steps failed in a row

    class Meta:
        abstract = True

    @property
    def queue(self) -> str | None:
        """Where its messages go, unless the task's route decides."""
        return None


Row = TypeVar("Row", bound=Stepped)


def schedule(row: Stepped) -> None:
    """Ask for the row's next step, once the current transaction has committed."""
    model, pk = type(row), row.pk
    route: dict[str, Any] = {"queue": row.queue} if row.queue else {}
    model._default_manager.filter(pk=pk).update(due_at=_after(RESEND_SECONDS))

    def send() -> None:
        app.send_task(model.task_name, [pk], **route)

    transaction.on_commit(send, robust=True)  # if the broker is down, the sweep sends it later


def hurry(model: type[Stepped], **conditions: object) -> None:
    """Make the next step due now, even if one is under way."""
    model._default_manager.filter(due_at__isnull=False, **conditions).update(due_at=timezone.now())


def schedule_overdue(model: type[Stepped], **conditions: object) -> None:
    overdue = _unleased(model).filter(due_at__lte=timezone.now(), **conditions)
    for row in overdue.only("pk").order_by("due_at"):
        with transaction.atomic():
            if _unleased(model).filter(pk=row.pk).exists():  # it may have finished meanwhile
                schedule(row)


def run_step(
    model: type[Row],
    pk: int,
    step: Callable[[Row], float | None],
    give_up: Callable[[Row, Exception], float | None],
) -> None:
    """Run one step, if the row needs one and no one else has it.

    `step` gives the seconds until the next step, or None when the work is done. When it has
    raised MAX_TRIES times in a row, `give_up` is asked in its place.
    """
    lease = uuid4()
    if not _unleased(model).filter(pk=pk).update(lease=lease, leased_until=_after(LEASE_SECONDS)):
        return
    ours = model._default_manager.filter(pk=pk, lease=lease)
    with _renewing(ours):
        row, faults = ours.get(), 0
        try:
            wait = step(row)
        except Exception as error:
            logger.exception("A step failed for %s %s", model.__name__, pk)
            wait, faults = RETRY_SECONDS, row.faults + 1
            if faults >= MAX_TRIES:
                wait, faults = give_up(ours.get(), error), 0
    due_at = None
    if wait is not None:
        unchanged = When(due_at=row.due_at, then=_after(wait))
        due_at = Case(unchanged, default=Least("due_at", _after(wait)))  # it may have been hurried
    ours.update(lease=None, leased_until=None, faults=faults, due_at=due_at)


def _unleased(model: type[Row]) -> QuerySet[Row]:
    lapsed = Q(leased_until=None) | Q(leased_until__lt=timezone.now())
    return model._default_manager.filter(lapsed, due_at__isnull=False)


def _after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


@contextmanager
def _renewing(ours: QuerySet[Any]) -> Iterator[None]:
    """Keeps a lease alive through a long step, so that it can be short when a worker dies."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 4):
            try:
                ours.update(leased_until=_after(LEASE_SECONDS))
            except DatabaseError:
                logger.exception("A lease could not be renewed")
            finally:
                connection.close()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
