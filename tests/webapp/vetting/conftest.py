import shutil

import pytest

from graders.process import WorkFailed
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

    def call(work, *, refusals, memory_bytes, on_progress):
        try:
            return work(on_progress)
        except refusals as refusal:
            raise WorkFailed(str(refusal)) from None

    monkeypatch.setattr(draft_tasks, "call_in_child", call)


@pytest.fixture
def reviewer():
    return client_for("reviewer", staff=True)


@pytest.fixture
def flow(operator, work, in_process):
    return Flow(operator, work)
