"""Whether a host belongs with the site whose database it was given."""

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet

from webapp.core.encryption import DecryptionError, decrypt, encrypt
from webapp.core.schema import applied_migrations, known_migrations
from webapp.workers.models import SILENT_AFTER, SiteMark, Worker, heartbeat_cutoff


class CannotJoin(Exception):
    """Waiting would not help. Its text says what would."""


class NameTaken(CannotJoin):
    def __init__(self) -> None:
        super().__init__(
            f"Another host is working as {settings.WORKER_NAME}. Choose another --name, or stop "
            f"that one. A name is free {SILENT_AFTER.seconds} seconds after its last heartbeat."
        )


def save_site_mark() -> None:
    facts = {"home_key": settings.SITE_KEY, "key_proof": encrypt("Medalboard")}
    SiteMark.objects.update_or_create(pk=1, defaults=facts)


def get_site_mark() -> SiteMark | None:
    """None until this release or a later one has been set up in the database."""
    has_table = SiteMark._meta.db_table in connection.introspection.table_names()
    return SiteMark.objects.first() if has_table else None


def require_shared_services() -> None:
    needed = {
        "MEDALBOARD_REDIS_URL": settings.REDIS_URL,
        "MEDALBOARD_S3_BUCKET": settings.S3_BUCKET,
    }
    if missing := [name for name, value in needed.items() if not value]:
        raise CannotJoin(
            f"A worker with a home of its own needs the site's {' and '.join(missing)} as well as "
            "its database. `medalboard worker-env`, at the site, prints all that it needs. "
            "On the site's machine, use the site's MEDALBOARD_HOME instead."
        )


def require_same_release() -> None:
    """An empty database passes: it has no release yet."""
    libraries = {app.label for app in apps.get_app_configs() if not app.name.startswith("webapp.")}
    ours = {each for each in known_migrations() if each[0] not in libraries}
    sites = {each for each in applied_migrations() if each[0] not in libraries}
    if unknown := sites - ours:
        raise CannotJoin(
            "The site runs a later release of Medalboard than this host: its database has the "
            f"migration {'.'.join(min(unknown))}. Install the site's release here."
        )
    if sites and (pending := ours - sites):
        raise CannotJoin(
            "This host has a later release of Medalboard than the site, whose database lacks the "
            f"migration {'.'.join(min(pending))}. Upgrade the site, or install its release here."
        )


def require_same_key(mark: SiteMark) -> None:
    try:
        decrypt(mark.key_proof)
    except DecryptionError:
        raise CannotJoin(
            "This host's MEDALBOARD_ENCRYPTION_KEY is not the site's, so it could not read model "
            "keys or agents' secrets. `medalboard worker-env`, at the site, prints the right one."
        ) from None


def this_worker() -> QuerySet[Worker]:
    """The row with this worker's name, unless another host that is alive has it."""
    named = Worker.objects.filter(name=settings.WORKER_NAME)
    if connection.vendor == "sqlite":  # which no other host can reach
        return named
    is_silent = Q(seen_at=None) | Q(seen_at__lt=heartbeat_cutoff())
    return named.filter(Q(home_key__in=(settings.SITE_KEY, "")) | is_silent)


def require_name() -> None:
    if Worker.objects.filter(name=settings.WORKER_NAME).exclude(pk__in=this_worker()).exists():
        raise NameTaken
