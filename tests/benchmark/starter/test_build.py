import os
import stat
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_diabetes
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmark.agents.scikit_learn.solver.__main__ import solve
from benchmark.agents.scikit_learn.solver.workspace import Workspace
from benchmark.medals import Thresholds
from benchmark.starter import Starter, build, build_starter
from benchmark.starter.competitions import COMPETITIONS
from graders import evaluate

PUBLIC_FILES = {"train.csv", "test.csv", "sample_submission.csv", "description.md"}


@dataclass
class Built:
    directory: Path
    starter: Starter
    reports: list


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    directory, reports = tmp_path_factory.mktemp("starter"), []
    umask = os.umask(0o077)
    try:
        starter = build_starter(directory, lambda done, total: reports.append((done, total)))
    finally:
        os.umask(umask)
    return Built(directory, starter, reports)


@pytest.fixture(params=[recipe.id for recipe in COMPETITIONS])
def competition(request, built):
    return find(built.starter, request.param)


def find(starter, competition_id):
    return next(each for each in starter.competitions if each.id == competition_id)


def table(competition, relative):
    return pl.read_csv(competition.prepared_dir / relative, infer_schema_length=None)


def score(competition, path):
    result = evaluate(competition.grader, path, competition.prepared_dir / competition.answers)
    assert not result.problems
    return result.score


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_competitions_have_different_metrics(built):
    competitions = built.starter.competitions
    assert len({each.metric_label for each in competitions}) == len(competitions) >= 4
    assert all(each.id.startswith("starter-") for each in competitions)


def test_progress_counts_up_to_its_total(built):
    total = len(built.reports)
    assert built.reports == [(done, total) for done in range(1, total + 1)]


def test_public_files_are_readable_by_all_whatever_the_umask(competition):
    public = competition.prepared_dir / "public"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in public.iterdir()}
    assert modes == dict.fromkeys(PUBLIC_FILES, 0o644)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (public, public.parent)} == {0o755}


def test_the_test_rows_are_unlabelled_and_not_among_the_training_rows(competition):
    train, test = table(competition, "public/train.csv"), table(competition, "public/test.csv")
    assert test.columns == train.columns[:-1]
    assert set(test["id"]).isdisjoint(train["id"])
    assert set(test.drop("id").rows()).isdisjoint(train.select(test.columns[1:]).rows())


def test_neither_ids_nor_row_order_give_the_answers_away(competition):
    answers = table(competition, competition.answers)
    chance = 3.5 / np.sqrt(len(answers))
    assert answers["id"].is_sorted()
    for column in answers.drop("id"):
        values = column.to_numpy()
        assert abs(np.corrcoef(answers["id"], values)[0, 1]) < chance
        assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < chance


def test_each_row_keeps_the_target_it_has_in_the_source(built):
    competition = find(built.starter, "starter-diabetes")
    test = table(competition, "public/test.csv").join(table(competition, "private/test.csv"), "id")
    rows = pl.concat([table(competition, "public/train.csv"), test]).drop("id").rows()
    source = np.column_stack(load_diabetes(scaled=False, return_X_y=True))
    assert sorted(rows) == sorted(map(tuple, source))


def test_the_description_fits_the_files(competition):
    text = (competition.prepared_dir / "public/description.md").read_text(encoding="utf-8")
    assert text == competition.description
    assert text.startswith(f"# {competition.title}\n")
    assert ",".join(table(competition, competition.sample_submission).columns) in text
    assert f"{len(table(competition, 'public/test.csv')):,} rows" in text
    assert f"{len(competition.field)} baseline models" in text
    assert "## Credit" in text


def test_medal_lines_come_from_the_field_and_are_distinct(competition):
    lines, lower = competition.thresholds, competition.grader.lower_is_better
    assert len(competition.field) >= 40
    assert list(competition.field) == sorted(competition.field, reverse=not lower)
    assert lines == Thresholds.from_field(competition.field, lower_is_better=lower)
    ladder = [lines.gold, lines.silver, lines.bronze, lines.median, competition.sample_score]
    assert ladder == sorted(set(ladder), reverse=not lower)


def test_the_sample_score_is_the_graders(competition):
    sample = competition.prepared_dir / competition.sample_submission
    assert competition.sample_score == pytest.approx(score(competition, sample), abs=1e-5)


def test_a_baseline_file_scores_as_scikit_learn_would_score_it(built):
    competition = find(built.starter, "starter-breast-cancer")
    path = built.directory / "baselines/linear/starter-breast-cancer-seed-1.csv"
    truth = table(competition, competition.answers)["malignant"]
    expected = roc_auc_score(truth, pl.read_csv(path)["malignant"])
    assert expected > 0.95
    assert score(competition, path) == pytest.approx(expected, abs=1e-5)


def test_baselines_cover_six_seeds_that_change_the_result(built):
    medal_counts = []
    for baseline in built.starter.baselines:
        scores, medals = defaultdict(dict), 0
        for submission in baseline.submissions:
            competition = find(built.starter, submission.competition_id)
            result = scores[competition.id][submission.seed] = score(competition, submission.path)
            medals += competition.thresholds.medal(result) is not None
        assert list(scores) == [each.id for each in built.starter.competitions]
        assert all(list(by_seed) == [1, 2, 3, 4, 5, 6] for by_seed in scores.values())
        assert len(set(scores["starter-diabetes"].values())) > 3
        medal_counts.append(medals)
    assert medal_counts[0] == 0
    assert len(set(medal_counts)) >= 3


def test_a_build_over_a_half_made_folder_gives_the_same_result(built, tmp_path, monkeypatch):
    first = find(built.starter, "starter-wine")
    monkeypatch.setattr(
        build, "COMPETITIONS", [each for each in COMPETITIONS if each.id == first.id]
    )
    public = tmp_path / first.id / "prepared/public"
    public.mkdir(parents=True)
    (public / "train.csv").write_text("id,alcoh")
    (public / "stray.csv").write_text("left behind")

    (second,) = build_starter(tmp_path).competitions

    assert second.field == first.field
    assert contents(second.prepared_dir) == contents(first.prepared_dir)
    baselines = contents(tmp_path / "baselines")
    assert baselines
    assert baselines.items() <= contents(built.directory / "baselines").items()


def test_the_bundled_agent_can_solve_it_from_the_public_files(competition, tmp_path, monkeypatch):
    monkeypatch.setenv("DATA_DIR", str(competition.prepared_dir / "public"))
    with threadpool_limits(limits=1):
        solve(Workspace.from_environment()).to_csv(tmp_path / "submission.csv", index=False)
    lead = score(competition, tmp_path / "submission.csv") - competition.sample_score
    best_lead = competition.field[0] - competition.sample_score
    assert lead / best_lead > 0.8
