import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from graders import Grader, GradingFault, evaluate, get_grader, registry, validate
from graders.isolated import evaluate_isolated, validate_isolated
from tests.graders.support import VECTORS, answers_of
from tests.needs import REPOSITORY

NAME = "spaceship-titanic"
NOISY = VECTORS / NAME / "noisy.csv"
ROOMY = {"memory_bytes": 4 * 1024**3, "seconds": 120}

PLUGIN = """
import os, pathlib, signal, time
from graders.registry import metric

@metric("misbehaving", lower_is_better=True, predicted="label", truth="label")
def misbehaving(rows, *, pid_file: str = ""):
    if not pid_file:
        os.kill(os.getpid(), signal.SIGKILL)
    pathlib.Path(pid_file).write_text(str(os.getpid()))
    time.sleep(600)
"""
MISBEHAVING = {"key": ["PassengerId"], "targets": ["Transported"], "metric": "misbehaving"}


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "misbehaving.py").write_text(PLUGIN)
    metadata = tmp_path / "misbehaving-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: misbehaving\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[medalboard.metrics]\nit = misbehaving\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("isolated", "direct", "file"),
    [
        (evaluate_isolated, evaluate, "extra-column.csv"),
        (evaluate_isolated, evaluate, "wrong-id.csv"),
        (validate_isolated, validate, "noisy.csv"),
    ],
)
def test_the_child_gives_the_same_result(isolated, direct, file):
    arguments = get_grader(NAME), VECTORS / NAME / file, answers_of(NAME)
    assert isolated(*arguments, **ROOMY) == direct(*arguments)


def test_a_fault_in_the_child_is_raised_in_the_parent(tmp_path):
    with pytest.raises(GradingFault, match="does not exist"):
        evaluate_isolated(get_grader(NAME), NOISY, tmp_path / "absent", **ROOMY)


@pytest.mark.parametrize(
    ("cap", "message"),
    [({"memory_bytes": 8 * 1024**2}, "memory cap of 8 MiB"), ({"seconds": 0.001}, "time cap")],
)
def test_a_passed_cap_is_named_and_ends_the_child(cap, message):
    before = set(psutil.Process().children())
    with pytest.raises(GradingFault, match=message):
        evaluate_isolated(get_grader(NAME), NOISY, answers_of(NAME), **ROOMY | cap)
    assert set(psutil.Process().children()) <= before


@pytest.mark.usefixtures("plugin")
def test_a_crash_is_a_fault():
    registry._import_plugins.cache_clear()
    with pytest.raises(GradingFault, match=r"crashed \(signal 9"):
        evaluate_isolated(Grader.from_dict(MISBEHAVING), NOISY, answers_of(NAME), **ROOMY)


@pytest.mark.usefixtures("plugin")
def test_the_child_is_first_to_go_when_memory_is_short_and_dies_with_its_parent(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pid_file = tmp_path / "pid"
    declared = MISBEHAVING | {"options": {"pid_file": str(pid_file)}}
    code = (
        "import sys, graders, graders.isolated as isolated\n"
        f"grader = graders.Grader.from_dict({declared})\n"
        f"isolated.evaluate_isolated(grader, *sys.argv[1:], **{ROOMY})"
    )
    command = [sys.executable, "-c", code, NOISY, answers_of(NAME)]
    with subprocess.Popen(command, cwd=REPOSITORY) as parent:
        try:
            assert eventually(lambda: pid_file.exists() and pid_file.read_text())
            child = psutil.Process(int(pid_file.read_text()))
            assert Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n"
        finally:
            parent.kill()
    assert eventually(lambda: has_ended(child))
