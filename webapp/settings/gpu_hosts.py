"""What this site hands to a GPU host, so that it can join."""

from webapp.settings import env
from webapp.settings.accounts import SITE_URL
from webapp.settings.database import DATABASES
from webapp.settings.env import split_url
from webapp.settings.site import ENCRYPTION_KEY
from webapp.settings.storage import S3_BUCKET
from webapp.settings.tasks import REDIS_URL

HAS_SHARED_SERVICES = bool(
    "postgresql" in DATABASES["default"]["ENGINE"] and REDIS_URL and S3_BUCKET
)

_SHARED_VARIABLES = (
    *("S3_BUCKET", "S3_ACCESS_KEY", "S3_SECRET_KEY", "S3_REGION", "SERVICES_CA"),
    *("GRADING_MEMORY_GB", "GRADING_SECONDS", "REGISTRIES", "STORAGE_GB", "WORKER_GONE_SECONDS"),
    *("LOG_FORMAT", "PORT"),
)


def _url_for_workers(name: str) -> str:
    """Prefer the WORKER_ variable: the site may use a name that only its own network has."""
    url = env.text(f"WORKER_{name}")
    if url and not ((parts := split_url(url)) and parts.hostname):
        raise ValueError(f"{env.PREFIX}WORKER_{name} must be a URL like {env.PREFIX}{name}")
    return url or env.text(name)


_variables = {
    **{name: _url_for_workers(name) for name in ("DATABASE_URL", "REDIS_URL", "S3_ENDPOINT")},
    **{name: env.text(name) for name in _SHARED_VARIABLES},
    "ENCRYPTION_KEY": ENCRYPTION_KEY,
    "SITE_URL": SITE_URL,  # for the links in notices about runs that fail
}
# Django's debug page hides only what is named like a secret, and a URL here may hold one.
WORKER_SECRETS = {name: value for name, value in _variables.items() if value}
