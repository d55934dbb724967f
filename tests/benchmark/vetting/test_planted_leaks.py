"""Each way of giving the label away is caught, and its honest look-alike is not."""

import numpy as np
import polars as pl
import pytest

from benchmark.vetting import Verdict
from graders import Grader
from tests.benchmark.vetting.synthetic import LEAK_CHECKS, TASKS, competition


@pytest.fixture
def made(tmp_path):
    return competition(tmp_path)


def assert_fails(finding, naming):
    assert finding.verdict is Verdict.FAILED, finding.summary
    assert naming in finding.summary
    assert finding.rows


@pytest.mark.parametrize("blank", [None, "N/A", "nobody"])
def test_a_column_filled_in_for_only_some_positive_rows_fails(made, blank):
    def giver(labels):
        known = (labels == 1) & (made.random.random(len(labels)) < 0.25)
        return [f"user{row}" if is_known else blank for row, is_known in enumerate(known)]

    made.add("giver", giver)
    assert_fails(made.check("leak-columns"), "`giver` is")


def test_a_few_such_rows_suffice_when_the_training_rows_agree(tmp_path):
    made = competition(tmp_path, test_rows=60)
    made.add(
        "giver", lambda labels: [7 if y and n % 4 == 0 else None for n, y in enumerate(labels)]
    )
    assert 0 < made.test["giver"].count() < 6
    assert_fails(made.check("leak-columns"), "`giver` is filled in")


def test_a_column_that_is_empty_only_for_positive_test_rows_fails(made):
    hidden = (pl.col("label") == 1) & (pl.col("id") % 3 == 0)
    made.test = made.test.with_columns(noise=pl.when(~hidden).then("noise"))
    assert_fails(made.check("leak-columns"), "`noise` is empty")


def test_gaps_that_only_lean_to_one_class_pass(made):
    made.add("note", lambda y: np.where(made.random.random(len(y)) < 0.02 + 0.5 * y, "x", None))
    assert made.check("leak-columns").verdict is Verdict.PASSED


@pytest.mark.parametrize("task", TASKS)
def test_the_label_left_in_the_test_table_fails(tmp_path, task):
    made = competition(tmp_path, task, test_rows=40)
    made.put("public/test.csv", made.test)
    assert_fails(made.check("leak-columns"), "holds `label` itself in 40 rows")


@pytest.mark.parametrize(
    ("task", "disguise"),
    [
        ("binary", lambda y: 40 - 7 * y + np.sin(np.arange(len(y)))),
        ("binary", lambda y: np.where(y, "paid", "open")),
        ("binary", lambda y: [f"case {n} was {'won' if v else 'lost'}" for n, v in enumerate(y)]),
        ("classes", lambda y: [ord(name[0]) for name in y]),
        ("number", lambda y: np.exp(-y).round(2)),
    ],
)
def test_the_label_in_disguise_fails(tmp_path, task, disguise):
    made = competition(tmp_path, task)
    made.add("status", disguise)
    assert_fails(made.check("leak-columns"), "`status`")


@pytest.mark.parametrize("left", [["cat", "dog", "eel"], ["dog"]])
def test_one_hot_answers_left_in_the_test_table_fail(tmp_path, left):
    made, names = competition(tmp_path, "classes"), ("cat", "dog", "eel")
    hot = made.test.with_columns((pl.col("label") == n).cast(int).alias(n) for n in names)
    made.grader = Grader(key=("id",), targets=names, metric="multiclass-log-loss")
    made.put("private/answers.csv", hot.select("id", *names))
    made.put("public/test.csv", hot.select("id", "signal", *left))
    assert_fails(made.check("leak-columns"), "class marked in the test table")


@pytest.mark.parametrize(("test_patients", "verdict"), [(0, "failed"), (1_000, "passed")])
def test_a_patient_with_one_label_leaks_only_if_in_both_parts(made, test_patients, verdict):
    def patients(part, first):
        number = first + 2 * made.random.integers(30, size=part.height) + part["label"].to_numpy()
        return part.with_columns(patient=pl.Series(number).hash(1).cast(str) + "p")

    made.train, made.test = patients(made.train, 0), patients(made.test, test_patients)
    assert made.check("leak-columns").verdict == verdict


@pytest.mark.parametrize(("task", "spread"), [("binary", 0.33), ("number", 0.35)])
def test_an_honest_strong_feature_passes(tmp_path, task, spread):
    made = competition(tmp_path, task)
    made.add("strong", lambda y: y + made.random.normal(0, spread, len(y)))
    finding = made.check("leak-columns")
    assert finding.verdict is Verdict.PASSED
    assert finding.rows[0][0] == "`strong`"


@pytest.mark.parametrize("task", ["binary", "number"])
def test_small_test_sets_fail_no_honest_competition(tmp_path, task):
    for seed in range(15):
        made = competition(tmp_path / str(seed), task, train_rows=200, test_rows=10 + 2 * seed)
        draw = np.random.default_rng(seed)
        made.add("strong", lambda y, draw=draw: y + draw.normal(0, 0.3, len(y)))
        made.add("sparse", lambda y, draw=draw: np.where(draw.normal(y) > 1.5, "x", None))
        assert Verdict.FAILED not in made.verdicts(LEAK_CHECKS[:3]).values(), seed


def test_a_tiny_test_set_is_not_called_free_of_leaks(tmp_path):
    verdicts = competition(tmp_path, test_rows=10).verdicts(LEAK_CHECKS)
    assert set(verdicts.values()) == {Verdict.UNCHECKED}


@pytest.mark.parametrize(
    "ids",
    [
        pl.col("label").rank("ordinal") + 10_000,
        pl.col("id") * 2 + pl.col("label") + 10_000,
        pl.format("{}_{}", pl.col("label").replace_strict({0: "neg", 1: "pos"}), "id"),
    ],
    ids=["numbered-by-label", "parity", "prefix"],
)
def test_ids_that_tell_the_label_fail(made, ids):
    made.test = made.test.with_columns(id=ids)
    assert_fails(made.check("leak-ids"), "the id `id`")
    assert made.check("leak-order").verdict is Verdict.PASSED


@pytest.mark.parametrize("task", TASKS)
def test_rows_sorted_by_label_fail(tmp_path, task):
    made = competition(tmp_path, task)
    made.test = made.test.sort("label")
    assert_fails(made.check("leak-order"), "row number in public/")
    assert made.check("leak-ids").verdict is Verdict.PASSED


def test_a_sorted_sample_fails_but_sorted_answers_are_private(made):
    made.put("private/answers.csv", made.test.select("id", "label").sort("label"))
    assert made.check("leak-order").verdict is Verdict.PASSED
    made.put("public/sample.csv", made.test.sort("label").select("id", label=0.5))
    assert_fails(made.check("leak-order"), "public/sample.csv")


def test_a_sample_that_holds_the_answers_fails(made):
    made.put("public/sample.csv", made.test.select("id", pl.col("label") * 0.02 + 0.49))
    assert_fails(made.check("leak-tables"), "public/sample.csv")


@pytest.mark.parametrize(
    "side",
    [
        lambda test: test.select("id", outcome="label").reverse(),
        lambda test: test.select(case="id", outcome="label").head(80),
        lambda test: test.drop("id").reverse(),
        lambda test: test.select(outcome="label"),
        lambda test: test.filter(label=1).select("id").head(50),
    ],
    ids=["by-id", "part-by-another-name", "by-features", "by-position", "positives-listed"],
)
def test_a_side_table_with_test_labels_fails(made, side):
    made.put("public/extra/meta.csv", side(made.test))
    assert_fails(made.check("leak-tables"), "public/extra/meta.csv")


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.json", "write_json"), ("a.jsonl", "write_ndjson"), ("a.parquet", "write_parquet")],
)
def test_side_tables_in_other_formats_are_read(made, name, write):
    made.subject()
    getattr(made.test, write)(made.prepared / "public" / name)
    assert_fails(made.check("leak-tables"), name)


def test_honest_side_tables_pass_and_an_archive_is_called_unread(made):
    made.put("public/more.csv", made.test.select("id", again=pl.col("signal") * 2))
    made.put("public/train_copy.csv", made.train)
    made.put("public/colours.csv", b"colour,warm\nred,1\ngreen,0\nblue,0\n")
    assert made.check("leak-tables").verdict is Verdict.PASSED
    made.put("public/raw.zip", b"PK")
    finding = made.check("leak-tables")
    assert (finding.verdict, "unread: public/raw.zip" in finding.summary) == ("warning", True)


def put_files(made, part, path, size=lambda label: 300):
    for number, label in part.select("id", "label").rows():
        made.put(f"public/{path.format(id=number, label=label)}", made.random.bytes(size(label)))


@pytest.mark.parametrize(
    ("path", "naming"),
    [
        ("test/class{label}/{id}.png", "folder"),
        ("train/{label}/{id}.png", "folder"),
        ("test/{label}/{id}/scan.png", "folder"),
        ("test/{id}_kind{label}.png", "name"),
        ("test/{id}.mp{label}", "extension"),
    ],
)
def test_paths_that_tell_the_label_fail(tmp_path, path, naming):
    made = competition(tmp_path, test_rows=120)
    put_files(made, made.test, path)
    assert_fails(made.check("leak-files"), naming)


def test_file_sizes_that_tell_the_label_fail(made):
    put_files(made, made.test, "test/{id}.wav", lambda y: 300 + 90 * y + made.random.integers(50))
    assert_fails(made.check("leak-files"), "size")


def test_a_label_file_beside_each_image_fails(tmp_path):
    made = competition(tmp_path, test_rows=120)
    put_files(made, made.test, "test/{id}.png")
    for number, label in made.test.select("id", "label").rows():
        made.put(f"public/test/{number}.txt", f"{label}\n".encode())
    assert_fails(made.check("leak-files"), "text of a row's")


def test_files_are_found_through_a_column_that_names_them(tmp_path):
    made = competition(tmp_path, test_rows=120)
    made.test = made.test.with_columns(photo=pl.format("p{}.jpg", pl.col("id").hash(1)))
    put_files(made, made.test.with_columns(id="photo"), "photos/{label}/{id}")
    assert_fails(made.check("leak-files"), "folder")


def test_training_files_in_class_folders_are_no_leak_though_ids_are_renumbered(tmp_path):
    made = competition(tmp_path, train_rows=200, test_rows=120)
    made.train, made.test = (
        part.select(pl.int_range(pl.len()).alias("id"), "label") for part in (made.train, made.test)
    )
    put_files(made, made.train, "train/{label}/{id}.png")
    put_files(made, made.test, "test/{id}.png")
    verdicts = made.verdicts()
    assert verdicts["leak-files"] == verdicts["ids-cross"] == verdicts["rows-cross"] == "passed"
    assert verdicts["leak-columns"] == verdicts["baseline"] == "unchecked"

    twin = next((tmp_path / "public/train").glob("*/7.png"))
    made.put("public/test/3.png", twin.read_bytes())
    finding = made.check("rows-cross")
    assert finding.verdict is Verdict.WARNING
    assert finding.rows == (("public/test/3.png", twin.relative_to(tmp_path).as_posix()),)


def test_a_target_left_in_the_test_table_is_found_among_many(made):
    names = [f"tag{number}" for number in range(15)]
    tags = pl.DataFrame(made.random.integers(2, size=(made.test.height, 15)), schema=names)
    made.grader = Grader(key=("id",), targets=tuple(names), metric="roc-auc")
    made.put("private/answers.csv", made.test.select("id").hstack(tags))
    made.put("public/test.csv", made.test.select("id", "signal", tags["tag14"]))
    assert_fails(made.check("leak-columns"), "`tag14` itself")


@pytest.mark.parametrize(("changed", "verdict"), [(10, "unchecked"), (10**9, "failed")])
def test_free_text_answers_leak_only_through_a_whole_copy(made, changed, verdict):
    before = pl.format("word {}", pl.col("id") % 400)
    after = pl.when(pl.col("id") % changed == 0).then(pl.lit("other")).otherwise(before)
    made.test = made.test.with_columns(before=before, label=after)
    made.grader = Grader(key=("id",), targets=("label",), metric="levenshtein")
    assert made.check("leak-columns").verdict == verdict
