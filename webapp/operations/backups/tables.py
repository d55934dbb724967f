"""Dumping and loading tables as JSON lines: the columns' names, then one list for each row.

The models are those of the migrations that were applied, so every app is covered, in any release.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from gzip import BadGzipFile
from itertools import islice
from pathlib import Path
from typing import Any

from cryptography.fernet import InvalidToken, MultiFernet
from django.apps.registry import Apps
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, models, transaction
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

from graders.units import MIB
from webapp.core.encryption import make_fernet
from webapp.core.schema import apps_at, create_tables, is_complete
from webapp.core.validation import UNSTORABLE
from webapp.operations.backups import home_data
from webapp.operations.backups.file_format import BackupError, DamagedBackup, Header

SUFFIX = ".jsonl.gz"
BATCH_ROWS = 100
MAX_ROW_BYTES = 256 * MIB
TOKEN_START = "gAAAAA"  # of whatever Fernet has encrypted
UNREADABLE = (
    *(BadGzipFile, EOFError, OverflowError, RecursionError),
    *(TypeError, ValidationError, ValueError, zlib.error),
)

Model = type[models.Model]
Field = models.Field[Any, Any]
Converter = Callable[[Field, Any], Any]


@dataclass
class LoadSummary:
    rows: int = 0
    reencrypted: int = 0  # secrets, under the key in the environment
    sanitized_texts: int = 0  # with characters that PostgreSQL does not take


def by_file_name(apps: Apps) -> dict[str, Model]:
    return {
        model._meta.db_table + SUFFIX: model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.managed and not model._meta.proxy
    }


def dump(model: Model, path: Path) -> int:
    fields = _fields(model)
    # JSON as text, which tells its null from NULL, and keeps its numbers as they were written.
    wanted = [
        Cast(each.attname, models.TextField()) if _is_json(each) else each.attname
        for each in fields
    ]
    rows = model._base_manager.order_by(model._meta.pk.attname).values_list(*wanted)
    count = 0
    with gzip.open(path, "wt", compresslevel=3) as file:
        print(json.dumps([each.column for each in fields]), file=file)
        for row in rows.iterator(chunk_size=BATCH_ROWS):
            print(_ENCODER.encode(row), file=file)
            count += 1
    return count


@contextmanager
def load_tables(folder: Path, header: Header, *, encryption_key: str) -> Iterator[LoadSummary]:
    """Make a backup's tables and fill them, in one transaction that commits with the block."""
    if not (header.migrations and is_complete(header.migrations)):
        raise DamagedBackup("its list of migrations is incomplete")
    loaded = LoadSummary()
    convert = _ValueConverter(loaded, header.encryption_key, encryption_key)
    # SQLite can change tables within a transaction only if its checks were off before.
    with connection.constraint_checks_disabled(), transaction.atomic():
        create_tables(header.migrations)
        if connection.vendor == "postgresql":  # adding a key's column made its check immediate
            _execute("SET CONSTRAINTS ALL DEFERRED")
        apps = apps_at(header.migrations)
        models = by_file_name(apps)
        if odd := sorted({path.name for path in folder.glob("*")} ^ models.keys()):
            raise DamagedBackup(f"{odd[0]!r} is either missing or not a table of its migrations")
        for name, model in models.items():
            with _errors_about(name):
                _execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
                loaded.rows += load(model, folder / name, convert)
        with _errors_about("its tables"):
            connection.check_constraints()
        _execute(*connection.ops.sequence_reset_sql(no_style(), list(models.values())))
        home_data.relocate(apps, Path(header.home))
        yield loaded


def load(model: Model, path: Path, convert: Converter) -> int:
    """Fill a table with plain INSERTs, since saving would touch dates and fill in defaults."""
    lines, by_column = _lines(path), {str(each.column): each for each in _fields(model)}
    columns: list[str] = next(lines, [])
    if sorted(columns) != sorted(by_column):
        raise DamagedBackup(f"the columns of {path.name} are not those of its migrations")
    fields, quote = [by_column[name] for name in columns], connection.ops.quote_name
    insert = "INSERT INTO {} ({}) VALUES ({})".format(
        quote(model._meta.db_table), ", ".join(map(quote, columns)), ", ".join(["%s"] * len(fields))
    )
    count = 0
    with connection.cursor() as cursor:
        while batch := list(islice(lines, BATCH_ROWS)):
            rows = [zip(fields, row, strict=True) for row in batch]
            values = [[_for_database(f, convert(f, value)) for f, value in row] for row in rows]
            cursor.executemany(insert, values)
            count += len(batch)
    return count


class _ValueConverter:
    def __init__(self, loaded: LoadSummary, old_key: str, new_key: str) -> None:
        self._loaded, self._is_postgresql = loaded, connection.vendor == "postgresql"
        keys = MultiFernet([make_fernet(new_key), make_fernet(old_key)])
        self._rotate = None if old_key == new_key else partial(self._rotate_secret, keys)

    def __call__(self, field: Field, value: Any) -> Any:
        if self._rotate and isinstance(value, str) and TOKEN_START in value:
            value = _map_texts(field, value, self._rotate)
        if self._is_postgresql:
            value, before = _sanitize_for_postgresql(field, value), value
            self._loaded.sanitized_texts += isinstance(value, str) and value != before
        return value

    def _rotate_secret(self, keys: MultiFernet, text: str) -> str:
        """Recognise secrets by their form, so that no column of them can be overlooked."""
        if text.startswith(TOKEN_START) and text.isascii():
            with suppress(InvalidToken):
                text = keys.rotate(text).decode()
                self._loaded.reencrypted += 1
        return text


def _map_texts(field: Field, value: Any, convert: Callable[[str], str]) -> Any:
    """Convert a text, or the texts within JSON. A value in which none changes stays as written."""
    if not isinstance(value, str):
        return value
    if not _is_json(field):
        return convert(value)

    def within(part: Any) -> Any:
        if isinstance(part, dict):
            return {convert(key): within(each) for key, each in part.items()}
        if isinstance(part, list):
            return list(map(within, part))
        return convert(part) if isinstance(part, str) else part

    before = json.loads(value)
    return value if (after := within(before)) == before else json.dumps(after)


def _sanitize_for_postgresql(field: Field, value: Any) -> Any:
    """Replace NUL and halves of surrogate pairs, which SQLite keeps and PostgreSQL refuses."""
    if not (isinstance(value, str) and ("\0" in value or "\\u" in value)):
        return value
    return _map_texts(field, value, lambda text: UNSTORABLE.sub("\ufffd", text))


def _lines(path: Path) -> Iterator[Any]:
    with gzip.open(path) as file:
        while line := file.readline(MAX_ROW_BYTES):
            yield json.loads(line)


def _for_database(field: Field, value: Any) -> Any:
    if value is None or _is_json(field):
        return value
    return field.get_db_prep_save(field.to_python(value), connection)


def _fields(model: Model) -> list[Field]:
    return [each for each in model._meta.local_concrete_fields if not each.generated]


def _is_json(field: Field) -> bool:
    return isinstance(field, models.JSONField)


def _as_text(value: Any) -> str:
    """Write a value as `Field.to_python` reads it. Django's own encoder drops microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return duration_iso_string(value) if hasattr(value, "total_seconds") else str(value)


_ENCODER = json.JSONEncoder(default=_as_text, separators=(",", ":"))


def _execute(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


@contextmanager
def _errors_about(what: str) -> Iterator[None]:
    try:
        yield
    except (DataError, IntegrityError) as error:
        cause = str(error).partition("\n")[0]  # the rest may quote a row
        raise BackupError(f"The database refuses a row of {what}: {cause!r}") from None
    except UNREADABLE:
        raise DamagedBackup(f"{what} cannot be read") from None
