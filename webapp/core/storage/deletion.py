"""Deleting stored files, now or as soon as the bucket answers again."""

import logging

from django.db import DatabaseError, transaction

from webapp.celery import app
from webapp.core.errors import StorageOutage
from webapp.core.models import PendingDeletion
from webapp.core.storage.backends import get_storage
from webapp.core.tasks.steps import run_step, schedule

logger = logging.getLogger(__name__)

RETRY_SECONDS = 60


def delete_stored_files(*names: str) -> None:
    """Delete files, and folders whose names end with a slash.

    An outage only postpones the deletion, so it does not undo what the caller has done.
    """
    left = [name for name in names if name]
    try:
        while left:
            _delete(left[-1])
            left.pop()
    except StorageOutage:
        try:
            with transaction.atomic():
                for name in left:
                    schedule(PendingDeletion.objects.create(name=name))
        except DatabaseError:
            logger.exception("These stay in the bucket, though nothing needs them: %s", left)


@app.task(name=PendingDeletion.task_name)  # CELERY_IMPORTS registers it
def remove_leftover(deletion_id: int) -> None:
    run_step(PendingDeletion, deletion_id, _retry_deletion, lambda *_: RETRY_SECONDS)


def _retry_deletion(deletion: PendingDeletion) -> float | None:
    try:
        _delete(deletion.name)
    except StorageOutage:
        return RETRY_SECONDS  # longer than other steps wait, since no one waits for this
    PendingDeletion.objects.filter(pk=deletion.pk).delete()
    return None


def _delete(name: str) -> None:
    if name.endswith("/"):
        get_storage().delete_folder(name.removesuffix("/"))
    else:
        get_storage().delete(name)
