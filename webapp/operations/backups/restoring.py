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

from django.conf import settings
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import connection

from benchmark.disk import room_in
from webapp.operations.backups import container, header, home_data
from webapp.operations.backups.container import Member
from webapp.operations.backups.errors import BackupError, Damaged
from webapp.operations.backups.loading import Loaded, loading
from webapp.operations.inventory import LOST_AND_FOUND, Tally, stored_files, tally
from webapp.settings import env

EMPTY_ONLY = "A backup is restored only into an empty site, and"


@dataclass(frozen=True)
class Restored:
    made_at: datetime
    files: int
    loaded: Loaded
    ends_sessions: bool


def restore_backup(source: BufferedReader) -> Restored:
    """It leaves the database at the backup's migrations."""
    _require_empty()
    members = container.members(source)
    first = _header_of(members)
    with (
        TemporaryDirectory(dir=settings.SCRATCH_DIR) as folder,
        tally() as stored,
        ExitStack() as undo,
    ):
        staging = Path(folder)
        undo.callback(_remove_all, stored)
        files = sum(_unpack(member, staging, stored) for member in members)
        key = env.text("ENCRYPTION_KEY") or first.encryption_key
        with loading(staging / "rows", first, encryption_key=key) as loaded:
            _keep_key("SECRET_KEY", "secret-key", first.secret_key)
            _keep_key("ENCRYPTION_KEY", "encryption-key", first.encryption_key)
            _move_in(staging / "home", undo)
            os.sync()  # before the rows that need these keys and files are committed
        undo.pop_all()
    return Restored(first.made_at, files, loaded, first.secret_key != settings.SECRET_KEY)


def _require_empty() -> None:
    home = Path(settings.HOME)
    if connection.introspection.table_names():
        raise BackupError(
            f"{EMPTY_ONLY} this one's database has tables. Give it a new MEDALBOARD_HOME and, on "
            "PostgreSQL, a new database, and restore before any other command."
        )
    if file := next(stored_files(), None):
        raise BackupError(
            f"{EMPTY_ONLY} this one's storage has files, such as {file.name!r}. Use a new home or "
            "bucket or, if a restore that was killed left them, remove them."
        )
    for path in (home / name for name in home_data.TOP_NAMES):
        if path.is_file() or any(each.name != LOST_AND_FOUND for each in path.glob("*")):
            raise BackupError(f"{EMPTY_ONLY} {path} is in the way. Use a new MEDALBOARD_HOME.")


def _header_of(members: Iterator[Member]) -> header.Header:
    first = next(members, None)
    if not (first and first.content and first.name == header.NAME):
        raise Damaged(f"it does not begin with {header.NAME}")
    return header.Header.from_bytes(first.content.read(header.MAX_BYTES))


def _unpack(member: Member, staging: Path, stored: Tally) -> bool:
    """True for a file other than a table."""
    part, _, name = member.name.partition("/")
    is_table = part == "rows" and name and "/" not in name
    is_data = part == "home" and name.partition("/")[0] in home_data.TOP_NAMES
    is_stored = part == "files" and container.can_be_stored_again(name) and member.content
    if not (is_table or is_data or is_stored):
        raise Damaged(f"{member.name!r} has no place in one")
    if member.size > room_in(staging, spare_bytes=0):
        raise BackupError(f"The home has no room for the {member.size:,} bytes of {name!r}.")
    if is_stored:
        _store(member, name, stored)
    else:
        _stage(member, staging / member.name)
    return bool(member.content and not is_table)


def _store(member: Member, name: str, stored: Tally) -> None:
    assert member.content is not None
    if stored.get(name):  # it grew while the backup was made
        default_storage.delete(name)
    stored.set(name, 1)
    with TemporaryUploadedFile("restored", "", member.size, None) as file:
        shutil.copyfileobj(member.content, file, container.BLOCK_BYTES)
        file.flush()
        if (saved := default_storage.save(name, file)) != name:
            stored.set(saved, 1)
            raise Damaged(f"{name!r} cannot be stored under that name")


def _stage(member: Member, path: Path) -> None:
    """Its mode matters: agents read the data as another user."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.content:
        with path.open("wb") as file:
            shutil.copyfileobj(member.content, file, container.BLOCK_BYTES)
    else:
        path.mkdir(exist_ok=True)
    path.chmod(member.mode & 0o755 | (0o600 if member.content else 0o700))


def _move_in(staged: Path, undo: ExitStack) -> None:
    for top in staged.glob("*"):
        place = Path(settings.HOME, top.name)
        # A folder that is there already is empty, and may be a mount.
        for path in top.iterdir() if place.is_dir() else [top]:
            target = Path(settings.HOME, path.relative_to(staged))
            shutil.move(path, target)
            undo.callback(shutil.move, target, path)


def _keep_key(variable: str, file_name: str, value: str) -> None:
    if not env.text(variable):
        Path(settings.HOME, file_name).write_text(value)  # the settings made it, private
        setattr(settings, variable, value)


def _remove_all(stored: Tally) -> None:
    for name in stored:
        with suppress(OSError):
            default_storage.delete(name)
