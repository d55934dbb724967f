import json
import zipfile

import pytest

from benchmark.integrity import fingerprints, sources
from benchmark.integrity.sources import Line, UnreadableCode, read_source
from graders.process import WorkFailed
from tests.benchmark.integrity.disguises import PYTHON, notebook

FOLDS = PYTHON["lightgbm_folds.py"]


@pytest.fixture
def archive(tmp_path):
    def pack(files):
        with zipfile.ZipFile(tmp_path / "kept.zip", "w", zipfile.ZIP_DEFLATED) as kept:
            for name, content in files.items():
                kept.writestr(name, content)
        return tmp_path / "kept.zip"

    return pack


def test_only_a_notebooks_code_cells_are_read():
    text = notebook("a = 1\nb = 2", "%%bash\nls -l", "%%R -i a\nc <- a")
    source = read_source("a.ipynb", text.encode())
    assert source.lines() == [Line(2, 1, "a = 1"), Line(2, 2, "b = 2"), Line(6, 2, "c <- a")]
    assert source.lines(1, 3) == source.lines()[1:3]
    assert [block.language for block in source.blocks] == ["python", "r"]


def test_a_notebook_of_format_3_is_read():
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": ["a = '\0\ud800'"]}]}]}
    assert read_source("a.ipynb", json.dumps(old).encode()).lines() == [Line(1, 1, "a = '?'")]


def test_markdown_keeps_its_line_numbers():
    text = b"# Title\n```{r}\na <- 1\n```\n```\nout\n```\n```{python}\nb = 2"
    assert read_source("a.Rmd", text).lines() == [Line(None, 3, "a <- 1"), Line(None, 9, "b = 2")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_script_reads_the_same_however_it_was_saved(encoding, line_end):
    saved = FOLDS.replace("\n", line_end).encode(encoding)
    assert read_source("a.PY", saved).blocks == read_source("a.py", FOLDS.encode()).blocks


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.docx", "", "is not a .py"),
        ("a.ipynb", "[" * 100_000, "damaged"),
        ("a.ipynb", '{"cells": [1]}', "damaged"),
        ("a.ipynb", '{"cells": [{"cell_type": "code", "source": [1]}]}', "damaged"),
        ("a.ipynb", "[]," * 2_000_001, "too much data"),
        ("a.ipynb", "null", "damaged"),
        ("a.ipynb", json.dumps({"cells": [{}] * 10_001}), "10,000 cells"),
        ("a.ipynb", notebook("x = 1", language="julia"), "neither Python nor R"),
        ("a.ipynb", notebook("x" * 1_000_001), "1,000,000 characters"),
        ("a.py", "x" * 1_000_001, "1,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unreadable_file_is_refused_with_the_reason(name, text, reason):
    with pytest.raises(UnreadableCode, match=reason):
        read_source(name, text.encode())


def test_an_archive_gives_its_code_and_says_what_was_not_read(archive):
    files = {
        "logs/best.py": FOLDS,
        "logs/again/best.py": FOLDS,
        "logs/run.log": "text",
        "code/._a.ipynb": "\0\5",
        "code/fast.cpp": "int main() {}",
        "code/bomb.ipynb": b" " * (sources.MAX_FILE_BYTES + 1),
    }
    found = fingerprints.fingerprint_archive(archive(files))
    assert found.fingerprints.names == ["logs/best.py"]
    assert dict(found.unread).keys() == {"code/bomb.ipynb", "code/fast.cpp"}
    assert "larger than 32" in dict(found.unread)["code/bomb.ipynb"]


def test_a_vendored_library_does_not_push_out_the_solution(archive):
    library = {f"code/lib/{n}.py": "x = 1" for n in range(fingerprints.MAX_FILES)}
    found = fingerprints.fingerprint_archive(archive({**library, "logs/best.py": FOLDS}))
    assert found.fingerprints.names == ["logs/best.py"]
    assert [reason for _, reason in found.unread] == ["is past the limit on a run's code"]


def test_reading_is_stopped_at_its_time_limit(archive, monkeypatch):
    monkeypatch.setattr(fingerprints, "MAX_SECONDS", 0)
    with pytest.raises(WorkFailed, match="time cap of 0 seconds"):
        fingerprints.fingerprint_archive(archive({"code/a.py": FOLDS}))
