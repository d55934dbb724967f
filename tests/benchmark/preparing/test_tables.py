import csv
import gzip
import io

import polars as pl
import pytest

from benchmark.preparing import parts, survey
from graders import limits
from tests.archives import zip_of

TRAIN, TEST, ANSWERS = "public/train.csv", "public/test.csv", "private/test.csv"
SAMPLE = "public/sample_submission.csv"
CELLS = ["007", "NA", "1.10", "", " é ", 'a "b", c; d', "two\nlines", "a\r\nb", "a\rb", "1e3"]
ROWS = [["id", "x", "y"], *([f"{n:03}", CELLS[n % 10], str(n % 2)] for n in range(40))]


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


FORMS = {
    "plain": saved(),
    "quoted": saved(quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "mac": saved(quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "semicolons": saved(delimiter=";").encode("cp1252"),
    "utf-16": saved(delimiter="\t").encode("utf-16"),
    "bom": saved().encode("utf-8-sig"),
    "title": "Exported, 2024\n\n" + saved() + ",,\n\n",
    "index": saved([[str(n - 1) if n else "", *row] for n, row in enumerate(ROWS)]),
    "trailing-separators": saved([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "spaces": "id, x, y\n"
    + "".join(
        ", ".join(saved([[cell]], quoting=csv.QUOTE_ALL)[:-2] for cell in row) + "\n"
        for row in ROWS[1:]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_cells_keep_their_text_however_the_table_was_saved(bench, form):
    bench.put("train.csv", FORMS[form])
    manifest = bench.prepare()
    rows = bench.rows(TRAIN) + bench.rows(ANSWERS)
    assert [list(rows[0]), *sorted(list(row.values()) for row in rows)] == ROWS
    assert "Upstream" not in "".join(manifest.notices)
    preview = survey(bench.raw)["tables"][0]
    assert [preview["columns"], *preview["rows"]] == ROWS[:6]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("train.csv.zip", "train.csv"),
        ("train.csv.zip", "train.csv.zip"),
        ("train.zip", "train.csv"),
        ("train.csv.gz", "train.csv"),
        ("train.csv.gz", "train.csv.gz"),
        ("competition.zip", "train.csv"),
    ],
)
def test_a_packed_table_is_read_without_changing_the_raw_folder(bench, name, table):
    plain = bench.table()
    expected, content = bench.prepare().digest, plain.read_bytes()
    plain.unlink()
    packed = zip_of({"train.csv": content, "__MACOSX/._train.csv": b"\0"})
    path = bench.put(name, gzip.compress(content) if name.endswith(".gz") else packed)
    assert bench.prepare(start=f"table: {table}\nid: id\ntargets: y").digest == expected
    assert list(bench.raw.iterdir()) == [path]


@pytest.mark.parametrize("form", ["quoted", "mac"])
def test_the_limits_on_submissions_do_not_apply(bench, monkeypatch, form):
    for name in ("MAX_SUBMISSION_BYTES", "MAX_UNPACKED_BYTES", "MAX_ROWS", "MAX_CELLS"):
        monkeypatch.setattr(limits, name, 10)
    bench.put("train.csv", FORMS[form])
    assert bench.prepare().train_rows == 36


def test_writing_in_slices_changes_nothing(bench, monkeypatch):
    bench.table()
    recipe = "renumber_ids: true\none_hot: true"
    expected = bench.prepare(recipe)
    monkeypatch.setattr(parts, "SLICE_CELLS", 10)
    assert bench.prepare(recipe) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "empty"),
        ("id,x,y\n", "no rows"),
        ("id,x,label\n1,a,0\n", "missing: `y`"),
        ("id,x,x,y\n1,a,b,0\n", "`x` more than once"),
        ("id,,y\n1,a,0\n", "Column 2 has values but no name"),
        ("id,y,x\n1,0,a\n2,1\n3,1,a,b\n", "Row 3 has 2 cells"),
        ("id,y,x\n1,0,a\n2,1", "Row 3 has 2 cells"),
        ("id,y,x\n1,0,a\n2,1,a,b\n", "Row 3 has 4 cells"),
        ('id,y,x\n1,0,a\n2,1,"a\n3,0,b\n', "Row 3 has a quote that is never closed"),
        ("id,y\n1,0\n\n1,1\n", "`id` is repeated on 2 rows: row 2 ('1'), row 4 ('1')"),
        ("id,y\n1,0\n ,1\n", "`id` is empty on 1 row: row 3"),
        ("id,y\n1,0\n2,\n", "`y` is empty on 1 row: row 3"),
        ("id,y\n1,0.5\n2,NA\n", "lacks its number"),
        ("id,y\n1,0\nid,y\n2,1\n", "repeats the header"),
        (b"PAR1\x15\0", "Parquet"),
        pytest.param(
            "id,y,x\n" + '1,0,"a\nb"\n' * 60_000 + "2,1\n3,1,a\n", "Row 60,002", id="late"
        ),
    ],
)
def test_an_odd_table_is_refused_with_its_row(bench, content, said):
    bench.put("train.csv", content)
    message = bench.refusal()
    assert message.startswith("train.csv: ")
    assert said in message


def test_a_missing_table_gets_a_suggestion(bench):
    bench.table(name="Train.csv")
    assert "Did you mean `Train.csv`" in bench.refusal()


def test_decimal_commas_are_changed_only_when_asked(bench):
    bench.put("train.csv", "id;x;y\n" + "".join(f"{n};a,b;1,5\n" for n in range(20)))
    assert "`decimal_comma: true`" in bench.prepare().notices[-1]
    assert bench.rows(ANSWERS)[0]["y"] == "1,5"
    bench.prepare("decimal_comma: true")
    assert bench.rows(ANSWERS)[0].items() >= {"x": "a,b", "y": "1.5"}.items()


def test_hidden_columns_leave_the_test_table_and_dropped_ones_every_public_table(bench):
    bench.table(hidden=str, leaky=str)
    bench.prepare("hide: [hidden]\ndrop: [leaky]")
    headers = [list(bench.rows(name)[0]) for name in (TRAIN, TEST, SAMPLE)]
    assert headers == [["id", "x", "y", "hidden"], ["id", "x"], ["id", "y"]]
    assert "missing: `leeky`" in bench.refusal("drop: [leeky]")


def test_an_id_may_span_columns_and_an_empty_target_may_be_an_answer(bench):
    bench.table(id=lambda n: n // 2, x=lambda n: n % 2, y=lambda n: "" if n % 3 else "1 5")
    manifest = bench.prepare(
        "empty_targets: true", start="table: train.csv\nid: [id, x]\ntargets: y\n"
    )
    assert manifest.key == ("id", "x")
    assert set(bench.column(ANSWERS, "y")) == {"", "1 5"}


@pytest.mark.parametrize(
    ("labels", "more", "constant"),
    [
        (["cat", "NA", "NA"], "", "NA"),
        ([0, 1, 1], "", "1"),
        ([0.5, 1, 3], "", "1.5"),
        ([n * n for n in range(61)], "", "900"),
        (["TRUE", "TRUE", "FALSE"], "sample: {y: false}", "FALSE"),
        ([0, 1, 1], "sample: {y: 0.50}", "0.50"),
    ],
)
def test_the_sample_is_a_constant_that_owes_nothing_to_the_answers(bench, labels, more, constant):
    bench.table(len(labels), y=labels.__getitem__)
    bench.table(200, "labelled.csv", y=lambda n: 99999)
    bench.prepare(f"split: {{method: given, test_table: labelled.csv}}\n{more}")
    assert set(bench.column(SAMPLE, "y")) == {constant}


def test_one_hot_answers_have_a_column_per_class_and_the_sample_has_training_shares(bench):
    bench.table(4, y=[10, 2, 2, 2].__getitem__)
    bench.table(2, "labelled.csv", y=[10, 7].__getitem__)
    given = "split: {method: given, test_table: labelled.csv, shuffle: false}"
    manifest = bench.prepare(f"{given}\none_hot: true")
    assert manifest.targets == ("2", "7", "10")
    assert (bench.out / ANSWERS).read_text() == "id,2,7,10\n0,0,0,1\n1,0,1,0\n"
    assert bench.rows(SAMPLE)[0] == {"id": "0", "2": "0.75", "7": "0.0", "10": "0.25"}
    assert "lacks 1 of the classes" in manifest.notices[0]


@pytest.mark.parametrize(
    ("columns", "more", "said"),
    [
        ({"rows": 3000, "y": str}, "one_hot: true", "3,000 values"),
        ({"y": lambda n: "id" if n % 2 else "other"}, "one_hot: true", "cannot name a column"),
        ({}, "sample: {z: 1}", "`sample` names `z`"),
        ({}, "sample_columns: [id, x]", "lacks `y`"),
        ({}, "sample_columns: [id, y, z]", "no `z`"),
    ],
)
def test_a_submission_that_cannot_be_shaped_so_is_refused(bench, columns, more, said):
    bench.table(**columns)
    assert said in bench.refusal(more)


def test_column_names_are_never_patterns(bench):
    bench.table(**{"*": str, "^.*$": str, "count": lambda n: n % 2})
    bench.prepare("one_hot: true\nhide: [y]", start="table: train.csv\nid: '*'\ntargets: count\n")
    assert list(bench.rows(TEST)[0]) == ["id", "x", "*", "^.*$"]
    assert list(bench.rows(ANSWERS)[0]) == ["*", "0", "1"]


def test_a_column_named_like_a_pattern_is_refused(bench):
    bench.table(**{"^a$": str})
    assert "`^a$`. Rename it" in bench.refusal()


@pytest.mark.parametrize("spellings", [("1", "1.0"), ("cat", "cat ")])
def test_one_hot_refuses_two_spellings_of_a_class(bench, spellings):
    bench.table(y=lambda n: spellings[n % 2])
    assert "spells one class as both" in bench.refusal("one_hot: true")


def test_the_sample_takes_a_list_of_values_in_turn(bench):
    bench.table()
    bench.prepare("sample: {y: [0.4, 0.6]}")
    assert bench.column("public/sample_submission.csv", "y") == ["0.4", "0.6"] * 5
    assert "`sample.y` is missing" in bench.refusal("sample: {y: []}")


def test_numbers_with_stray_spaces_get_their_mean_in_the_sample(bench):
    bench.table(y=lambda n: f" {n}.5")
    bench.prepare()
    assert 45 < float(bench.column("public/sample_submission.csv", "y")[0]) < 55


@pytest.mark.parametrize("written", ['"1,107.5"', '"1.107,5"', "1'107.5", '"1\u202f107,5"'])
def test_a_targets_thousands_separators_are_removed(bench, written):
    bench.table(y=lambda n: written if n else 12, x=lambda n: written)
    manifest = bench.prepare()
    rows = bench.rows("private/test.csv") + bench.rows("public/train.csv")
    assert {(row["x"], row["y"]) for row in rows} == {
        (written.strip('"'), y) for y in ("1107.5", "12")
    }
    assert ["thousands" in notice for notice in manifest.notices] == [True]


@pytest.mark.parametrize(("cell", "cause"), [('"1,{:03}"', "ambiguous comma"), ("${}", "a unit")])
def test_a_target_that_no_grader_would_read_as_a_number_is_refused(bench, cell, cause):
    bench.table(y=cell.format)
    assert cause in bench.refusal()


@pytest.mark.parametrize("cell", ["1 107", "3,14", "10%", "it's"])
def test_a_label_that_looks_like_a_formatted_number_is_kept(bench, cell):
    bench.table(y=lambda n: f'"{cell}"')
    bench.prepare()
    assert set(bench.column("private/test.csv", "y")) == {cell}


def test_a_table_without_ids_gets_numbers_that_hide_its_order(bench):
    bench.put("train.csv", "x,y\n" + "".join(f"{n % 3},{n // 50}\n" for n in range(100)))
    start = "table: train.csv\ntargets: [y]\n"
    assert all("number_rows" in bench.refusal(more, start=start) for more in ("", "id: x"))
    assert "already has `x`" in bench.refusal("id: x\nnumber_rows: true", start=start)
    assert bench.prepare("number_rows: true", start=start).key == ("id",)
    assert list(bench.rows("public/test.csv")[0]) == ["id", "x"]
    assert bench.column("private/test.csv", "id") == [str(n) for n in range(1, 11)]


def test_a_parquet_table_gives_the_same_data_as_its_csv(bench):
    table = pl.read_csv(bench.table(z=lambda n: n / 4 if n % 5 else ""))
    expected = bench.prepare().digest
    table.with_row_index("__index_level_0__").write_parquet(bench.raw / "train.parquet")
    start = "table: train.parquet\nid: id\ntargets: [y]\n"
    assert bench.prepare(start=start).digest == expected
    first, second = survey(bench.raw)["tables"]
    assert second == first | {"path": "train.parquet"}
    table.with_columns(z=pl.concat_list("y")).write_parquet(bench.raw / "train.parquet")
    assert "lists, records or bytes in `z`" in bench.refusal(start=start)
    bench.put("train.parquet", (bench.raw / "train.parquet").read_bytes()[:99])
    assert "Parquet file cannot be read" in bench.refusal(start=start)
