"""Restoring a backup into an empty site. Unless all of it is sound, the site stays empty."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryDirectory

from django.apps import apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import connection, transaction
from django.db.models import Value
from django.db.models.functions import Coalesce, Greatest

from benchmark.disk import room_in
from webapp.core.storage.backends import LOST_AND_FOUND, get_storage
from webapp.core.tasks.steps import Stepped
from webapp.datasets.models import Dataset
from webapp.execution import outcomes
from webapp.operations.backups import file_format, home_data
from webapp.operations.backups.file_format import BackupError, DamagedBackup, Member
from webapp.operations.backups.tables import LoadSummary, load_tables
from webapp.operations.inventory import DiskCounter, disk_counter
from webapp.settings import env
from webapp.workers.membership import save_site_mark
from webapp.workers.models import LIVE_STATES, Attempt, Worker

EMPTY_ONLY = "A backup is restored only into an empty site, and"


@dataclass(frozen=True)
class RestoreSummary:
    made_at: datetime
    files: int
    loaded: LoadSummary
    ends_sessions: bool


def restore_backup(source: BufferedReader) -> RestoreSummary:
    """Restore the files and rows, and leave the database at the backup's migrations."""
    _require_empty()
    members = file_format.read_members(source)
    first = _read_header(members)
    with (
        TemporaryDirectory(dir=settings.SCRATCH_DIR) as folder,
        disk_counter() as stored,
        ExitStack() as undo,
    ):
        staging = Path(folder)
        undo.callback(_delete_files, stored)
        files = sum(_unpack(member, staging, stored) for member in members)
        key = env.text("ENCRYPTION_KEY") or first.encryption_key
        with load_tables(staging / "rows", first, encryption_key=key) as loaded:
            _restore_key("SECRET_KEY", "secret-key", first.secret_key)
            _restore_key("ENCRYPTION_KEY", "encryption-key", first.encryption_key)
            _move_into_home(staging / "home", undo)
            os.sync()  # before the rows that need these keys and files are committed
        undo.pop_all()
    return RestoreSummary(first.made_at, files, loaded, first.secret_key != settings.SECRET_KEY)


@transaction.atomic
def reset_interrupted_work(made_at: datetime) -> int:
    """End what was under way when the backup was made, and cannot go on in the restored site.

    Returns the number of attempts whose sandboxes stayed behind. Their runs begin again.
    """
    live = list(Attempt.objects.filter(state__in=LIVE_STATES))
    for attempt in live:
        outcomes.stop_attempt(attempt, "The site was restored from a backup.")
    ended_at = Greatest(Value(made_at), Coalesce("started_at", "created_at"))
    # No one is to pay for the time that the backup lay on a shelf.
    Attempt.objects.filter(pk__in=[attempt.pk for attempt in live]).update(ended_at=ended_at)
    Attempt.objects.allocated().update(due_at=None)
    Worker.objects.update(seen_at=None, home_key="")  # their names are free for new homes
    Dataset.objects.all().delete()  # they describe copies in the old bucket, and are made on demand
    save_site_mark()
    for model in apps.get_models():
        if issubclass(model, Stepped):
            model._base_manager.exclude(lease=None).update(lease=None, leased_until=None)
    return len(live)


def _require_empty() -> None:
    home = Path(settings.HOME)
    if connection.introspection.table_names():
        raise BackupError(
            f"{EMPTY_ONLY} this one's database has tables. Give it a new MEDALBOARD_HOME and, on "
            "PostgreSQL, a new database, and restore before any other command."
        )
    if file := next(get_storage().files(), None):
        raise BackupError(
            f"{EMPTY_ONLY} this one's storage has files, such as {file.name!r}. Use a new home or "
            "bucket or, if a restore that was killed left them, remove them."
        )
    for path in (home / name for name in home_data.TOP_NAMES):
        if path.is_file() or any(each.name != LOST_AND_FOUND for each in path.glob("*")):
            raise BackupError(f"{EMPTY_ONLY} {path} is in the way. Use a new MEDALBOARD_HOME.")


def _read_header(members: Iterator[Member]) -> file_format.Header:
    first = next(members, None)
    if not (first and first.content and first.name == file_format.HEADER_NAME):
        raise DamagedBackup(f"it does not begin with {file_format.HEADER_NAME}")
    return file_format.Header.from_bytes(first.content.read(file_format.MAX_HEADER_BYTES))


def _unpack(member: Member, staging: Path, stored: DiskCounter) -> bool:
    """Put the member in place. Return whether it is a file other than a table."""
    part, _, name = member.name.partition("/")
    is_table = part == "rows" and name and "/" not in name
    is_data = part == "home" and name.partition("/")[0] in home_data.TOP_NAMES
    is_stored = part == "files" and file_format.is_storable_name(name) and member.content
    if not (is_table or is_data or is_stored):
        raise DamagedBackup(f"{member.name!r} has no place in one")
    if member.size > room_in(staging, spare_bytes=0):
        raise BackupError(f"The home has no room for the {member.size:,} bytes of {name!r}.")
    if is_stored:
        _store(member, name, stored)
    else:
        _stage(member, staging / member.name)
    return bool(member.content and not is_table)


def _store(member: Member, name: str, stored: DiskCounter) -> None:
    assert member.content is not None
    if stored.get(name):  # it grew while the backup was made
        default_storage.delete(name)
    stored.set(name, 1)
    with TemporaryUploadedFile("restored", "", member.size, None) as file:
        shutil.copyfileobj(member.content, file, file_format.BLOCK_BYTES)
        file.flush()
        if (saved := default_storage.save(name, file)) != name:
            stored.set(saved, 1)
            raise DamagedBackup(f"{name!r} cannot be stored under that name")


def _stage(member: Member, path: Path) -> None:
    """Write the member with its mode, since agents read the data as another user."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.content:
        with path.open("wb") as file:
            shutil.copyfileobj(member.content, file, file_format.BLOCK_BYTES)
    else:
        path.mkdir(exist_ok=True)
    path.chmod(member.mode & 0o755 | (0o600 if member.content else 0o700))


def _move_into_home(staged: Path, undo: ExitStack) -> None:
    for top in staged.glob("*"):
        place = Path(settings.HOME, top.name)
        # A folder that is there already is empty, and may be a mount.
        for path in top.iterdir() if place.is_dir() else [top]:
            target = Path(settings.HOME, path.relative_to(staged))
            shutil.move(path, target)
            undo.callback(shutil.move, target, path)


def _restore_key(variable: str, file_name: str, value: str) -> None:
    if not env.text(variable):
        Path(settings.HOME, file_name).write_text(value)  # the settings made it, private
        setattr(settings, variable, value)


def _delete_files(stored: DiskCounter) -> None:
    for name in stored:
        with suppress(OSError):
            default_storage.delete(name)
