import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.webapp.plagiarism.runs import run_with
from webapp.accounts.services import ensure_user
from webapp.review.inspections import request_inspections
from webapp.review.models import Inspection
from webapp.review.tasks import inspect_run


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
