"""Backing up a site while it runs.

The files go first, which may take hours. Then the rows are read at one moment, and the files that
came meanwhile are added. If one that those rows name has gone by then, they are read again.
"""

import io
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from django.apps.registry import Apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.utils import timezone

from webapp.core import schema
from webapp.core.storage.backends import LOST_AND_FOUND, PROBE_FOLDER, get_storage
from webapp.core.storage.files import has_files_elsewhere
from webapp.datasets.models import BUCKET_FOLDER
from webapp.operations.backups import file_format, home_data, tables
from webapp.operations.backups.file_format import BackupError
from webapp.operations.inventory import (
    DiskCounter,
    disk_counter,
    read_snapshot,
    referenced_files,
)

MAX_READINGS = 5
LEFT_OUT = (f"{PROBE_FOLDER}/", f"{BUCKET_FOLDER}/")  # the site can publish its data again


@dataclass
class BackupSummary:
    rows: int = 0
    files: int = 0
    bytes: int = 0
    outside: set[Path] = field(default_factory=set)  # data that the site reads, and this lacks
    missing: set[str] = field(default_factory=set)  # files that the site itself has lost
    strays: set[str] = field(default_factory=set)  # others' files, with names a restore refuses


def write_backup(output: IO[bytes]) -> BackupSummary:
    """Write a backup without migrating, so that a new release can do so before it upgrades."""
    migrations = frozenset(schema.applied_migrations())
    if not migrations:
        raise BackupError("There is no site here. Check MEDALBOARD_HOME and _DATABASE_URL.")
    if migrations - schema.known_migrations():
        raise BackupError(file_format.TOO_NEW.format("database"))
    if has_files_elsewhere():  # a backup without them would replace the last good one
        raise BackupError(
            "The site's files are not where these settings say. Give this command the "
            "MEDALBOARD_S3_ variables that the site last ran with, or none if it had none."
        )
    keys = (settings.SECRET_KEY, settings.ENCRYPTION_KEY)
    header = file_format.Header(timezone.now(), migrations, str(settings.HOME), *keys)
    with file_format.open_writer(output) as writer, disk_counter() as copied:
        writer.add(file_format.HEADER_NAME, io.BytesIO(header.to_bytes()))
        return _Backup(writer, copied, migrations).write()


class _Backup:
    def __init__(
        self,
        writer: file_format.BackupWriter,
        copied: DiskCounter,
        migrations: frozenset[schema.Migration],
    ) -> None:
        self._writer, self._sizes, self._migrations = writer, copied, migrations
        self._apps: Apps = schema.apps_at(migrations)
        self._summary = BackupSummary()

    def write(self) -> BackupSummary:
        self._add_new_files()
        with TemporaryDirectory(dir=settings.SCRATCH_DIR) as folder:
            locations = self._dump_rows_and_add_their_files(Path(folder))
            self._add_new_files()  # an unfinished upload has grown, or has further chunks
            for path, name in locations.included.items():
                self._add_from_home(path, name, is_top=True)
            for path in sorted(Path(folder).iterdir()):
                with path.open("rb") as file:
                    self._writer.add(f"rows/{path.name}", file)
        self._summary.outside |= locations.outside
        return self._summary

    def _dump_rows_and_add_their_files(self, folder: Path) -> home_data.DataLocations:
        for _ in range(MAX_READINGS):
            with disk_counter() as referenced:
                with read_snapshot():
                    if schema.applied_migrations() != self._migrations:
                        raise BackupError("The site was upgraded meanwhile. Back it up again.")
                    models = tables.by_file_name(self._apps).items()
                    self._summary.rows = sum(tables.dump(m, folder / name) for name, m in models)
                    referenced.count(referenced_files(self._apps))
                    locations = home_data.locate_data(self._apps)
                new = (name for name in referenced if self._sizes.get(name) is None)
                missing = {name for name in new if not self._add_file(name)}
            was_missing, self._summary.missing = self._summary.missing, missing
            if missing <= was_missing:  # still named after it had gone, so it is lost for good
                return locations
        raise BackupError("Files kept being removed while they were copied. Back it up again.")

    def _add_new_files(self) -> None:
        for file in get_storage().files():
            if file.name.startswith(LEFT_OUT) or self._sizes.get(file.name) == file.size:
                continue
            if file_format.is_storable_name(file.name):
                self._add_file(file.name)
            else:
                self._summary.strays.add(file.name)

    def _add_file(self, name: str) -> bool:
        try:
            file = default_storage.open(name)
        except FileNotFoundError:
            return False
        with file:
            size = self._writer.add(f"files/{name}", file)
        self._sizes.set(name, size)
        self._count(size)
        return True

    def _add_from_home(self, path: Path, name: Path, *, is_top: bool = False) -> None:
        try:
            mode = (path.stat() if is_top else path.lstat()).st_mode
            inside = sorted(path.iterdir()) if stat.S_ISDIR(mode) else []
            file = path.open("rb") if stat.S_ISREG(mode) else None
        except FileNotFoundError:  # a draft's job has cleared up
            return
        if file:
            with file:
                self._count(self._writer.add(f"home/{name}", file, mode=mode & 0o777))
        elif stat.S_ISDIR(mode):
            self._writer.add_folder(f"home/{name}", mode=mode & 0o777)
            for each in inside:
                if each.name != LOST_AND_FOUND:
                    self._add_from_home(each, name / each.name)
        elif stat.S_ISLNK(mode):
            with suppress(OSError):
                self._summary.outside.add(path.parent / path.readlink())

    def _count(self, size: int) -> None:
        self._summary.files += 1
        self._summary.bytes += size
