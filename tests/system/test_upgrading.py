"""A home with the first release's tables opens whole."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.site import Site

FIRST_RELEASE = {
    "vetting": "zero",
    "contamination": "zero",
    "entries": "0001",
    "competitions": "0001",
}


def rows_of(site, columns=None):
    """Each table's rows, in the columns that it has or that are given."""
    with closing(sqlite3.connect(site.home / "site.sqlite3")) as database:
        if columns is None:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            columns = {
                table: [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                for (table,) in tables.fetchall()
                if table.startswith(("boards", "competitions", "entries"))
            }
        listed = {table: ", ".join(f'"{n}"' for n in names) for table, names in columns.items()}
        query = "SELECT {} FROM {} ORDER BY 1"
        return columns, {t: database.execute(query.format(listed[t], t)).fetchall() for t in listed}


def test_migrating_keeps_every_row_and_the_boards_open(tmp_path, first_started_home):
    site = Site(tmp_path / "home", copy_of=first_started_home)
    for app, migration in FIRST_RELEASE.items():
        back = [sys.executable, "-m", "django", "migrate", "--settings=webapp.settings"]
        subprocess.run([*back, app, migration], env=site.environment, check=True)
    columns, before = rows_of(site)
    assert "original_id" not in columns["entries_run"]
    assert len(before["entries_grade"]) > 100

    with site.running():
        assert rows_of(site, columns)[1] == before
        board = site.get("suites/starter/leaderboard/")["results"]
        assert len(board) == len(before["entries_entry"])
        assert site.get("competitions/starter-wine/")["open"]
        assert site.get("runs/1/")["score"] is not None
