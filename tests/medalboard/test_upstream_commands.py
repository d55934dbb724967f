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
    ("competition", "cause"), [("leaf-classification", "medalboard prepare"), ("nope", "nope")]
)
def test_grade_refuses_before_it_starts(run, tmp_path, competition, cause):
    listed = write_list(tmp_path / "l.jsonl", (competition, None))
    out = tmp_path / "out"
    status, _, said = run(
        "grade", "--submission", listed, "--output-dir", out, "--data-dir", tmp_path
    )
    assert (status, cause in said, out.exists()) == (1, True, False)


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
