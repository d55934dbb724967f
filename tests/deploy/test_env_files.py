import os

import pytest

from medalboard.cli import main
from medalboard.env_files import MAX_BYTES, format_variable, load_worker_env, read_variables

URL = "postgres://site:a=b$c#d@10.0.0.5/site?sslmode=verify-full"


@pytest.mark.parametrize(
    "content",
    [
        f"# A comment\n\nMEDALBOARD_DATABASE_URL={URL}".encode(),
        f"MEDALBOARD_DATABASE_URL={URL}\r\n".encode("utf-8-sig"),
        f"MEDALBOARD_DATABASE_URL={URL}\r\n".encode("utf-16"),
        f"MEDALBOARD_DATABASE_URL={URL}  # the site's\n".encode(),
        f"export MEDALBOARD_DATABASE_URL='{URL}'\n".encode(),
        f'  MEDALBOARD_DATABASE_URL = "{URL}"  \n'.encode(),
    ],
)
def test_the_file_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "worker.env").write_bytes(content)
    assert read_variables(tmp_path / "worker.env") == {"MEDALBOARD_DATABASE_URL": URL}


def test_a_comment_is_never_a_value(tmp_path):
    (tmp_path / "worker.env").write_text("A= # none yet\nB=#1\nC='x # y' # z\n")
    assert read_variables(tmp_path / "worker.env") == {"A": "", "B": "#1", "C": "x # y"}


@pytest.mark.parametrize(
    "value", ["", URL, "a #b", " a ", "'a'", '"a"', "a' #b", "${A}", "'a\\'", ' \\"\\n', "a\r\n"]
)
def test_a_value_that_was_written_is_read_back_whole(tmp_path, value):
    (tmp_path / "worker.env").write_text(format_variable("A", value))
    assert read_variables(tmp_path / "worker.env") == {"A": value}


def test_a_value_is_quoted_only_if_it_must_be_and_never_becomes_two():
    assert format_variable("A", URL) == f"A={URL}"
    assert format_variable("A", "a\nB=b") == r'A="a\nB=b"'


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot be read"),
        (b"", "has no MEDALBOARD_DATABASE_URL"),
        (b"A=1\nhunter2\n", "Line 2"),
        (b"A=1\r\n\r\n  \r\nB='hunter2\r\n", "Line 4"),
        (b"1A=hunter2\n", "Line 1"),
        (b"A=\0\n", "Line 1"),
        (b"A=\xe9\n", "UTF-8"),
        (b"#" * (MAX_BYTES + 1), "over 64 KiB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_without_repeating_it(tmp_path, capsys, content, words):
    if content is not None:
        (tmp_path / "worker.env").write_bytes(content)
    assert main(["worker", "--env-file", str(tmp_path / "worker.env")]) == 1
    said = capsys.readouterr().err
    assert words in said
    assert "hunter2" not in said


def test_a_joined_worker_keeps_out_of_the_home_of_a_local_site(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", {"XDG_DATA_HOME": str(tmp_path)})
    (tmp_path / "worker.env").write_text(f"MEDALBOARD_DATABASE_URL={URL}")
    (tmp_path / "worker.env").chmod(0o644)
    load_worker_env(tmp_path / "worker.env")
    assert os.environ["MEDALBOARD_HOME"] == str(tmp_path / "medalboard-worker")
    assert "chmod 600" in capsys.readouterr().err
