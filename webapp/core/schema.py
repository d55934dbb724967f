"""The database's tables: which migrations it has, and making them in an empty one."""

from collections.abc import Collection
from functools import cache

from django.apps.registry import Apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

Migration = tuple[str, str]  # its app and its name


@cache
def known_migrations() -> frozenset[Migration]:
    return frozenset(MigrationLoader(None).graph.nodes)


def applied_migrations() -> set[Migration]:
    return set(MigrationRecorder(connection).applied_migrations())


def pending_migrations() -> frozenset[Migration]:
    return known_migrations() - applied_migrations()


def apps_at(migrations: Collection[Migration]) -> Apps:
    return MigrationLoader(None).project_state(sorted(migrations)).apps


def is_complete(migrations: frozenset[Migration]) -> bool:
    """Whether these known migrations include all that they depend on."""
    graph = MigrationLoader(None).graph
    return all(migrations.issuperset(graph.forwards_plan(each)) for each in migrations)


def create_tables(migrations: Collection[Migration]) -> None:
    """Give an empty database the tables that these migrations would, and record them as applied.

    Running them takes ten times as long, as Django rebuilds every related model for each operation.
    Their data steps are skipped, so a migration must never add rows that a new site needs.
    """
    # A model that is moving between apps is in both for a while, with one table.
    models = {model._meta.db_table: model for model in apps_at(migrations).get_models()}
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in models.values():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        call_command("createcachetable", verbosity=0)
        rows = [recorder.Migration(app=app, name=name) for app, name in sorted(migrations)]
        recorder.migration_qs.bulk_create(rows)
