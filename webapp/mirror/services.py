"""What a run may get from the mirror, and keeping its list of what it got."""

from dataclasses import asdict
from urllib.parse import urlsplit

from django.conf import settings

from benchmark import catalog
from benchmark.sandbox.access import Network
from benchmark.sandbox.fetches import FETCHES_FILE, read_fetches
from benchmark.sandbox.gateway.mirror.sources import Sources
from benchmark.sandbox.mirror_rules import Rules
from benchmark.sandbox.workspace import Workspace
from webapp.competitions.models import Competition
from webapp.entries.models import Run
from webapp.mirror.models import Fetch, MirrorRules
from webapp.workers.models import Attempt


def is_unpublished(competition: Competition) -> bool:
    """Whether its data is the operator's own, and not handed out."""
    return not competition.is_downloadable and competition.pk not in catalog.competitions()


def get_network(run: Run) -> Network:
    """Its track's, except that unpublished data never meets an open network."""
    assert run.entry.track is not None
    network = Network(run.entry.track.network)
    if network == Network.OPEN and is_unpublished(run.version.competition):
        return Network.MIRROR
    return network


def get_rules(run: Run) -> Rules | None:
    if get_network(run) != Network.MIRROR:
        return None
    # Even a name that goes out could carry rows of the data.
    cache_only = is_unpublished(run.version.competition)
    return MirrorRules.load().as_of(run.entry.created_at.timestamp(), cache_only=cache_only)


def open_sources() -> Sources:
    return Sources(index_login=settings.MIRROR_INDEX_SECRET, hub_token=settings.MIRROR_HUB_TOKEN)


def get_site_hosts() -> tuple[str, ...]:
    """The names and addresses of the site and its services, as far as this host knows them."""
    urls = (settings.SITE_URL, settings.REDIS_URL, settings.S3_ENDPOINT)
    hosts = [*settings.PUBLIC_HOSTS, *(urlsplit(url).hostname for url in urls)]
    hosts += settings.DATABASES["default"].get("HOST", "").split(",")
    return tuple(sorted({host.lower().strip(".[]") for host in hosts if host}))


def record_fetches(attempt: Attempt, workspace: Workspace) -> None:
    if not (workspace.folder / FETCHES_FILE).exists():
        return
    stored = attempt.fetches.count()
    added = enumerate(read_fetches(workspace, skip=stored), start=stored + 1)
    rows = [Fetch(attempt=attempt, number=number, **asdict(each)) for number, each in added]
    Fetch.objects.bulk_create(rows, ignore_conflicts=True)
