"""The checks on real data and real leaderboards, on the starter suite and on every grader."""

import shutil
from dataclasses import replace
from functools import cache

import polars as pl
import pytest

from benchmark import catalog
from benchmark.starter import build, build_starter
from benchmark.vetting import Subject, Verdict, run_checks
from tests.benchmark.vetting.real import (
    INSULTS,
    NOMAD,
    S3E18,
    SPACESHIP,
    SPOOKY,
    WITH_DATA,
    catalog_subject,
    checkout,
    real_subject,
)
from tests.benchmark.vetting.synthetic import LEAK_CHECKS
from tests.graders.support import VECTORS, answers_of

WARNINGS = {
    SPACESHIP: {"noise"},
    S3E18: {"noise"},
    SPOOKY: set(),
    NOMAD: {"rows-cross", "baseline"},
    INSULTS: {"baseline"},
}


@cache
def report_on(competition_id):
    return run_checks(real_subject(competition_id))


def having(verdict, report):
    return {finding.check for finding in report.findings if finding.verdict is verdict}


@pytest.mark.parametrize("competition_id", WITH_DATA)
def test_a_real_competition_fails_nothing_and_has_its_known_warnings(competition_id):
    report = report_on(competition_id)
    assert having(Verdict.FAILED, report) == set()
    assert having(Verdict.WARNING, report) == WARNINGS[competition_id]
    unchecked = {"leak-files", "leak-ids"} if competition_id == INSULTS else {"leak-files"}
    assert having(Verdict.UNCHECKED, report) == unchecked
    assert report.sample_score == catalog.competitions()[competition_id].sample_score


def test_nomad_renumbers_its_ids_and_repeats_147_rows():
    assert "each part is numbered from 1" in report_on(NOMAD)["ids-cross"].summary
    assert "147 of the 240 test rows repeat" in report_on(NOMAD)["rows-cross"].summary


def test_a_column_planted_in_real_data_is_the_only_one_named(tmp_path):
    subject = real_subject(SPACESHIP)
    prepared = shutil.copytree(subject.prepared, tmp_path / "p", copy_function=shutil.copyfile)
    (prepared / "public").chmod(0o755)
    rescuer = pl.when(pl.col("Transported") & (pl.int_range(pl.len()) % 10 == 0)).then("Name")
    test = pl.read_csv(prepared / subject.answers).with_columns(Rescuer=rescuer)
    test.drop("Transported").write_csv(prepared / subject.test)
    finding = run_checks(replace(subject, prepared=prepared), only=LEAK_CHECKS)["leak-columns"]
    assert finding.verdict is Verdict.FAILED
    assert all("`Rescuer`" in row[0] for row in finding.rows)


def test_crowding_on_all_real_leaderboards_against_the_known_issues(tmp_path):
    flagged, boards = {}, checkout()
    for name in catalog.competitions():
        subject = catalog_subject(name, tmp_path, leaderboard=boards.leaderboard(name))
        report = run_checks(subject, only=["direction", "crowding"])
        assert report["direction"].verdict is Verdict.PASSED, name
        if report["crowding"].verdict is not Verdict.PASSED:
            flagged[name] = report["crowding"].summary
    known = {each.id for each in catalog.competitions().values() if each.known_issue == "crowded"}
    assert (len(catalog.competitions()), len(known)) == (82, 4)
    assert known <= set(flagged)
    assert set(flagged) - known == {
        "herbarium-2020-fgvc7",
        "imet-2020-fgvc7",
        "learning-agency-lab-automated-essay-scoring-2",
    }
    assert "silver equals bronze at 0.649" in flagged["imet-2020-fgvc7"]


def test_no_starter_competition_leaks(tmp_path, monkeypatch):
    # The data does not depend on the models, which take most of a build's time.
    field_models = build._field_models
    monkeypatch.setattr(build, "_field_models", lambda split: field_models(split)[:2])
    monkeypatch.setattr(build, "METHODS", ())
    competitions = build_starter(tmp_path).competitions
    assert len(competitions) == 5
    for each in competitions:
        subject = Subject(
            prepared=each.prepared_dir,
            grader=each.grader,
            answers=each.answers,
            sample_submission=each.sample_submission,
            train="public/train.csv",
            test="public/test.csv",
            leaderboard=each.field,
            teams=len(each.field),
            thresholds=each.thresholds,
        )
        report = run_checks(subject, only=["ids-cross", *LEAK_CHECKS])
        assert having(Verdict.FAILED, report) == set(), each.id
        assert having(Verdict.UNCHECKED, report) == {"leak-files"}


@pytest.mark.parametrize(
    ("name", "unchecked"),
    [
        ("vinbigdata-chest-xray-abnormalities-detection", {"answers-perfect", "noise", "leak-ids"}),
        ("osic-pulmonary-fibrosis-progression", {"answers-perfect", "noise"}),
        ("hubmap-kidney-segmentation", {"noise", "leak-ids"}),
        ("hms-harmful-brain-activity-classification", set()),
        ("text-normalization-challenge-english-language", {"leak-tables"}),
        ("smartphone-decimeter-2022", set()),
        ("ventilator-pressure-prediction", set()),
    ],
)
def test_an_unusual_grader_leaves_checks_undone_and_fails_none(tmp_path, name, unchecked):
    for part, source in (
        ("private", answers_of(name)),
        ("public", VECTORS / name / "constant.csv"),
    ):
        (tmp_path / part).mkdir()
        shutil.copy(source, tmp_path / part / "table.csv")
    files = {"answers": "private/table.csv", "sample_submission": "public/table.csv"}
    report = run_checks(catalog_subject(name, tmp_path, train=None, test=None, **files))
    assert having(Verdict.FAILED, report) == set()
    assert having(Verdict.UNCHECKED, report) >= unchecked | {"baseline", "leak-columns"}
