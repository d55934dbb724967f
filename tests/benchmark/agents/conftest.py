import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from benchmark.agents.scikit_learn.solver.__main__ import solve
from benchmark.agents.scikit_learn.solver.workspace import Workspace
from tests.images import AGENTS


@dataclass
class Outcome:
    status: int
    output: str
    home: Path

    @property
    def submission(self):
        return self.home / "submission" / "submission.csv"

    @property
    def log(self):
        return (self.home / "logs" / "agent.log").read_text()


@pytest.fixture
def run_agent(tmp_path):
    """Start a bundled agent outside Docker, with a validator that says what it was shown."""

    def run(name, data_dir, **environment):
        home = Path(tempfile.mkdtemp(dir=tmp_path))
        folders = {f"{each.upper()}_DIR": home / each for each in ("submission", "logs", "code")}
        for folder in folders.values():
            folder.mkdir()
        validator = home / "validate_submission.sh"
        validator.write_text('#!/bin/sh\necho "shown $(grep -c . "$1") lines"\n')
        validator.chmod(0o755)
        settings = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "COMPETITION_ID": "withheld",
            "SEED": 1,
            "TIME_LIMIT_SECS": 600,
            "DATA_DIR": data_dir,
            "VALIDATOR": validator,
        }
        process = subprocess.run(
            ["sh", AGENTS / name / "start.sh"],
            env={key: str(value) for key, value in (settings | folders | environment).items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Outcome(process.returncode, process.stdout, home)

    return run


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """The scikit-learn agent's submission, made in this process to save its start-up time."""

    def predict(data_dir=tmp_path, seed=1):
        monkeypatch.setenv("DATA_DIR", str(data_dir))
        monkeypatch.setenv("SEED", str(seed))
        with threadpool_limits(limits=1):
            return solve(Workspace.from_environment())

    return predict
