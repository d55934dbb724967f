"""As an operator works: a recipe prepares the data, and the checks run on the result."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine

from benchmark.medals import Thresholds
from benchmark.preparing import parse_recipe, prepare
from benchmark.vetting import Subject, run_checks
from graders import Grader
from tests.benchmark.vetting.synthetic import LEAK_CHECKS

ROWS = 2_000
ONE_HOT = {"recipe": "one_hot: true", "metric": "multiclass-log-loss"}


@pytest.fixture
def vet(tmp_path):
    def vet(table, recipe="", *, metric="accuracy", key="id", copy=None, only=LEAK_CHECKS):
        raw, prepared = tmp_path / "raw", tmp_path / "prepared"
        raw.mkdir(exist_ok=True)
        table.write_csv(raw / "train.csv")
        if copy:
            name, content = copy
            (raw / name).write_bytes(content if isinstance(content, bytes) else content.encode())
            recipe += f"\ncopy: [{name}]"
        text = f"table: train.csv\nid: {key}\ntargets: [y]\n{recipe}"
        made = prepare(parse_recipe(text), raw, prepared)
        grader = Grader(key=made.key, targets=made.targets, metric=metric)
        field = sorted(np.linspace(0.1, 0.99, 80).tolist(), reverse=not grader.lower_is_better)
        subject = Subject(
            prepared=prepared,
            grader=grader,
            answers=made.answers,
            sample_submission=made.sample_submission,
            train=made.train,
            test=made.test,
            leaderboard=field,
            teams=len(field),
            thresholds=Thresholds.from_field(field, lower_is_better=grader.lower_is_better),
        )
        return run_checks(subject, only=only)

    return vet


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def table(random):
    x = random.normal(size=ROWS).round(4)
    y = (x + random.normal(size=ROWS) > 0.5).astype(int)
    return pl.DataFrame({"id": random.permutation(ROWS) + 1, "x": x, "y": y})


@pytest.fixture
def scans(table, random):
    """Forty patients, each with one label."""
    patients = np.arange(ROWS) % 40
    return table.with_columns(
        patient=pl.Series([f"P{number:02}" for number in patients]),
        scan=pl.Series(np.arange(ROWS) // 40),
        y=pl.Series(random.integers(2, size=40)[patients]),
    )


def having(verdict, report):
    return {finding.check for finding in report.findings if finding.verdict == verdict}


def test_one_hot_classes_that_are_digits_do_not_hide_the_training_table(vet):
    wine = load_wine()
    table = pl.DataFrame(wine.data, schema=wine.feature_names).with_columns(y=wine.target)
    checks = {"ids-cross", "rows-cross", "alike"}
    assert having("passed", vet(table.with_row_index("id"), **ONE_HOT, only=checks)) == checks


@pytest.mark.parametrize("options", [{}, ONE_HOT], ids=["plain", "one-hot"])
@pytest.mark.parametrize("word", ["NA", "None"])
def test_a_class_named_like_a_gap_is_a_class(vet, table, word, options):
    named = table.with_columns(y=pl.when(y=1).then(pl.lit("EU")).otherwise(pl.lit(word)))
    report = vet(named, **options, only=[*LEAK_CHECKS, "baseline"])
    assert not having("failed", report)
    assert having("unchecked", report) == {"leak-files"}
    leaky = named.with_columns(code=table["y"] * 3 + 1)
    assert having("failed", vet(leaky, **options)) == {"leak-columns"}


def test_a_sample_of_values_in_turn_is_valid_for_a_correlation(vet, table):
    report = vet(table, "sample: {y: [0, 1]}", metric="spearman", only=["sample-valid"])
    assert report["sample-valid"].verdict == "passed"


@pytest.mark.parametrize("key", ["id", "[patient, scan]"])
def test_patients_named_in_the_id_leak_unless_the_split_is_by_patient(vet, scans, key):
    scans = scans.with_columns(id=pl.format("{}_{}", "patient", "scan"))
    scans = scans if key == "id" else scans.drop("id")
    assert "leak-ids" in having("failed", vet(scans, key=key))
    report = vet(scans, "split: {method: grouped, column: patient}", key=key)
    assert not having("failed", report)
    assert "only 4 groups" in report["leak-ids"].summary


def test_a_few_groups_do_not_excuse_a_leak_that_training_rows_show_too(vet, scans):
    leaky = scans.with_columns(ward=pl.col("y") * 3 + 1)
    report = vet(leaky, "split: {method: grouped, column: patient}")
    assert having("failed", report) == {"leak-columns"}
    assert "`ward`" in report["leak-columns"].summary


def test_a_trend_after_a_split_by_time_warns_but_its_value_in_a_column_fails(vet, table):
    days = np.arange(ROWS)
    series = table.with_columns(
        id=days, day=np.datetime64("2010-01-01") + days, y=days + table["x"].to_numpy()
    )
    options = {"recipe": "split: {method: time, column: day}", "metric": "rmse"}
    report = vet(series, **options)
    assert not having("failed", report)
    assert "trend in time" in report["leak-order"].summary
    assert having("failed", vet(series.with_columns(z=pl.col("y") * 2), **options)) == {
        "leak-columns"
    }


def test_ids_given_out_in_batches_of_one_class_fail_until_renumbered(vet, table, random):
    batches = table.with_columns(y=pl.Series(random.integers(2, size=81))[table["id"] // 25])
    assert having("failed", vet(batches)) == {"leak-ids"}
    assert not having("failed", vet(batches, "renumber_ids: true"))


@pytest.mark.parametrize(
    "cell",
    [
        lambda n, y: str(np.datetime64("2020-01-01T00:00") + 7 * (n + ROWS * y)),
        lambda n, y: f"IMG{n + ROWS * y:05}.jpg",
        lambda n, y: f"{n}/{['cat', 'dog'][y]}/{hex(n * 7919)}.jpg",
    ],
    ids=["times", "numbered-files", "folders"],
)
def test_text_that_sorts_by_the_label_or_holds_it_in_the_middle_fails(vet, table, cell):
    cells = pl.Series([cell(n, y) for n, y in table.select("id", "y").rows()])
    assert having("failed", vet(table.with_columns(source=cells))) == {"leak-columns"}


def test_a_column_filled_in_only_where_an_amount_is_not_zero_fails(vet, table):
    claims = table.with_columns(y=pl.col("y") * pl.col("x").exp())
    assert not having("failed", vet(claims, metric="rmse"))
    assessor = pl.when(pl.col("y") > 0, pl.col("id") % 2 == 0).then(pl.col("id") % 7)
    report = vet(claims.with_columns(assessor=assessor), metric="rmse")
    assert having("failed", report) == {"leak-columns"}


def test_a_column_that_tells_one_tag_of_many_fails(vet, table, random):
    tags = [" ".join(random.choice(list("abcdefgh"), 3, replace=False)) for _ in range(ROWS)]
    tagged = table.with_columns(y=pl.Series(tags))
    assert having("passed", vet(tagged, metric="label-set-f1")) == {*LEAK_CHECKS} - {"leak-files"}
    report = vet(tagged.with_columns(flag=pl.col("y").str.contains("c")), metric="label-set-f1")
    assert "`y has c`" in report["leak-columns"].summary
    assert having("failed", report) == {"leak-columns"}


@pytest.mark.parametrize(
    ("name", "content", "verdict"),
    [
        ("a.txt", lambda rows: rows.write_csv(), "failed"),
        ("a.json", lambda rows: json.dumps(dict(rows.rows())), "failed"),
        (
            "a.csv",
            lambda rows: rows.select(f=pl.format("x/{}.jpg", "id"), k="y").write_csv(),
            "failed",
        ),
        ("a.json", lambda rows: json.dumps({"annotations": rows.to_dicts()}), "warning"),
        ("a.pkl", lambda rows: pickle.dumps(rows.rows()), "warning"),
    ],
    ids=["text", "json-by-id", "by-file-name", "nested-json", "pickle"],
)
def test_labels_in_a_copied_file_are_found_or_the_file_is_called_unread(
    vet, table, name, content, verdict
):
    report = vet(table, copy=(name, content(table.select("id", "y"))), only=["leak-tables"])
    assert report["leak-tables"].verdict == verdict
    assert name in report["leak-tables"].summary
