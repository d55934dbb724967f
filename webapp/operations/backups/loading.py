"""Making a backup's tables and filling them, in one transaction."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from gzip import BadGzipFile
from pathlib import Path
from typing import Any

from cryptography.fernet import InvalidToken, MultiFernet
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from webapp.core.encryption import fernet_of
from webapp.core.schema import Migration
from webapp.operations.backups import home_data, tables
from webapp.operations.backups.errors import BackupError, Damaged
from webapp.operations.backups.header import Header

TOKEN_START = "gAAAAA"  # of whatever Fernet has encrypted
UNREADABLE = (
    *(BadGzipFile, EOFError, OverflowError, RecursionError),
    *(TypeError, ValidationError, ValueError, zlib.error),
)


@dataclass
class Loaded:
    rows: int = 0
    encrypted_again: int = 0  # secrets, under the key in the environment
    mended_texts: int = 0  # with characters that PostgreSQL does not take


@contextmanager
def loading(folder: Path, header: Header, *, encryption_key: str) -> Iterator[Loaded]:
    """It commits when the block ends well."""
    loaded = Loaded()
    change = _Changes(loaded, header.encryption_key, encryption_key)
    # SQLite can change tables within a transaction only if its checks were off before.
    with connection.constraint_checks_disabled(), transaction.atomic():
        _migrate_to(header.migrations)
        if connection.vendor == "postgresql":  # adding a key's column made its check immediate
            _execute("SET CONSTRAINTS ALL DEFERRED")
        apps = tables.apps_at(header.migrations)
        models = tables.by_file_name(apps)
        if odd := sorted({path.name for path in folder.glob("*")} ^ models.keys()):
            raise Damaged(f"{odd[0]!r} is either missing or not a table of its migrations")
        for name, model in models.items():
            with _blaming(name):
                _execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
                loaded.rows += tables.load(model, folder / name, change)
        with _blaming("its tables"):
            connection.check_constraints()
        _execute(*connection.ops.sequence_reset_sql(no_style(), list(models.values())))
        home_data.relocate(apps, Path(header.home))
        yield loaded


class _Changes:
    def __init__(self, loaded: Loaded, old_key: str, new_key: str) -> None:
        self._loaded, self._is_postgresql = loaded, connection.vendor == "postgresql"
        keys = MultiFernet([fernet_of(new_key), fernet_of(old_key)])
        self._rotate = None if old_key == new_key else partial(self._rotated, keys)

    def __call__(self, field: tables.Field, value: Any) -> Any:
        if self._rotate and isinstance(value, str) and TOKEN_START in value:
            value = tables.with_texts_changed(field, value, self._rotate)
        if self._is_postgresql:
            value, before = tables.fit_for_postgresql(field, value), value
            self._loaded.mended_texts += isinstance(value, str) and value != before
        return value

    def _rotated(self, keys: MultiFernet, text: str) -> str:
        """A secret is known by its form, so that no column of them can be overlooked."""
        if text.startswith(TOKEN_START) and text.isascii():
            with suppress(InvalidToken):
                text = keys.rotate(text).decode()
                self._loaded.encrypted_again += 1
        return text


def _migrate_to(wanted: frozenset[Migration]) -> None:
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    if not wanted or any(not wanted.issuperset(graph.forwards_plan(each)) for each in wanted):
        raise Damaged("its list of migrations is incomplete")
    everything = executor.migration_plan(graph.leaf_nodes(), clean_start=True)
    plan = [step for step in everything if (step[0].app_label, step[0].name) in wanted]
    executor.migrate(sorted(wanted), plan=plan)


def _execute(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except (DataError, IntegrityError) as error:
        cause = str(error).partition("\n")[0]  # the rest may quote a row
        raise BackupError(f"The database refuses a row of {what}: {cause!r}") from None
    except UNREADABLE:
        raise Damaged(f"{what} cannot be read") from None
