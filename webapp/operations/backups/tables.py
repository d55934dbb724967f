"""A table as JSON lines: its columns' names, then one list for each row.

The models are those of the migrations that were applied, so every app is covered, in any release.
"""

import base64
import gzip
import json
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

from graders.units import MIB
from webapp.core.schema import Migration
from webapp.operations.backups.errors import Damaged

SUFFIX = ".jsonl.gz"
BATCH_ROWS = 100
MAX_ROW_BYTES = 256 * MIB
UNFIT_FOR_POSTGRESQL = re.compile("[\0\ud800-\udfff]")

Model = type[models.Model]
Field = models.Field[Any, Any]
Change = Callable[[Field, Any], Any]


def apps_at(migrations: Collection[Migration]) -> Apps:
    return MigrationLoader(None).project_state(sorted(migrations)).apps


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


def load(model: Model, path: Path, change: Change) -> int:
    """By plain INSERTs: saving would touch dates, and fill NULLs with defaults."""
    lines, by_column = _lines(path), {str(each.column): each for each in _fields(model)}
    columns: list[str] = next(lines, [])
    if sorted(columns) != sorted(by_column):
        raise Damaged(f"the columns of {path.name} are not those of its migrations")
    fields, quote = [by_column[name] for name in columns], connection.ops.quote_name
    insert = "INSERT INTO {} ({}) VALUES ({})".format(
        quote(model._meta.db_table), ", ".join(map(quote, columns)), ", ".join(["%s"] * len(fields))
    )
    count = 0
    with connection.cursor() as cursor:
        while batch := list(islice(lines, BATCH_ROWS)):
            rows = [zip(fields, row, strict=True) for row in batch]
            values = [[_for_database(f, change(f, value)) for f, value in row] for row in rows]
            cursor.executemany(insert, values)
            count += len(batch)
    return count


def with_texts_changed(field: Field, value: Any, change: Callable[[str], str]) -> Any:
    """Also the texts within JSON. A value in which none changes stays as it is written."""
    if not isinstance(value, str):
        return value
    if not _is_json(field):
        return change(value)

    def within(part: Any) -> Any:
        if isinstance(part, dict):
            return {change(key): within(each) for key, each in part.items()}
        if isinstance(part, list):
            return list(map(within, part))
        return change(part) if isinstance(part, str) else part

    before = json.loads(value)
    return value if (after := within(before)) == before else json.dumps(after)


def fit_for_postgresql(field: Field, value: Any) -> Any:
    """SQLite keeps NUL and halves of surrogate pairs in text. PostgreSQL refuses them."""
    if not (isinstance(value, str) and ("\0" in value or "\\u" in value)):
        return value
    return with_texts_changed(field, value, lambda text: UNFIT_FOR_POSTGRESQL.sub("\ufffd", text))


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
    """In the forms that `Field.to_python` reads. Django's own encoder drops microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return duration_iso_string(value) if hasattr(value, "total_seconds") else str(value)


_ENCODER = json.JSONEncoder(default=_as_text, separators=(",", ":"))
