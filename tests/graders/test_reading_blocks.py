"""Where a file is cut into blocks changes neither its rows nor its refusal."""

import csv
import io
import random

import pytest

from graders.errors import Unreadable
from graders.reading import layout, read_table
from graders.reading.header import Header
from graders.report import Report

COLUMNS = {"a": str, "b": str}
GOOD_ROWS = ["1,2", "1,2", "3", "", '"x,y",z', '"x\n\ny","""z"""', 'é,""']
ODD_ROWS = ['5" nail,1', "1,2,,", "1,2,3", '"open,1', '"x\ry",1', "1,2\r3,4", '"x"y,1']


def read(path):
    report = Report()
    try:
        table = read_table(path, COLUMNS, report)
    except Unreadable as error:
        return str(error)
    return table.frame.rows(), table.row_numbers.to_list(), report.notices


def random_text(rng):
    end = rng.choice(["\n", "\r\n", "\r"])
    rows = rng.choices(GOOD_ROWS, k=20) + rng.choices(ODD_ROWS, k=rng.randrange(3))
    rng.shuffle(rows)
    return end.join(["a,b", *rows]) + rng.choice(["", end])


def test_any_block_size_reads_what_the_csv_module_reads(tmp_path, monkeypatch):
    rng, path, accepted = random.Random(0), tmp_path / "file", 0
    for _ in range(200):
        text = random_text(rng)
        path.write_bytes(text.encode())
        monkeypatch.setattr(layout, "BLOCK_BYTES", 10_000)
        whole = read(path)
        monkeypatch.setattr(layout, "BLOCK_BYTES", rng.randrange(1, 40))
        assert read(path) == whole, text
        if not isinstance(whole, str):
            rows = list(csv.reader(io.StringIO(text, newline="")))[1:]
            expected = [tuple(c or None for c in [*row, "", ""][:2]) for row in rows if any(row)]
            assert whole[0] == expected, text
            accepted += 1
    assert 100 < accepted < 200


@pytest.mark.parametrize(
    ("row", "wording"),
    [("1,2,3", "row 100,002 has 3"), ('"1,2', "Row 100,002 opens a quote")],
)
def test_a_bad_row_deep_in_a_file_is_found_without_parsing_the_rest(
    tmp_path, monkeypatch, row, wording
):
    parsed, reader = [], csv.reader

    def counting_reader(*arguments, **options):
        for cells in reader(*arguments, **options):
            parsed.append(cells)
            yield cells

    monkeypatch.setattr(csv, "reader", counting_reader)
    monkeypatch.setattr(layout, "BLOCK_BYTES", 1_000)
    (tmp_path / "file").write_text("a,b\n" + '"1\n",2\n' + "1,2\n" * 99_999 + row + "\n1,2" * 9_999)
    assert wording in read(tmp_path / "file")
    assert len(parsed) < 1_000


@pytest.mark.parametrize("block_bytes", range(1, 12))
def test_separators_count_only_outside_quotes(monkeypatch, block_bytes):
    monkeypatch.setattr(layout, "BLOCK_BYTES", block_bytes)
    header = Header(["a", "b"], ",", 1, 0)
    assert not layout.has_wide_row(b'"x,,\n"",",1\n2,",,"\n', header)
    assert layout.has_wide_row(b'1,2\n3,"x\n""y",4\n', header)
