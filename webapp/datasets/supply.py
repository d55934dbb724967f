"""Supplying a competition's data to a GPU host: from a shared mount, or else from its cache.

A host asks the site through the dataset's row, again and again, so no request can be lost.
"""

import hashlib
import logging
import os
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from benchmark.public_files import DESCRIPTION_FILE
from webapp.competitions.models import CompetitionVersion, InstalledData
from webapp.core.tasks.steps import schedule
from webapp.datasets import cache, download
from webapp.datasets.background import exclusive_lock, poll_work
from webapp.datasets.manifest import PUBLIC, Manifest, list_folder
from webapp.datasets.models import Dataset
from webapp.datasets.progress import DamagedDataset, DataPending, Progress, waiting_for_data

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HostData:
    version: CompetitionVersion
    prepared_dir: Path

    @property
    def public_dir(self) -> Path:
        return self.prepared_dir / PUBLIC

    @property
    def answers_path(self) -> Path:
        return self.prepared_dir / self.version.answers

    @property
    def description_override(self) -> str:
        is_covered = self.version.changes and (self.public_dir / DESCRIPTION_FILE).is_file()
        return self.version.description if is_covered else ""


def get_host_data(
    version: CompetitionVersion, *, sandbox_folder: Path, as_of: datetime
) -> HostData:
    """Return the files as the site had them at `as_of` or later. They stay with the sandbox.

    Raises `DataPending` until they are all here and checked. Keep asking, or the work stops.
    """
    installed = version.data
    mounted = mounted_folder(installed.location, version.answers)
    dataset = _request_dataset(installed, as_of=as_of, in_bucket=not mounted)
    if not dataset.is_listed(as_of):
        raise _mark_awaited(dataset)
    try:
        if mounted and _poll_mount_check(dataset, mounted, sandbox_folder):
            return HostData(version, mounted)
        dataset = _request_dataset(installed, as_of=as_of, in_bucket=True)
        return HostData(version, _poll_download(dataset, sandbox_folder))
    except DamagedDataset as error:
        logger.warning("The bucket's copy of %s is damaged. %s", version, error)
        _report_damage(dataset)
        raise DataPending(waiting_for_data("the site has to publish it again")) from None


def request_ahead(installed: InstalledData, *, as_of: datetime) -> None:
    """Ask for an unplaced run's data. It is uploaded only if this host has needed that before."""
    is_mounted = mounted_folder(installed.location, installed.version.answers)
    _request_dataset(installed, as_of=as_of, in_bucket=cache.root().is_dir() and not is_mounted)


def mounted_folder(location: str, answers: str) -> Path | None:
    """Find the data in place: the longest end of the site's path under the mount, or that path."""
    at_site = Path(location)
    parts = at_site.relative_to(at_site.anchor).parts
    places = [at_site] if at_site.is_absolute() else []
    if settings.DATA_MOUNT:
        places[:0] = [Path(settings.DATA_MOUNT, *parts[skip:]) for skip in range(len(parts))]
    for place in places:
        # Unlike Path's, these take a folder that is closed to us as absent.
        if os.path.isdir(place / PUBLIC) and os.path.isfile(place / answers):  # noqa: PTH112, PTH113
            return place
    return None


def _request_dataset(installed: InstalledData, *, as_of: datetime, in_bucket: bool) -> Dataset:
    """Ask for a manifest of the folder at `as_of` or later, and perhaps for the files too."""
    facts = {"location": installed.location, "answers": installed.version.answers}
    dataset, _ = Dataset.objects.get_or_create(
        key=Dataset.key_of(installed), defaults=facts | {"wanted_as_of": as_of}
    )
    row = Dataset.objects.filter(pk=dataset.pk)
    if dataset.wanted_as_of < as_of:
        row.filter(wanted_as_of__lt=as_of).update(wanted_as_of=as_of)
        dataset.wanted_as_of = as_of
    if in_bucket and not dataset.is_wanted_in_bucket:
        row.update(is_wanted_in_bucket=True)
        dataset.is_wanted_in_bucket = True
    if dataset.has_work:
        _schedule_if_idle(dataset)
    return dataset


def _mark_awaited(dataset: Dataset) -> DataPending:
    """Put the dataset ahead of those that no run waits for, and return the error to raise."""
    Dataset.objects.filter(pk=dataset.pk).update(awaited_at=timezone.now())
    _schedule_if_idle(dataset)
    return DataPending(dataset.progress or waiting_for_data("the site has yet to publish it"))


def _report_damage(dataset: Dataset) -> None:
    """Mark it as suspect, unless the site has since published a manifest that explains it."""
    Dataset.objects.filter(pk=dataset.pk, digest=dataset.digest).update(is_suspect=True)


def _schedule_if_idle(dataset: Dataset) -> None:
    if Dataset.objects.filter(pk=dataset.pk, due_at=None).exists():
        schedule(dataset)


def _mount_matches(dataset: Dataset, folder: Path, progress: Progress) -> bool:
    records = Path(settings.DATA_LEDGER_DIR) / f"mount-{hashlib.sha256(bytes(folder)).hexdigest()}"
    records.mkdir(mode=0o700, parents=True, exist_ok=True)
    with exclusive_lock(records / "lock", progress):
        manifest = Manifest.load(dataset, cache_file=records / "manifest")
        try:
            listing = list_folder(folder, dataset.answers)
            if not manifest.has_shape_of(listing):
                problem = "the names or sizes of its files differ"
            elif wrong := manifest.find_wrong_files(listing, records / "ledger", progress):
                problem = f"{min(wrong)!r} differs"
            else:
                return True
        except (FileNotFoundError, PermissionError) as error:
            problem = str(error)
    logger.warning("%s is not the site's data, which is downloaded instead: %s", folder, problem)
    return False


def _poll_mount_check(dataset: Dataset, folder: Path, sandbox_folder: Path) -> bool:
    check = partial(_mount_matches, dataset, folder)
    return poll_work(check, subject=f"{folder} {dataset.digest}", sandbox_folder=sandbox_folder)


def _poll_download(dataset: Dataset, sandbox_folder: Path) -> Path:
    if not dataset.is_published:
        raise _mark_awaited(dataset)
    copy = cache.hold(dataset, sandbox_folder)
    sync = partial(download.sync_dataset, dataset, copy)
    poll_work(sync, subject=str(copy.folder), sandbox_folder=sandbox_folder)
    return copy.files
