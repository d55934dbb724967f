import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmark.integrity import fingerprints
from graders.process import call_in_child
from tests.child_work import call_in_this_process
from tests.webapp.plagiarism.runs import run_with
from webapp.accounts.services import ensure_user
from webapp.review.inspections import request_inspections
from webapp.review.models import Inspection
from webapp.review.tasks import inspect_run


@pytest.fixture(autouse=True)
def _fingerprints_in_this_process(monkeypatch):
    """A child for each archive would import the lexers anew."""
    monkeypatch.setattr(fingerprints, "call_in_child", call_in_this_process)


@pytest.fixture
def with_children(_fingerprints_in_this_process, monkeypatch):
    monkeypatch.setattr(fingerprints, "call_in_child", call_in_child)


@pytest.fixture
def settle():
    def settle():
        while due := Inspection.objects.filter(due_at__isnull=False).first():
            inspect_run(due.pk)

    return settle


@pytest.fixture
def enter(settle):
    """A run that has ended, and has been inspected unless that is put off."""

    def enter(username, version, files, *, inspected=True, **options):
        run = run_with(ensure_user(username=username), version, files, **options)
        if inspected:
            request_inspections(run.entry_id)
            settle()
        return run

    return enter


@pytest.fixture
def add(operator, settle):
    def add(version, files, **fields):
        page = f"/staff/references/{version.competition_id}/" if version else "/staff/boilerplate/"
        uploads = [SimpleUploadedFile(name, text.encode()) for name, text in files.items()]
        response = operator.post(page, {"do": "upload", "uploads": uploads, **fields}, follow=True)
        settle()
        return response

    return add
