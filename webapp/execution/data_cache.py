"""Competition data on this worker's host."""

import shutil
from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.db.models import Max, Min

from graders.units import MIB
from webapp.competitions.models import CompetitionVersion, InstalledData
from webapp.core.files import has_bucket
from webapp.datasets import cache, supply
from webapp.entries.models import Reason
from webapp.workers.models import SiteMark
from webapp.workers.queue import waiting_runs


def data_here(
    version: CompetitionVersion, *, sandbox_name: str, as_of: datetime
) -> supply.HostData:
    """Raises `DataPending` until it is here."""
    if not _has_own_home():
        return supply.HostData(version, version.data.prepared_dir)
    folder = Path(settings.SANDBOX_ROOT) / sandbox_name
    return supply.data_for(version, sandbox_folder=folder, as_of=as_of)


def tend_data() -> None:
    """Evict what must go, and have the site get ready what waiting runs will need."""
    if not _has_own_home():
        return
    cache.make_room(_wanted_by_waiting_runs())
    launched = dict(waiting_runs().order_by().values_list("version").annotate(Max("created_at")))
    for installed in InstalledData.objects.filter(version__in=launched).select_related("version"):
        supply.ask_ahead(installed, as_of=launched[installed.version_id])


def _has_own_home() -> bool:
    return has_bucket() and SiteMark.objects.exclude(home_key=settings.SITE_KEY).exists()


def _wanted_by_waiting_runs() -> int:
    """The least disk that would let one start. The cache is not emptied for what cannot fit."""
    short = waiting_runs().filter(reason_code=Reason.WAITING_FOR_DISK)
    size = int(short.aggregate(mb=Min("entry__track__disk_mb", default=0))["mb"]) * MIB
    return size if size < shutil.disk_usage(settings.HOME).total else 0
