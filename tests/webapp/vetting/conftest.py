import random
import shutil
from dataclasses import replace

import pytest

from benchmark import vetting
from tests.child_work import call_in_this_process
from tests.drafts import Flow
from tests.webapp.conftest import client_for
from webapp.vetting import draft_tasks


@pytest.fixture(autouse=True)
def _no_drafts_left(settings):
    """Rows are rolled back after each test, and their numbers come again."""
    yield
    shutil.rmtree(settings.HOME / "drafts", ignore_errors=True)


@pytest.fixture
def in_process(monkeypatch):
    """Runs draft tasks without a child process, which would load scikit-learn for each."""
    monkeypatch.setattr(draft_tasks, "call_in_child", call_in_this_process)


@pytest.fixture
def reviewer():
    return client_for("reviewer", staff=True)


@pytest.fixture(scope="session")
def _reports():
    return {}


@pytest.fixture
def _checked_once(monkeypatch, _reports):
    """Most tests check the same competition, and a report depends on nothing but its subject."""
    run_checks = vetting.run_checks

    def run_once(subject, on_progress):
        paths = sorted(path for path in subject.prepared.rglob("*") if path.is_file())
        files = [(path.relative_to(subject.prepared), path.read_bytes()) for path in paths]
        key = repr(replace(subject, prepared=None)), *files
        if key not in _reports:
            _reports[key] = run_checks(subject, on_progress)
        return _reports[key]

    monkeypatch.setattr(vetting, "run_checks", run_once)
    # Secret seeds still differ within a test, but every test draws the same ones.
    monkeypatch.setattr(draft_tasks.secrets, "randbits", random.Random(0).getrandbits)


@pytest.fixture
def flow(operator, work, in_process, _checked_once):
    return Flow(operator, work)
