"""Deleting stored files, now or as soon as the bucket answers again."""

import logging
import shutil

from django.core.files.storage import default_storage
from django.db import DatabaseError, transaction

from webapp.core.files import StorageOutage, bucket, has_bucket
from webapp.core.models import PendingDeletion
from webapp.core.parallel import for_each
from webapp.core.steps import schedule

logger = logging.getLogger(__name__)

RETRY_SECONDS = 60


def remove_stored(*names: str) -> None:
    """A name that ends with a slash is a folder's. What went before is not undone by an outage."""
    left = [name for name in names if name]
    try:
        while left:
            _remove(left[-1])
            left.pop()
    except StorageOutage:
        try:
            with transaction.atomic():
                for name in left:
                    schedule(PendingDeletion.objects.create(name=name))
        except DatabaseError:
            logger.exception("These stay in the bucket, though nothing needs them: %s", left)


def remove_leftover(leftover: PendingDeletion) -> float | None:
    try:
        _remove(leftover.name)
    except StorageOutage:
        return RETRY_SECONDS  # no one waits for it
    PendingDeletion.objects.filter(pk=leftover.pk).delete()
    return None


def postpone_removal(leftover: PendingDeletion, error: Exception) -> float:
    return RETRY_SECONDS


def _remove(name: str) -> None:
    if not name.endswith("/"):
        default_storage.delete(name)
    elif has_bucket():
        for_each(bucket().sizes_under(name.removesuffix("/")), default_storage.delete)
    else:
        shutil.rmtree(default_storage.path(name), ignore_errors=True)
