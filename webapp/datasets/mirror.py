"""The site's step: list a dataset, and copy it to the bucket if a host needs it there.

Each step looks at the folder and the bucket afresh, so a crash or a change costs only what was
under way.
"""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Q
from django.utils import timezone

from webapp.competitions.models import InstalledData
from webapp.core.errors import StorageOutage
from webapp.core.storage.backends import get_storage, has_bucket
from webapp.core.tasks.steps import schedule
from webapp.core.tasks.threads import parallel_for_each
from webapp.datasets.manifest import (
    PUBLIC,
    Block,
    FileStamp,
    HashCache,
    Listing,
    Manifest,
    list_folder,
    split_into_blocks,
)
from webapp.datasets.models import Dataset
from webapp.datasets.progress import Progress, waiting_for_data

logger = logging.getLogger(__name__)

STEP_SECONDS = 5
WORK_PER_LISTING = 10  # a folder that is slow to list gets longer steps
WAIT_SECONDS = 5
FAULT_RETRY_SECONDS = 15
AWAITED_FOR = timedelta(minutes=1)
MISSING = waiting_for_data("the site cannot read it, and an operator has to install it again")

Item = TypeVar("Item")


class _FileChanged(Exception):
    """A file changed after it was listed."""


def publish_dataset(dataset: Dataset) -> float | None:
    if not has_bucket():
        return None
    if not InstalledData.objects.filter(location=dataset.location).exists():
        _delete_dataset(dataset)
        return None
    if not dataset.has_work:
        return None
    if _must_wait(dataset):
        return WAIT_SECONDS
    try:
        _advance(dataset)
    except _FileChanged:
        return 0
    except StorageOutage as error:
        _update(dataset, progress=error.sentence)
        raise
    except (FileNotFoundError, PermissionError) as error:
        logger.warning("The data in %s cannot be published: %s", dataset, error)
        _update(dataset, progress=MISSING, listed_at=None)
        return FAULT_RETRY_SECONDS if _is_awaited(dataset) else None
    dataset.refresh_from_db()
    if dataset.has_work:
        return 0
    installed = InstalledData.objects.values("location")
    for unused in Dataset.objects.filter(due_at=None).exclude(location__in=installed):
        schedule(unused)
    return None


def postpone_publishing(dataset: Dataset, error: Exception) -> float | None:
    _update(dataset, progress=waiting_for_data("publishing it failed, and will be tried again"))
    return FAULT_RETRY_SECONDS if _is_awaited(dataset) else None


def _must_wait(dataset: Dataset) -> bool:
    """Whether others go first. Data that no run waits for goes last, and one at a time."""
    ahead = Q(awaited_at__gt=timezone.now() - AWAITED_FOR) | Q(pk__lt=dataset.pk)
    busy = Dataset.objects.filter(ahead, due_at__isnull=False).exclude(progress=MISSING)
    return not _is_awaited(dataset) and busy.exclude(pk=dataset.pk).exists()


def _is_awaited(dataset: Dataset) -> bool:
    return bool(dataset.awaited_at and dataset.awaited_at > timezone.now() - AWAITED_FOR)


def _advance(dataset: Dataset) -> None:
    if dataset.is_suspect:
        _hashes_file(dataset).unlink(missing_ok=True)
        _update(dataset, is_suspect=False, listed_at=None, digest="", published_digest="")
    # Never before what was asked for, even if the asker's clock runs ahead of ours.
    listed_at = max(timezone.now(), dataset.wanted_as_of)
    began = time.monotonic()
    listing = list_folder(dataset.site_folder, dataset.answers)
    if PUBLIC not in listing.folders or dataset.answers not in listing.files:
        raise FileNotFoundError(f"It lacks {PUBLIC}/ or {dataset.answers}.")
    hashes = HashCache(_hashes_file(dataset), listing)
    deadline = began + max(STEP_SECONDS, WORK_PER_LISTING * (time.monotonic() - began))

    size, progress = sum(stamp.size for stamp in listing.files.values()), Progress()
    read = sum(facts.size for facts in hashes.facts.values())
    progress.begin("the site is listing it", total=size, done=read)
    hashes.read(_take_until(deadline, hashes.unread), progress)
    if hashes.unread:
        _update(dataset, progress=str(progress), listed_at=None)
        return
    manifest = Manifest(hashes.facts, listing.links, listing.folders)
    packed, digest = manifest.packed()
    if digest != dataset.digest:
        dataset.digest = digest
        default_storage.save(dataset.manifest_name, ContentFile(packed))
        _update(dataset, digest=digest, published_digest="", size=size)
    _update(dataset, listed_at=listed_at)
    if dataset.is_wanted_in_bucket and not dataset.is_published:
        _upload(dataset, manifest, listing, deadline)
    else:
        _update(dataset, progress="")


def _upload(dataset: Dataset, manifest: Manifest, listing: Listing, deadline: float) -> None:
    blocks = {
        dataset.name_in_bucket(block.name): block for block in split_into_blocks(manifest.files)
    }
    in_bucket = get_storage().sizes_under(dataset.bucket_folder)
    missing = {name for name, block in blocks.items() if in_bucket.get(name) != block.size}
    total, progress = sum(block.size for block in blocks.values()), Progress()
    done = total - sum(blocks[name].size for name in missing)
    progress.begin("the site is publishing it", total=total, done=done)
    _update(dataset, progress=str(progress))

    def send(name: str) -> None:
        default_storage.save(name, ContentFile(_read_block(blocks[name], listing)))
        progress.advance(blocks[name].size)
        missing.remove(name)

    parallel_for_each(_take_until(deadline, [name for name in blocks if name in missing]), send)
    if missing:
        _update(dataset, progress=str(progress))
        return
    parallel_for_each(
        in_bucket.keys() - blocks.keys() - {dataset.manifest_name}, default_storage.delete
    )
    _update(dataset, published_digest=dataset.digest, progress="")


def _read_block(block: Block, listing: Listing) -> bytes:
    parts = []
    for piece in block.pieces:
        with (listing.root / piece.path).open("rb") as file:
            file.seek(piece.offset)
            parts.append(file.read(piece.size))
            if FileStamp.of(os.fstat(file.fileno())) != listing.files[piece.path]:
                raise _FileChanged
    return b"".join(parts)


def _delete_dataset(dataset: Dataset) -> None:
    get_storage().delete_folder(dataset.bucket_folder)
    _hashes_file(dataset).unlink(missing_ok=True)
    Dataset.objects.filter(pk=dataset.pk).delete()


def _take_until(deadline: float, items: Iterable[Item]) -> Iterator[Item]:
    """Yield items until the deadline, and at least one, so that every step gets somewhere."""
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return


def _hashes_file(dataset: Dataset) -> Path:
    return Path(settings.DATA_LEDGER_DIR) / dataset.key


def _update(dataset: Dataset, **changes: object) -> None:
    Dataset.objects.filter(pk=dataset.pk).update(**changes)
    vars(dataset).update(changes)
