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
from webapp.core.files import StorageOutage, bucket, has_bucket
from webapp.core.parallel import for_each
from webapp.core.steps import schedule
from webapp.datasets.blocks import Block, blocks_of
from webapp.datasets.ledger import Ledger
from webapp.datasets.listing import PUBLIC, Listing, Stamp, list_folder
from webapp.datasets.manifest import Manifest
from webapp.datasets.models import Dataset
from webapp.datasets.progress import Progress, waiting_for_data

logger = logging.getLogger(__name__)

STEP_SECONDS = 5
WORK_PER_LISTING = 10  # a folder that is slow to list gets longer steps
TURN_SECONDS = 5
FAULT_RETRY_SECONDS = 15
AWAITED_FOR = timedelta(minutes=1)
MISSING = waiting_for_data("the site cannot read it, and an operator has to install it again")

Item = TypeVar("Item")


class _Changed(Exception):
    """A file changed after it was listed."""


def publish_dataset(dataset: Dataset) -> float | None:
    if not has_bucket():
        return None
    if not InstalledData.objects.filter(location=dataset.location).exists():
        _withdraw(dataset)
        return None
    if not dataset.has_work:
        return None
    if _must_give_way(dataset):
        return TURN_SECONDS
    try:
        _advance(dataset)
    except _Changed:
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


def _must_give_way(dataset: Dataset) -> bool:
    """What no run waits for yet goes one at a time, and after the rest."""
    ahead = Q(awaited_at__gt=timezone.now() - AWAITED_FOR) | Q(pk__lt=dataset.pk)
    busy = Dataset.objects.filter(ahead, due_at__isnull=False).exclude(progress=MISSING)
    return not _is_awaited(dataset) and busy.exclude(pk=dataset.pk).exists()


def _is_awaited(dataset: Dataset) -> bool:
    return bool(dataset.awaited_at and dataset.awaited_at > timezone.now() - AWAITED_FOR)


def _advance(dataset: Dataset) -> None:
    if dataset.is_suspect:
        _ledger_file(dataset).unlink(missing_ok=True)
        _update(dataset, is_suspect=False, listed_at=None, digest="", published_digest="")
    # Never before what was asked for, even if the asker's clock runs ahead of ours.
    listed_at = max(timezone.now(), dataset.wanted_as_of)
    began = time.monotonic()
    listing = list_folder(dataset.site_folder, dataset.answers)
    if PUBLIC not in listing.folders or dataset.answers not in listing.files:
        raise FileNotFoundError(f"It lacks {PUBLIC}/ or {dataset.answers}.")
    ledger = Ledger(_ledger_file(dataset), listing)
    until = began + max(STEP_SECONDS, WORK_PER_LISTING * (time.monotonic() - began))

    size, progress = sum(stamp.size for stamp in listing.files.values()), Progress()
    read = sum(facts.size for facts in ledger.facts.values())
    progress.begin("the site is listing it", total=size, done=read)
    ledger.read(_until(until, ledger.unread), progress)
    if ledger.unread:
        _update(dataset, progress=str(progress), listed_at=None)
        return
    manifest = Manifest(ledger.facts, listing.links, listing.folders)
    packed, digest = manifest.packed()
    if digest != dataset.digest:
        dataset.digest = digest
        default_storage.save(dataset.manifest_name, ContentFile(packed))
        _update(dataset, digest=digest, published_digest="", size=size)
    _update(dataset, listed_at=listed_at)
    if dataset.is_wanted_in_bucket and not dataset.is_published:
        _upload(dataset, manifest, listing, until)
    else:
        _update(dataset, progress="")


def _upload(dataset: Dataset, manifest: Manifest, listing: Listing, until: float) -> None:
    blocks = {dataset.name_in_bucket(block.name): block for block in blocks_of(manifest.files)}
    there = bucket().sizes_under(dataset.bucket_folder)
    missing = {name for name, block in blocks.items() if there.get(name) != block.size}
    total, progress = sum(block.size for block in blocks.values()), Progress()
    done = total - sum(blocks[name].size for name in missing)
    progress.begin("the site is publishing it", total=total, done=done)
    _update(dataset, progress=str(progress))

    def send(name: str) -> None:
        default_storage.save(name, ContentFile(_content(blocks[name], listing)))
        progress.advance(blocks[name].size)
        missing.remove(name)

    for_each(_until(until, [name for name in blocks if name in missing]), send)
    if missing:
        _update(dataset, progress=str(progress))
        return
    for_each(there.keys() - blocks.keys() - {dataset.manifest_name}, default_storage.delete)
    _update(dataset, published_digest=dataset.digest, progress="")


def _content(block: Block, listing: Listing) -> bytes:
    parts = []
    for piece in block.pieces:
        with (listing.root / piece.path).open("rb") as file:
            file.seek(piece.offset)
            parts.append(file.read(piece.size))
            if Stamp.of(os.fstat(file.fileno())) != listing.files[piece.path]:
                raise _Changed
    return b"".join(parts)


def _withdraw(dataset: Dataset) -> None:
    for_each(bucket().sizes_under(dataset.bucket_folder), default_storage.delete)
    _ledger_file(dataset).unlink(missing_ok=True)
    Dataset.objects.filter(pk=dataset.pk).delete()


def _until(moment: float, items: Iterable[Item]) -> Iterator[Item]:
    """One at least, so that every step gets somewhere."""
    for item in items:
        yield item
        if time.monotonic() > moment:
            return


def _ledger_file(dataset: Dataset) -> Path:
    return Path(settings.DATA_LEDGER_DIR) / dataset.key


def _update(dataset: Dataset, **changes: object) -> None:
    Dataset.objects.filter(pk=dataset.pk).update(**changes)
    vars(dataset).update(changes)
