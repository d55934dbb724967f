"""A corrected version in a release's home, whose operator had already made a version 2."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.corrected import PIZZA, make_data
from tests.site import Site
from tests.upgrades import kept

INSTALL = """
from pathlib import Path
from webapp.competitions.corrections import install_corrected
print(install_corrected({competition!r}, Path({folder!r})).number)
"""


def add_operators_version(home):
    with closing(sqlite3.connect(home / "site.sqlite3")) as database, database:
        table, where = "competitions_competitionversion", f"WHERE competition_id = '{PIZZA}'"
        grader = {"key": ["request_id"], "targets": ["requester_received_pizza"], "metric": "rmse"}
        database.execute(f"UPDATE {table} SET description = 'Imported.' {where}")
        database.execute(f"CREATE TEMP TABLE own AS SELECT * FROM {table} {where}")
        database.execute(
            "UPDATE own SET id = NULL, number = 2, changes = 'Ours.', description = 'Our text.', "
            "declared_grader = ?",
            [json.dumps(grader)],
        )
        database.execute(f"INSERT INTO {table} SELECT * FROM own")


@pytest.mark.integration
def test_it_takes_the_next_number_and_survives_a_backup(tmp_path):
    kept.unpack(kept.RELEASES[0], tmp_path)
    add_operators_version(tmp_path / "home")
    old, new = Site(tmp_path / "home"), Site(tmp_path / "restored")
    old.command("setup")
    folder = make_data(old.home / "data")
    answers = (folder / "private/test.csv").read_bytes()
    assert old.shell(INSTALL.format(competition=PIZZA, folder=str(folder))).split()[-1] == "3"
    old.command("backup", tmp_path / "with-correction.tar")
    old.home.rename(tmp_path / "gone")
    new.command("restore", tmp_path / "with-correction.tar")

    with new.running("--no-worker"):
        own, corrected = (new.get(f"competitions/{PIZZA}/versions/{n}/") for n in (2, 3))
        assert (own["changes"], own["corrected"], own["open"]) == ("Ours.", False, False)
        assert (corrected["corrected"], corrected["description"]) == (True, "Imported.")
        assert new.get(f"competitions/{PIZZA}/")["versions"] == [1, 2, 3]
        for suite, number in {"mlebench-lite": 1, "mlebench-lite-corrected": 3}.items():
            members = new.get(f"suites/{suite}/")["competitions"]
            assert [each["version"] for each in members if each["id"] == PIZZA] == [number]
        data = {"name": "files", "competition": PIZZA, "version": 3}
        run = new.api("POST", "submissions/", data=data, files={"file": answers})
        assert new.ended(run["id"])["score"] == 1
        hint = new.command("board", "mlebench-clean", "--site", new.url).stderr
        assert "The suite mlebench-corrected mends them" in hint
    restored = new.home / "imported/data" / PIZZA / "corrected"
    assert new.shell(INSTALL.format(competition=PIZZA, folder=str(restored))).split()[-1] == "3"
