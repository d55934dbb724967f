"""The database, the broker and the storage, as this host reaches them."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.utils import timezone

from webapp.core import schema
from webapp.core.encryption import Undecryptable, decrypt
from webapp.core.files import has_bucket
from webapp.entries.models import Agent
from webapp.operations import probes
from webapp.operations.diagnosis.findings import Finding, fault, ok, skipped, warning
from webapp.providers.models import ProviderKey
from webapp.workers import membership

NOTABLE_SKEW = timedelta(seconds=2)
HARMFUL_SKEW = timedelta(seconds=10)  # half of a lease
SAMPLED_SECRETS = 500


def has_database() -> bool:
    """Connecting to SQLite would make one."""
    return connection.vendor != "sqlite" or Path(connection.settings_dict["NAME"]).exists()


def check_database() -> Iterator[Finding]:
    applied, pending = schema.applied_migrations(), schema.pending_migrations()
    version = ".".join(map(str, connection.get_database_version()))
    yield ok(f"{connection.display_name} {version} answers.")
    if not applied:
        yield fault("It holds no site yet.", "At the site, run `medalboard setup` or `restore`.")
        return
    try:
        membership.require_sites_release()
    except membership.CannotJoin as why:
        if not pending:
            yield fault("It is not this release's.", str(why))
    if pending:
        yield fault(
            f"Migrations are pending: {len(pending)}, such as {'.'.join(min(pending))}.",
            "At the site, back up, and then run `medalboard setup` or `serve` of this release.",
        )


def check_clock() -> Iterator[Finding]:
    if connection.vendor == "sqlite":
        yield skipped("The database is on this host.")
        return
    with connection.cursor() as cursor:
        before = timezone.now()
        cursor.execute("SELECT clock_timestamp()")
        theirs, after = cursor.fetchone()[0], timezone.now()
    skew = max(theirs - after, before - theirs, timedelta())
    if skew < NOTABLE_SKEW:
        yield ok("It agrees with the database's.")
        return
    yield (warning if skew < HARMFUL_SKEW else fault)(
        f"It is {skew.total_seconds():,.0f} s {'behind' if theirs > after else 'ahead of'} the "
        "database's, which upsets leases and heartbeats.",
        "Run `timedatectl set-ntp true` on both hosts.",
    )


def check_broker() -> Iterator[Finding]:
    probes.touch_broker()
    yield ok("Redis takes writes." if settings.REDIS_URL else "It is a file in the home.")


def check_storage() -> Iterator[Finding]:
    content = uuid4().hex
    # In the home it makes no folder, which might be another user's than the site's.
    name = f"{probes.PROBE_FOLDER}/{content}" if has_bucket() else f"probe-{content}"
    name = default_storage.save(name, ContentFile(content.encode()))
    try:
        with default_storage.open(name) as file:
            read = file.read()
    finally:
        default_storage.delete(name)
    if read != content.encode() or default_storage.exists(name):
        raise OSError("A file was not read back as it was written, or was not deleted.")
    probes.touch_storage()
    place = f"the bucket {settings.S3_BUCKET}" if has_bucket() else "the home"
    yield ok(f"A file was written, read and deleted in {place}.")


def check_key() -> Iterator[Finding]:
    keys = ProviderKey.objects.order_by("-saved_at").values_list("encrypted", flat=True)
    agents = Agent.objects.exclude(encrypted_secrets={}).values_list("encrypted_secrets", flat=True)
    tokens = [*keys[:SAMPLED_SECRETS]]
    tokens += [token for each in agents[:SAMPLED_SECRETS] for token in each.values()]
    lost = sum(not _opens(token) for token in tokens)
    mark = membership.site_mark()
    if (mark and not _opens(mark.key_proof)) or 0 < lost == len(tokens):
        yield fault(
            "This is not the key that the site's secrets were encrypted with.",
            "Set MEDALBOARD_ENCRYPTION_KEY to that one, or put `encryption-key` back in the home.",
        )
    elif lost:
        yield warning(
            f"{lost:,} of {len(tokens):,} stored secrets were encrypted with another key.",
            "Their owners must enter them again.",
        )
    else:
        yield ok(f"It opens the stored secrets that were tried: {len(tokens):,}.")


def _opens(token: str) -> bool:
    try:
        decrypt(token)
    except Undecryptable:
        return False
    return True
