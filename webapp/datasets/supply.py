"""A competition's data on a GPU host: on a shared mount, or else in the cache."""

import logging
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from benchmark.public_files import DESCRIPTION_FILE
from webapp.competitions.models import CompetitionVersion, InstalledData
from webapp.datasets import asking, cache, fetching, mounts
from webapp.datasets.background import outcome_of
from webapp.datasets.errors import Damaged, DataPending
from webapp.datasets.listing import PUBLIC
from webapp.datasets.models import Dataset
from webapp.datasets.progress import waiting_for_data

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
    def covering_description(self) -> str:
        is_covered = self.version.changes and (self.public_dir / DESCRIPTION_FILE).is_file()
        return self.version.description if is_covered else ""


def data_for(version: CompetitionVersion, *, sandbox_folder: Path, as_of: datetime) -> HostData:
    """The files as the site had them at `as_of` or later. They stay while the sandbox does.

    Raises `DataPending` until they are all here and checked. Keep asking, or the work stops.
    """
    installed = version.data
    mounted = mounts.mounted_folder(installed.location, version.answers)
    dataset = asking.ask_for(installed, as_of=as_of, in_bucket=not mounted)
    if not dataset.is_listed(as_of):
        raise asking.awaiting(dataset)
    try:
        if mounted and _matches(dataset, mounted, sandbox_folder):
            return HostData(version, mounted)
        dataset = asking.ask_for(installed, as_of=as_of, in_bucket=True)
        return HostData(version, _cached(dataset, sandbox_folder))
    except Damaged as error:
        logger.warning("The bucket's copy of %s is damaged. %s", version, error)
        asking.report_damage(dataset)
        raise DataPending(waiting_for_data("the site has to publish it again")) from None


def ask_ahead(installed: InstalledData, *, as_of: datetime) -> None:
    """For a run that has yet to be placed. Uploads only if this host has needed one before."""
    is_mounted = mounts.mounted_folder(installed.location, installed.version.answers)
    asking.ask_for(installed, as_of=as_of, in_bucket=cache.root().is_dir() and not is_mounted)


def _matches(dataset: Dataset, folder: Path, asker: Path) -> bool:
    check = partial(mounts.matches, dataset, folder)
    return outcome_of(check, subject=f"{folder} {dataset.digest}", asker=asker)


def _cached(dataset: Dataset, asker: Path) -> Path:
    if not dataset.is_published:
        raise asking.awaiting(dataset)
    copy = cache.hold(dataset, asker)
    outcome_of(partial(fetching.make_whole, dataset, copy), subject=str(copy.folder), asker=asker)
    return copy.files
