import shutil

import pytest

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


@pytest.fixture
def flow(operator, work, in_process):
    return Flow(operator, work)
