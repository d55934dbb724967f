"""Under `make test-postgresql`, each test site's home has a database on that server."""

import hashlib
import os
from contextlib import suppress
from urllib.parse import urlsplit

SERVER = os.environ.get("MEDALBOARD_TEST_DATABASE_URL")


def database_variables(home, copy_of=None):
    """Makes the home's database unless it exists: empty, or a copy of the other home's."""
    if not SERVER:
        return {}
    from psycopg.errors import DuplicateDatabase

    name = _name(home)
    with suppress(DuplicateDatabase):
        create_database(SERVER, name, template=copy_of and _name(copy_of))
    return {"MEDALBOARD_DATABASE_URL": urlsplit(SERVER)._replace(path=name).geturl()}


def create_database(server_url, name, template=None):
    import psycopg

    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template or 'DEFAULT'}")


def _name(home):
    return f"home_{hashlib.sha256(os.fsencode(home)).hexdigest()[:32]}"
