"""Data that a host can read in place, on a file system that it shares with the site."""

import hashlib
import logging
import os
from pathlib import Path

from django.conf import settings

from webapp.datasets.background import alone
from webapp.datasets.listing import PUBLIC, list_folder
from webapp.datasets.manifest import Manifest
from webapp.datasets.models import Dataset
from webapp.datasets.progress import Progress

logger = logging.getLogger(__name__)


def mounted_folder(location: str, answers: str) -> Path | None:
    """Under the mount, the longest end of the site's path that is there. Or else that path."""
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


def matches(dataset: Dataset, folder: Path, progress: Progress) -> bool:
    notes = Path(settings.DATA_LEDGER_DIR) / f"mount-{hashlib.sha256(bytes(folder)).hexdigest()}"
    notes.mkdir(mode=0o700, parents=True, exist_ok=True)
    with alone(notes / "lock", progress):
        manifest = Manifest.of(dataset, kept_at=notes / "manifest")
        try:
            listing = list_folder(folder, dataset.answers)
            if not manifest.has_shape_of(listing):
                problem = "the names or sizes of its files differ"
            elif wrong := manifest.wrong_files(listing, notes / "ledger", progress):
                problem = f"{min(wrong)!r} differs"
            else:
                return True
        except (FileNotFoundError, PermissionError) as error:
            problem = str(error)
    logger.warning("%s is not the site's data, which is downloaded instead: %s", folder, problem)
    return False
