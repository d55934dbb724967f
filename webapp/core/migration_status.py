"""Which migrations this release has, and which the database has."""

from functools import cache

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
