"""`grade`, `grade-sample` and `aggregate`, which stand in for upstream's."""

import json
import sys

import pytest

from medalboard.cli import main
from tests import needs
from tests.site import Site

NOMAD = "nomad2018-predict-transparent-conductors"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else None, err

    return run


@pytest.fixture
def famou():
    return sorted(needs.shared("mlebench/checkout/runs").glob("famou*/*.json"))


def write_list(path, *runs):
    lines = [
        json.dumps({"competition_id": id_, "submission_path": file and str(file)})
        for id_, file in runs
    ]
    path.write_text("\n".join(["// a comment", *lines]))
    return path


def test_grade_writes_a_report_in_upstreams_shape_without_django(tmp_path):
    submissions = needs.shared("mlebench/submissions")
    files = [submissions / "nomad2018-agent.csv", submissions / "nomad2018-wrong-test-set.csv"]
    listed = write_list(
        tmp_path / "l.jsonl", *[(NOMAD, file) for file in [*files, None, "gone.csv"]]
    )
    (tmp_path / "mle-bench").mkdir()
    (tmp_path / "mle-bench/data").symlink_to(needs.shared("mlebench/data"))  # the default place
    program = [sys.executable, "-X", "importtime", "-m", "medalboard"]
    site = Site(tmp_path / "home", program=program, XDG_CACHE_HOME=str(tmp_path))

    done = site.command("grade", "--submission", listed, "--output-dir", tmp_path / "new/out")

    [path] = (tmp_path / "new/out").glob("*_grading_report.json")
    report = json.loads(path.read_text())
    real = json.loads(needs.shared("mlebench/reports/three-competitions.json").read_text())
    assert list(report) == list(real)
    assert list(report["competition_reports"][0]) == list(real["competition_reports"][0])
    assert [value for key, value in report.items() if "total" in key] == [4, 2, 1, 1, 1, 0, 0, 1]
    assert [each["score"] for each in report["competition_reports"]] == [0.05373, None, None, None]
    assert "another test set" in done.stderr
    assert "django" not in done.stderr


@pytest.mark.parametrize(
    ("competition", "has_file", "cause", "scores"),
    [
        ("leaf-classification", True, "medalboard prepare", [1]),
        ("leaf-classification", False, "no submission", [None, 1]),
        ("nope", True, "no grader for 'nope'", [1]),
        ("nope", False, "no grader for 'nope'", [1]),
    ],
)
def test_grade_goes_on_past_a_competition_that_it_lacks(
    run, tmp_path, competition, has_file, cause, scores
):
    file = tmp_path / "spaceship-titanic/prepared/private/test.csv"
    file.parent.mkdir(parents=True)
    file.write_text("PassengerId,Transported\n1_1,True\n")
    runs = [(competition, file if has_file else None), ("spaceship-titanic", file)]
    listed = write_list(tmp_path / "l.jsonl", *runs)
    status, _, said = run(
        "grade", "--submission", listed, "--output-dir", tmp_path, "--data-dir", tmp_path
    )
    [path] = tmp_path.glob("*_grading_report.json")
    assert [each["score"] for each in json.loads(path.read_text())["competition_reports"]] == scores
    assert (status, cause in said) == (2 - len(scores), True)


def test_grade_writes_no_empty_report(run, tmp_path):
    listed = write_list(tmp_path / "l.jsonl", ("nope", None))
    status, _, said = run("grade", "--submission", listed, "--output-dir", tmp_path)
    assert (status, "no report" in said, list(tmp_path.glob("*.json"))) == (1, True, [])


def test_a_competition_from_a_recipe_is_scored_with_a_metric(run, tmp_path, capsys):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/t.csv").write_text("id,y\n" + "".join(f"{n},5\n" for n in range(20)))
    (tmp_path / "r.yaml").write_text("{table: t.csv, id: id, targets: [y], sample: {y: 3}}")
    data = ["--data-dir", str(tmp_path / "data")]
    main(["prepare", "own", f"--raw={tmp_path}/raw", f"--recipe={tmp_path}/r.yaml", *data])
    assert "--metric NAME" in capsys.readouterr().out
    sample = tmp_path / "data/own/prepared/public/sample_submission.csv"
    command = [
        "score",
        "own",
        sample,
        "--json",
        "--answers",
        sample.parents[1] / "private/test.csv",
    ]
    assert "--metric NAME" in run("grade-sample", sample, "own", *data)[2]
    assert "--metric rmse" in run(*command)[2]
    assert "Did you mean `rmse`" in run(*command, "--metric", "rmsee")[2]
    assert run(*command, "--metric", "mae")[1]["score"] == 2
    assert run(*command, "--metric", "{metric: map-at-k, options: {k: 5}}")[1]["score"] == 0


def test_grade_keeps_the_rest_when_a_path_or_the_answers_are_unusable(run, tmp_path):
    data, file = tmp_path / "data", needs.shared("mlebench/submissions/nomad2018-agent.csv")
    broken = data / "spaceship-titanic/prepared/private/test.csv"
    broken.parent.mkdir(parents=True)
    broken.write_text("not,the\nanswers,at all\n")
    (data / NOMAD).symlink_to(needs.shared(f"mlebench/data/{NOMAD}"))
    sample = needs.shared("mlebench/data/spaceship-titanic/prepared/public/sample_submission.csv")
    runs = [("spaceship-titanic", sample), (NOMAD, "x" * 300), (NOMAD, file)]
    listed = write_list(tmp_path / "l.jsonl", *runs)

    status, _, said = run(
        "grade", "--submission", listed, "--output-dir", tmp_path, "--data-dir", data
    )

    assert (status, "lacks 1 of 3 runs" in said) == (1, True)
    [path] = tmp_path.glob("*_grading_report.json")
    results = json.loads(path.read_text())["competition_reports"]
    assert [each["score"] for each in results] == [None, 0.05373]


def test_grade_sample_prints_one_result(run):
    file, data = (
        needs.shared("mlebench/submissions/nomad2018-agent.csv"),
        needs.shared("mlebench/data"),
    )
    status, result, _ = run("grade-sample", file, NOMAD, "--data-dir", data)
    assert (status, result["score"], result["gold_medal"]) == (0, 0.05373, True)
    status, result, _ = run("grade-sample", file, "spaceship-titanic", "--data-dir", data)
    assert (status, result["submission_exists"], result["valid_submission"]) == (1, True, False)


@pytest.mark.parametrize(
    ("split", "mean", "error"),
    [("low", 62.12, 1.52), ("medium", 36.84, 1.52), ("high", 33.33, 0), ("split75", 43.56, 0.89)],
)
def test_aggregate_gives_famou_agents_published_row(run, famou, split, mean, error):
    _, found, said = run("aggregate", "--grading-reports", *famou, "--split", split)
    assert found["metrics"]["any_medal_percentage"] == {"mean": mean, "standard_error": error}
    assert (found["num_seeds"], found["padded"], "Warning" in said) == (3, False, False)


def test_aggregate_pads_missing_seeds_only_when_asked(run, famou):
    command = ["aggregate", "--grading-reports", *reversed(famou), "--split", "all", "--num-seeds"]
    assert run(*command, 1)[1]["metrics"]["any_medal_percentage"]["mean"] == 42.67  # 32 of 75
    status, _, said = run(*command, 4)
    assert (status, "--pad-missing" in said) == (1, True)
    padded = run(*command, 4, "--pad-missing")[1]
    assert (padded["padded"], padded["metrics"]["any_medal_percentage"]["mean"]) == (True, 32.67)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("{", "not JSON"),
        ("[]", "competition_reports"),
        ('{"competition_reports": [3]}', "result 1"),
        ('{"competition_reports": [{"competition_id": "AI4Code"}]}', "lacks 'score'"),
        ('{"competition_reports": [{"competition_id": "AI4Code", "score": "1"}]}', "a number"),
        ('{"competition_reports": [{"competition_id": "AI4Code", "score": 1}]}', "no result for"),
    ],
)
def test_aggregate_names_what_is_wrong_with_a_report(run, tmp_path, content, cause):
    (tmp_path / "r.json").write_text(content)
    status, _, said = run("aggregate", "--grading-reports", tmp_path / "r.json", "--split", "low")
    assert (status, cause in said) == (1, True)


def any_medal(run, *arguments):
    found = run("aggregate", "--grading-reports", *arguments)[1]
    return found["num_seeds"], found["metrics"]["any_medal_percentage"]["mean"]


def test_aggregate_reads_each_report_in_a_folder_once(run, famou, tmp_path):
    for path in famou:
        (tmp_path / path.parent.name / "run/code").mkdir(parents=True)
        for copy in (path.name, "run/code/grading_report.json"):
            (tmp_path / path.parent.name / copy).write_bytes(path.read_bytes())
    again = tmp_path / famou[0].parent.name
    assert any_medal(run, tmp_path, again, "--split", "all") == (3, 43.56)


def test_aggregate_reads_a_folder_of_other_files_and_starter_competitions(run, tmp_path):
    lines = {"gold": 0.9, "silver": 0.8, "bronze": 0.7, "median": 0.6}
    record = {f"{name}_threshold": line for name, line in lines.items()}
    for name, score in (("a", 0.75), ("b", 0.65)):
        result = record | {"competition_id": "starter-wine", "score": score}
        (tmp_path / f"{name}.json").write_text(json.dumps({"raw": result}))
    (tmp_path / "config.json").write_text("{}")
    assert any_medal(run, tmp_path, "--split", "starter-wine") == (2, 50)
    assert any_medal(run, tmp_path, "--split", "starter", "--pad-missing") == (2, 10)
