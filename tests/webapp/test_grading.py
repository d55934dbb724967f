"""How the site uses its graders: one reading of each file, and turns for large ones."""

from datetime import timedelta
from unittest import mock

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import Sum
from django.utils import timezone

from graders import isolated
from graders.digest import digest_predictions
from graders.isolated import GraderPool
from tests.inspections import check_of, inspect
from webapp.core import grader_pool
from webapp.core.steps import MAX_TRIES
from webapp.entries.models import Run
from webapp.operations.models import GradingTimes
from webapp.quotas.format_checks import submit_check
from webapp.quotas.tasks import check_format
from webapp.review.tasks import inspect_run


@pytest.fixture
def second_readings():
    with mock.patch.object(
        GraderPool, "digest", autospec=True, side_effect=GraderPool.digest
    ) as it:
        yield it


def test_a_copy_is_found_from_the_reading_that_graded_it(upload, apples, stranger, second_readings):
    first, copy = upload(apples, 4), upload(apples, "4.0", by=stranger)
    digest = digest_predictions(apples.grader, first.submission.path, apples.data.answers_path)
    assert (first.predictions_digest, first.is_constant) == (digest.sha256, True)
    inspect(first, copy)
    assert [check_of(run, "duplicate").outcome for run in (first, copy)] == ["clean", "flagged"]
    assert second_readings.call_count == 0


def test_the_inspector_reads_a_file_only_once_its_grader_has_gone(upload, apples, second_readings):
    run = upload(apples, 4)
    Run.objects.update(predictions_digest="", leased_until=timezone.now() + timedelta(hours=1))
    inspect_run(run.pk)
    assert (check_of(run, "duplicate").outcome, second_readings.call_count) == ("pending", 0)

    Run.objects.update(leased_until=timezone.now())
    inspect_run(run.pk)
    assert (check_of(run, "duplicate").outcome, second_readings.call_count) == ("clean", 1)
    assert Run.objects.get().predictions_digest == run.predictions_digest


def test_a_large_file_waits_for_its_turn_unfetched_and_at_no_cost(
    upload, apples, work, owner, monkeypatch
):
    monkeypatch.setattr(isolated, "SMALL_FILE_BYTES", 100)
    padded = "4." + "0" * 100
    file = SimpleUploadedFile("s.csv", f"id,y\na,{padded}\nb,4\n".encode())
    check = submit_check(sender=owner.user, version=apples, file=file)
    with mock.patch.object(GraderPool, "_is_busy", return_value=True):
        assert upload(apples, 4).state == "finished"
        with mock.patch.object(grader_pool, "local_copy") as fetch:
            large = upload(apples, padded)
            for _ in range(MAX_TRIES):
                work()
                check_format(check.pk)
    large.refresh_from_db()
    assert (large.state, large.faults, fetch.call_count) == ("grading", 0, 0)

    work()
    check_format(check.pk)
    check.refresh_from_db()
    assert (Run.objects.get(pk=large.pk).judged.score, check.state) == (4, "valid")
    assert GradingTimes.objects.aggregate(all=Sum("count"))["all"] == 2
