"""How the site uses its graders: one reading of each file, and turns for large ones."""

import hashlib
import os
from datetime import timedelta
from pathlib import Path
from unittest import mock

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import Sum
from django.utils import timezone

from graders import isolated
from graders.digest import digest_predictions
from graders.isolated import GraderPool
from tests.inspections import check_of, inspect
from webapp.competitions import answers
from webapp.competitions.models import CompetitionVersion
from webapp.core.errors import TryLater
from webapp.core.models import GradingTimes
from webapp.core.tasks import grader_pool
from webapp.core.tasks.steps import MAX_TRIES
from webapp.entries.models import Run
from webapp.quotas.format_checks import submit_check
from webapp.quotas.tasks import check_format
from webapp.review.inspections import YIELD_TO_GRADING, schedule_inspections
from webapp.review.models import Inspection
from webapp.review.tasks import inspect_run
from webapp.submissions import launching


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
    assert (Run.objects.get(pk=large.pk).raw_grade.score, check.state) == (4, "valid")
    assert GradingTimes.objects.aggregate(all=Sum("count"))["all"] == 2


def graded_with_all_tries(upload, work, version, spoil):
    run = upload(version, 4, graded=False)
    spoil(run)
    for _ in range(MAX_TRIES):
        work()
    return Run.objects.get(pk=run.pk)


def test_a_grade_comes_only_from_the_answers_that_the_version_recorded(
    upload, apples, work, operator, monkeypatch
):
    monkeypatch.setattr(answers, "SETTLED_SECONDS", 0)
    path, recorded = apples.data.answers_path, apples.data.answers_path.read_bytes()
    CompetitionVersion.objects.update(answers_md5=hashlib.md5(recorded).hexdigest())
    assert upload(apples, 4).grade.score == 4

    def edit(_):
        before = path.stat()
        path.write_bytes(recorded.replace(b"a,0", b"a,4"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    run = graded_with_all_tries(upload, work, apples, edit)
    assert (run.state, run.reason_code, run.grade) == ("failed", "our-fault", None)
    path.write_bytes(recorded)
    operator.post(f"/runs/{run.pk}/retry/")
    work()
    assert Run.objects.get(pk=run.pk).grade.score == 4


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("id,y\na,4")])
def test_a_stored_file_that_is_lost_or_cut_is_our_fault(upload, apples, work, operator, damage):
    upload(apples, 1)
    run = graded_with_all_tries(upload, work, apples, lambda run: damage(Path(run.submission.path)))
    assert (run.state, run.reason_code) == ("failed", "our-fault")
    assert not apples.standings.get().is_complete
    operator.post(f"/runs/{run.pk}/retry/", {"do": "close"})
    assert list(apples.standings.values_list("is_complete", "runs", "medals")) == [(True, 1, 1)]


def test_a_lost_file_is_named_as_that_and_takes_no_page_with_it(upload, apples, owner):
    run = upload(apples, 4)
    Run.objects.update(log="logs/lost")
    Path(run.submission.path).unlink()
    for path in ("submission", "log"):
        for response in (owner.get(f"{api}/runs/{run.pk}/{path}/") for api in ("", "/api/v1")):
            assert (response.status_code, "our fault" in response.text) == (404, True)
    assert "missing from the site" in owner.get(run.get_absolute_url()).text


def test_an_upload_that_is_refused_for_its_format_is_no_seed_and_is_free(
    upload, apples, owner, settings
):
    settings.DAILY_UPLOADS, owner.user.has_quotas = 1, True
    owner.user.save()
    refused = [upload(apples, "x") for _ in range(2)]
    assert not apples.standings.exists()
    mended = upload(apples, 1)
    assert (mended.seed, *apples.standings.values_list("medals", "runs")) == (1, (1, 1))
    shown = owner.get(f"/api/v1/runs/{refused[0].pk}/").json()
    assert (shown["state"], shown["counted"], bool(shown["problems"])) == ("finished", False, True)
    assert owner.get(f"/api/v1/entries/{mended.entry_id}/report/").json()["total_runs"] == 1
    with pytest.raises(TryLater, match="0 of 1 upload left"):
        upload(apples, 1)


def test_uploads_that_may_be_free_wait_like_format_checks(upload, apples, pears, owner, work):
    owner.user.has_quotas = True
    owner.user.save()
    for _ in range(4):
        upload(pears, "x", graded=False)
    work()
    for _ in range(3):
        upload(apples, "x", graded=False)
    with pytest.raises(TryLater, match="3 files waiting"):
        upload(apples, "x", graded=False)


def test_an_agents_malformed_file_is_still_a_seed(owner, agent, apples, finish):
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    finish(entry.runs.get(), "x")
    assert list(apples.standings.values_list("medals", "runs")) == [(0, 1)]


def test_detectors_hold_back_while_files_wait_for_a_grader_but_not_for_long(
    upload, apples, settings
):
    def sent():
        schedule_inspections()
        return Inspection.objects.exclude(lease=None).count()

    settings.GRADER_THREADS = 1
    upload(apples, 1)
    upload(apples, 2, graded=False)
    assert sent() == 1
    Inspection.objects.update(lease=None, due_at=timezone.now())
    upload(apples, 3, graded=False)
    assert sent() == 0
    Inspection.objects.update(due_at=timezone.now() - YIELD_TO_GRADING)
    assert sent() == 1
