"""`import` of a clone that is laid out as upstream's is, with made-up contents."""

import json

import pytest

from benchmark import catalog
from benchmark.upstream.reports import report_json
from tests.fields import made_up_results
from tests.site import Site

GROUPS, EXPERIMENTS = 125, 25
HOURLY = 57  # the group whose runs were graded after every hour


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def results(number):
    return made_up_results(number, seeds=1, suite="mlebench-lite")


def write_group(folder, number):
    write(folder / "metadata.json", "{}")
    name = "grading_report.json" if number % 2 else "2024-09-19T20-07-15-GMT_grading_report.json"
    reports = {name: number}
    if number == HOURLY:
        reports = {f"hourly/grading_report_{hour}.json": number + 100 - hour for hour in range(101)}
    for name, draw in reports.items():
        write(folder / name, json.dumps(report_json(results(draw))))


@pytest.mark.integration
def test_a_whole_clone_is_imported_without_a_warning(tmp_path, first_started_home):
    clone = tmp_path / "mle-bench"
    for id_ in catalog.competitions():
        for name in ("description.md", "description_obfuscated.md"):
            write(clone / "mlebench/competitions" / id_ / name, "Predict the target.")
    rows = [(f"agent-{n % EXPERIMENTS}", f"{n:03}_run-group_R&D") for n in range(GROUPS)]
    lines = map(",".join, [("experiment_id", "run_group"), *rows])
    write(clone / "runs/run_group_experiments.csv", "\n".join(lines))
    for number, (_, group) in enumerate(rows):
        write_group(clone / "runs" / group, number)
    site = Site(tmp_path / "home", copy_of=first_started_home)

    done = site.command("import", clone, "--data-dir", tmp_path)

    assert (f"Experiments: {EXPERIMENTS} imported" in done.stdout, done.stderr) == (True, "")
    printed = site.shell(
        "import json; from webapp.entries.models import Run; "
        "runs = Run.objects.filter(entry__provenance='imported'); "
        "fields = 'entry__name', 'seed', 'version__competition', 'grades__score'; "
        "print(json.dumps(list(runs.values_list(*fields))))"
    )
    assert {tuple(row) for row in json.loads(printed.splitlines()[-1])} == {
        (experiment, number // EXPERIMENTS + 1, result.competition_id, result.score)
        for number, (experiment, _) in enumerate(rows)
        for result in results(number)
    }
