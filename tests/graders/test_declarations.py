import os
import re
import subprocess
import sys

import pytest

from graders import (
    Grader,
    InvalidDeclaration,
    UnknownGrader,
    catalog,
    get_grader,
    has_grader,
)
from graders.metrics import METRICS
from tests.needs import REPOSITORY

MINIMAL = {"key": ["id"], "targets": ["y"], "metric": "rmse"}


def run_python(code, *paths):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [REPOSITORY, *paths]))}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_a_minimal_declaration_stays_minimal():
    grader = Grader.from_dict(MINIMAL)
    assert (grader.metric, grader.lower_is_better, grader.to_dict()) == ("rmse", True, MINIMAL)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ([], "is a table"),
        ({"key": ["id"], "metric": "rmse"}, "needs `targets`"),
        (MINIMAL | {"target": ["y"]}, "Did you mean `targets`"),
        (MINIMAL | {"key": "id"}, "list of column names"),
        (MINIMAL | {"key": []}, "at least one column"),
        (MINIMAL | {"key": [1]}, "must hold column names"),
        (MINIMAL | {"key": ["y"]}, "named twice"),
        (MINIMAL | {"numeric_key": ["y"]}, "only name columns of `key`"),
        (MINIMAL | {"columns": {"z": "number"}}, "only name columns of `targets`"),
        (MINIMAL | {"metric": "acuracy"}, "Did you mean `accuracy`"),
        (MINIMAL | {"metric": "multiclass-log-loss"}, "2 or more targets"),
        (MINIMAL | {"metric": "accuracy", "targets": ["a", "b"]}, "at most 1"),
        (MINIMAL | {"options": {"colour": 1}}, "no option 'colour'"),
        (MINIMAL | {"cells": {"name": "number", "minimum": "0"}}, "must be float"),
        (MINIMAL | {"cells": {"minimum": 0}}, "Expected a name"),
        (MINIMAL | {"checks": ["sums-to-one"]}, "needs the option 'tolerance'"),
        (MINIMAL | {"upstream_column_order": "first"}, "one of any, all, targets, key-first"),
        (MINIMAL | {"answer_reader": "absent"}, "no answer reader"),
        (MINIMAL | {"options": {"clip": float("nan")}}, "only JSON values"),
    ],
)
def test_a_wrong_declaration_is_explained(declared, message):
    with pytest.raises(InvalidDeclaration, match=message):
        Grader.from_dict(declared)


def test_unknown_competitions_and_versions_get_a_hint():
    assert has_grader("spaceship-titanic")
    assert not has_grader("spaceship-titanic", 2)
    with pytest.raises(UnknownGrader, match="Did you mean `spaceship-titanic`"):
        get_grader("spaceship-titanik")
    with pytest.raises(UnknownGrader, match="no version 2; it has 1"):
        get_grader("spaceship-titanic", 2)


def test_a_later_version_replaces_only_the_fields_it_names(tmp_path, monkeypatch):
    declared = '[demo]\nkey = ["id"]\ntargets = ["y"]\nmetric = "rmse"\nv2.metric = "mae"\n'
    (tmp_path / "demo.toml").write_text(declared)
    monkeypatch.setattr(catalog, "DECLARATIONS", tmp_path)
    monkeypatch.setattr(catalog, "_declarations", catalog._declarations.__wrapped__)
    assert get_grader("demo").to_dict() == MINIMAL
    assert get_grader("demo", 2).to_dict() == MINIMAL | {"metric": "mae"}


SUMMARY = re.compile(
    r"[A-Z].+: (?P<best>\S+) is best(, with no (?P<open>upper|lower) bound| and .+ is worst)\."
)
BUILT_IN = [
    name for name in METRICS.names() if METRICS[name].compute.__module__.startswith("graders.")
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_metrics_docstring_says_what_it_is_with_its_range_and_direction(name):
    metric = METRICS[name]
    summary = SUMMARY.fullmatch((metric.compute.__doc__ or "").partition("\n")[0])
    assert summary, "Begin it like 'Mean absolute error: 0 is best, with no upper bound.'"
    assert summary["open"] in (None, "upper" if metric.lower_is_better else "lower")
    assert callable(metric.perfect) or float(summary["best"]) == metric.perfect


def test_reading_declarations_imports_no_numerical_library():
    code = (
        "import sys, graders, graders.limits, graders.isolated\n"
        "[graders.get_grader(*known).lower_is_better for known in graders.known_graders()]\n"
        "print({'numpy', 'polars', 'pandas', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert run_python(code) == "set()"


PLUGIN = """
from graders.lazy import np
from graders.registry import metric

@metric("max-error", lower_is_better=True, predicted="number", truth="number")
def max_error(rows, *, scale: float = 1):
    [(truth, predicted)] = rows.column_pairs()
    return scale * np.abs(predicted - truth).max()
"""


def test_a_package_adds_a_metric_through_an_entry_point(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    metadata = tmp_path / "plugin-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[medalboard.metrics]\nours = plugin\n")
    files = tmp_path / "submission", tmp_path / "answers"
    files[0].write_text("id,y\nb,5\na,2\n")
    files[1].write_text("id,y\na,1\nb,2\n")
    declared = MINIMAL | {"metric": "max-error", "options": {"scale": 10}}
    code = (
        "import graders.isolated\n"
        f"grader, files = graders.Grader.from_dict({declared}), {list(map(str, files))}\n"
        "print(graders.evaluate(grader, *files).score)\n"
        "caps = {'memory_bytes': 2**31, 'seconds': 120}\n"
        "print(graders.isolated.evaluate_isolated(grader, *files, **caps).score)"
    )
    assert run_python(code, tmp_path).split() == ["30.0", "30.0"]
