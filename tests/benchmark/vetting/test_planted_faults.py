"""Every check but those for leaks, on a sound competition and with a fault planted."""

import pickle
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from benchmark.medals import Thresholds
from benchmark.vetting import CHECK_TITLES, Verdict, context, run_checks, tables
from benchmark.vetting.checks import medal_lines
from graders import Grader
from tests.benchmark.vetting.synthetic import TASKS, competition


@pytest.fixture
def made(tmp_path):
    return competition(tmp_path)


def assert_finds(finding, verdict, saying):
    assert (finding.verdict, saying in finding.summary) == (verdict, True), finding.summary


def renumber(made):
    made.train, made.test = (
        part.with_columns(id=pl.int_range(1, pl.len() + 1)) for part in (made.train, made.test)
    )


@pytest.mark.parametrize("task", TASKS)
def test_a_sound_competition_passes_every_check_that_applies(tmp_path, task):
    verdicts = competition(tmp_path, task).verdicts()
    assert verdicts == dict.fromkeys(CHECK_TITLES, "passed") | {"leak-files": "unchecked"}


def test_a_report_is_repeatable_survives_pickling_and_tells_its_progress(made):
    subject, steps = pickle.loads(pickle.dumps(made.subject())), []
    report = run_checks(subject, lambda *step: steps.append(step))
    assert pickle.loads(pickle.dumps(report)) == run_checks(subject)
    assert report.sample_score == 0.5
    titles = [*CHECK_TITLES.values(), "Done"]
    assert steps == [(title, done, 15) for done, title in enumerate(titles)]


def test_importing_the_package_loads_no_numerical_library():
    code = "import sys, benchmark.vetting; print({'numpy', 'polars', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_crash_fails_its_own_check_only(made, monkeypatch):
    monkeypatch.setattr(medal_lines, "check_direction", lambda context: 1 / 0)
    report = run_checks(made.subject(), only=["direction", "crowding"])
    assert_finds(report["direction"], "failed", "ZeroDivisionError")
    assert report["crowding"].verdict is Verdict.PASSED


def test_a_sample_that_lacks_rows_fails(made):
    made.put("public/sample.csv", made.test.select("id", label=0.5).head(590))
    report = run_checks(made.subject(), only=["sample-valid", "sample-medal"])
    assert_finds(report["sample-valid"], "failed", "10 ids missing")
    assert (report["sample-medal"].verdict, report.sample_score) == ("unchecked", None)


def test_a_sample_that_wins_a_medal_fails(made):
    made.leaderboard = [0.6, 0.55, 0.52, 0.5, 0.45, 0.4, 0.4, 0.3, 0.2, 0.1]
    assert_finds(made.check("sample-medal"), "failed", "wins bronze")


def test_answers_that_the_grader_would_refuse_fail(tmp_path):
    made = competition(tmp_path, "number")
    made.grader = replace(made.grader, cells={"name": "number", "minimum": 0})
    assert_finds(made.check("answers-perfect"), "failed", "is below 0")


def test_answers_are_held_to_the_best_score_that_the_metric_s_options_allow(made):
    made.grader = replace(made.grader, metric="log-loss", options={"clip": 0.01})
    made.leaderboard = [0.1, 0.2, 0.3]
    assert_finds(made.check("answers-perfect"), "passed", "score 0.01005, and no human")


def test_answers_that_humans_outscore_fail(made):
    made.leaderboard = [100 * score for score in made.leaderboard]
    assert_finds(made.check("answers-perfect"), "failed", "a human team scored 99")


def test_broken_answers_fail_once_and_leave_the_checks_that_need_them_unchecked(made):
    made.put("private/answers.csv", pl.concat([made.test, made.test.head(1)]))
    report = run_checks(made.subject())
    assert_finds(report["answers-perfect"], "failed", "private/answers.csv cannot be used")
    passed = {finding.check for finding in report.findings if finding.verdict != "unchecked"}
    assert passed == {"answers-perfect", "direction", "crowding"}
    assert str(made.prepared) not in repr(report)


@pytest.mark.parametrize("content", [b"", b"id,signal\n", b"\0\1\2\xff" * 9, b"id,a,a\n1,2,3\n"])
def test_a_broken_training_table_fails_with_its_name(made, content):
    made.put("public/train.csv", content)
    assert_finds(made.check("ids-cross"), "failed", "public/train.csv cannot be read")


def test_a_leaderboard_that_runs_the_other_way_fails(made):
    made.leaderboard.reverse()
    assert_finds(made.check("direction"), "failed", "puts lower scores first")


def test_medal_lines_that_run_the_other_way_fail(made):
    made.changes["thresholds"] = Thresholds.from_field(made.leaderboard, lower_is_better=True)
    assert_finds(made.check("direction"), "failed", "medal lines")


def test_a_shuffled_or_flat_leaderboard_proves_no_direction(made):
    made.random.shuffle(made.leaderboard)
    assert made.check("direction").verdict is Verdict.WARNING
    made.leaderboard = [0.0] * 10
    assert made.check("direction").verdict is Verdict.UNCHECKED


def test_one_test_row_in_the_training_table_fails(made):
    made.train = pl.concat([made.train, made.test.head(1)])
    finding = made.check("ids-cross")
    assert_finds(finding, "failed", "1 of the 600 test ids")
    assert finding.rows == ((str(made.test["id"][0]),),)


@pytest.mark.parametrize("columns", [pl.all(), pl.col("id", "label")])
def test_renumbered_ids_pass_unless_they_name_the_same_rows(tmp_path, columns):
    for name, verdict in (("apart", "passed"), ("same", "failed")):
        made = competition(tmp_path / name)
        if name == "same":
            made.test = made.train.head(600)
        renumber(made)
        made.train, made.test = made.train.select(columns), made.test.select(columns)
        assert made.check("ids-cross").verdict == verdict


def test_repeated_rows_warn_however_their_numbers_are_spelled(made):
    twins = made.train.head(25).with_columns(pl.col("id") + 50_000)
    made.test = pl.concat([made.test, twins])
    made.put("public/test.csv", made.test.drop("label").write_csv(float_precision=7).encode())
    finding = made.check("rows-cross")
    assert_finds(finding, "warning", "25 of the 625 test rows")
    assert finding.rows[0] == (f"row 602, id {twins['id'][0]}", f"row 2, id {made.train['id'][0]}")
    assert len(finding.rows) == 20


def test_a_text_that_is_the_id_only_warns_when_it_repeats(made):
    made.train, made.test = (
        part.with_columns(id=pl.format("comment number {} " + "here " * 99, "id"))
        for part in (pl.concat([made.train, made.test.head(3)]), made.test)
    )
    finding = made.check("ids-cross")
    assert_finds(finding, "warning", "3 of the 600")
    assert len(finding.rows[0][0]) == 200


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        (pl.col("noise") + 1, "`noise`"),
        (pl.col("colour").replace("red", "pink"), "`colour`"),
        (pl.col("label") | (pl.col("id") % 2), "`label`"),
        (pl.col("signal").alias("noise"), "all columns together"),
    ],
)
def test_a_shifted_test_set_warns(made, change, naming):
    made.test = made.test.with_columns(change)
    finding = made.check("alike")
    assert finding.verdict is Verdict.WARNING
    assert naming in [row[0] for row in finding.rows]


def test_crowded_lines_warn(made):
    made.leaderboard = [0.99 - rank * 1e-5 for rank in range(80)]
    assert_finds(made.check("crowding"), "warning", "0.02% of the score")


def test_the_noise_of_an_accuracy_is_the_binomial_one_and_a_small_test_set_warns(tmp_path):
    for rows, verdict in ((100, "warning"), (30_000, "passed")):
        made = competition(tmp_path / str(rows), "classes", test_rows=rows)
        made.changes["thresholds"] = Thresholds(0.82, 0.8, 0.78, 0.7, lower_is_better=False)
        finding = made.check("noise")
        assert finding.verdict == verdict
        margin = float(finding.summary.split("±")[1].split()[0])
        assert margin == pytest.approx(1.96 * (0.8 * 0.2 / rows) ** 0.5, rel=0.15)


def test_a_baseline_that_wins_warns_of_columns_that_leak_only_together(made):
    made.add("key", lambda labels: made.random.integers(2, size=len(labels)))
    made.train, made.test = (
        part.with_columns(lock=pl.col("key") ^ pl.col("label")) for part in (made.train, made.test)
    )
    assert_finds(made.check("baseline"), "warning", "place 1 beside 80 teams, which wins gold")


def test_a_baseline_is_placed_between_percentiles(made):
    made.leaderboard = [1 - 0.004 * percent for percent in range(101)]
    made.changes["teams"] = 5_001
    best, _, worst = made.check("baseline").summary.split("place ")[1].replace(",", "").split()[:3]
    assert int(worst) - int(best) == 49


def test_one_hot_answers_are_matched_with_the_training_label(tmp_path):
    made, names = competition(tmp_path, "classes"), ("is_eel", "is_cat", "is_dog")
    hot = [(pl.col("label") == name[3:]).cast(int).alias(name) for name in names]
    made.put("private/answers.csv", made.test.select("id", *hot))
    made.grader = Grader(key=("id",), targets=names, metric="multiclass-log-loss")
    made.leaderboard = [0.1, 0.2, 0.3]
    scores = dict(made.check("baseline").rows)
    assert 0.7 < float(scores["Baseline"]) < 1.05  # guessing scores ln 3


def test_streamed_and_sampled_tables_still_show_every_crossing(made, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LOADED_BYTES", 100)
    monkeypatch.setattr(context, "MAX_TEST_ROWS", 300)
    monkeypatch.setattr(context, "MAX_TRAIN_ROWS", 300)
    made.train = pl.concat([made.train, made.test.tail(7)])
    made.add("copy", lambda labels: labels)
    report = run_checks(made.subject())
    assert_finds(report["ids-cross"], "failed", "7 of the 600")
    assert_finds(report["rows-cross"], "warning", "7 of the 600")
    assert_finds(report["leak-columns"], "failed", "itself in 300 rows")
    assert_finds(report["leak-ids"], "passed", "a sample of 300 of the 600 test rows")


def test_tables_as_a_spreadsheet_saves_them_give_the_same_findings(made):
    made.add("*", lambda labels: made.random.random(len(labels)).round(3))
    plain = run_checks(made.subject())
    text = made.train.rename({"id": "ID"}).write_csv(separator=";", decimal_comma=True)
    made.put("public/train.csv", text.replace("\n", "\r\n").encode("utf-16"))
    assert run_checks(made.subject()) == plain
    assert "failed" not in [finding.verdict for finding in plain.findings]
