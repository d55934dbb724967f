"""A new site makes its tables directly. The tests' own database has run every migration."""

import json

from django.apps import apps

from tests.site import Site

DESCRIBE = """
import json
from django.db import connection
from webapp.core.schema import applied_migrations

look, tables = connection.introspection, {}
with connection.cursor() as cursor:
    for table in look.table_names():
        columns = look.get_table_description(cursor, table)
        rules = look.get_constraints(cursor, table).values()
        tables[table] = sorted(
            [str((c.name, c.type_code, c.display_size, c.null_ok, c.default)) for c in columns]
            + [str([rule[key] for key in KEYS]) for rule in rules]
        )
described = json.dumps([tables, sorted(applied_migrations())])
""".replace("KEYS", '("columns", "primary_key", "unique", "foreign_key", "check", "index")')


def test_a_new_site_has_the_tables_that_the_migrations_make(tmp_path):
    site, here = Site(tmp_path / "home"), {}
    site.command("token", "first")
    exec(DESCRIBE, here)
    theirs = site.shell(f"{DESCRIBE}print(described)").splitlines()[-1]
    assert json.loads(theirs) == json.loads(here["described"])


def test_no_migration_seeds_rows_which_a_new_site_would_lack():
    seeded = {model._meta.label for model in apps.get_models() if model._base_manager.exists()}
    assert seeded == {"auth.Permission", "contenttypes.ContentType"}  # `migrate` always adds these
