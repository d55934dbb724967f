"""Stored files in a bucket, on a real S3 server."""

import errno
import io
import os
import random
import tracemalloc
import zipfile

import pytest
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmark import disk
from tests.benchmark.integrity.disguises import PYTHON, rewritten
from tests.webapp.plagiarism.runs import run_with
from webapp.accounts.services import ensure_user
from webapp.core import errors
from webapp.core.storage import backends, files, scratch
from webapp.core.storage import bucket as bucket_module
from webapp.core.storage.files import (
    copy_files_to_bucket,
    has_files_elsewhere,
    probe_storage,
    store_file,
)
from webapp.core.tasks.threads import run_in_thread
from webapp.entries.models import Run
from webapp.quotas import format_checks
from webapp.quotas.tasks import check_format
from webapp.review.inspections import request_inspections
from webapp.review.models import Inspection
from webapp.review.tasks import inspect_run

MIB = 1024**2
KEYS = {"S3_BUCKET": "site", "S3_ACCESS_KEY": "key", "S3_SECRET_KEY": "sesame"}


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"S3_ENDPOINT": "https://s3.test"}, "S3_BUCKET"),
        ({"DATA_MOUNT": "/data"}, "S3_BUCKET"),
        (KEYS | {"S3_BUCKET": "s3://site"}, "S3_BUCKET"),
        (KEYS | {"S3_ENDPOINT": "s3.test:9000"}, "S3_ENDPOINT"),
        (KEYS | {"S3_ENDPOINT": "https://s3.test:port"}, "S3_ENDPOINT"),
        (KEYS | {"S3_ENDPOINT": "https://key:sesame@s3.test"}, "S3_ENDPOINT"),
        (KEYS | {"S3_REGION": "eu west"}, "S3_REGION"),
        (KEYS | {"S3_ACCESS_KEY": ""}, "S3_ACCESS_KEY"),
        (KEYS | {"S3_SECRET_KEY": "sesame\n"}, "S3_SECRET_KEY"),
        (KEYS | {"DATA_MOUNT": "data"}, "DATA_MOUNT"),
    ],
)
def test_a_bad_setting_stops_the_start(settings_with, variables, named):
    with pytest.raises(ValueError, match=f"MEDALBOARD_{named}") as refusal:
        settings_with(**variables)
    assert "sesame" not in str(refusal.value)


def test_a_file_on_disk_is_not_copied(apples, upload):
    file = upload(apples, 1, graded=False).submission
    with files.local_copy(file) as path:
        assert str(path) == file.path


def test_a_file_that_fills_the_disk_leaves_no_part_behind(settings, tmp_path):
    class TooLarge(ContentFile):
        def chunks(self):
            yield b"a part"
            raise OSError(errno.ENOSPC, "No space left on device")

    settings.MEDIA_ROOT = tmp_path / "files"
    with pytest.raises(OSError, match="No space"), store_file(TooLarge(b""), "kept"):
        pass
    assert list((settings.MEDIA_ROOT / "kept").iterdir()) == []


def test_a_probe_in_a_thread_of_its_own_uses_the_shared_client(bucket):
    run_in_thread(probe_storage).result()
    assert [name for name, *_ in bucket.requests] == ["ListObjectsV2"]


def test_an_upload_waits_out_an_outage_and_is_graded(owner, bucket, apples, upload, work, settings):
    run = upload(apples, 1, graded=False)
    assert [name for name, *_ in bucket.requests] == ["PutObject"]
    with bucket.down():
        for _ in range(5):
            work()
    assert Run.objects.get().state == "grading"
    work()
    assert Run.objects.get().grade.medal == "gold"
    assert list(settings.SCRATCH_DIR.iterdir()) == []
    assert owner.get(f"/runs/{run.pk}/submission/").getvalue() == b"id,y\na,1\nb,1\n"
    assert "Signature" not in run.submission.url


def test_a_format_check_leaves_no_file(owner, bucket, apples):
    file = SimpleUploadedFile("s.csv", b"id,y\na,1\nb,1\n")
    check = format_checks.submit_check(sender=owner.user, version=apples, file=file)
    check_format(check.pk)
    check.refresh_from_db()
    assert (check.state, bucket.sizes()) == ("valid", {})


def test_only_a_missing_file_is_no_outage(bucket):
    with pytest.raises(FileNotFoundError) as missing:
        default_storage.open("logs/none")
    assert not errors.is_outage(missing.value)
    for wrong in ({"bucket_name": "another"}, {"secret_key": "sesame"}):
        with bucket.set_up_with(**wrong), pytest.raises(errors.StorageOutage) as outage:
            default_storage.size("logs/none")
        assert "sesame" not in str(outage.value)


@pytest.mark.parametrize("size", [0, 1, bucket_module.FIRST_WINDOW_BYTES, 700_001])
def test_a_file_reads_like_one_on_disk(bucket, monkeypatch, size):
    monkeypatch.setattr(backends, "RANGE_BYTES", 100_000)
    chance = random.Random(size)
    expected = io.BytesIO(chance.randbytes(size))
    name = default_storage.save("logs/a", ContentFile(expected.getvalue()))
    with default_storage.open(name) as file:
        assert file.size == size
        for _ in range(20):
            at, length = chance.randrange(size + 9), chance.choice([-1, 0, 5, 200_000])
            assert file.seek(at) == expected.seek(at)
            assert (file.read(length), file.readline()) == (
                expected.read(length),
                expected.readline(),
            )
    with file.open("rb"), files.local_copy(name) as copy:
        assert file.read() == copy.read_bytes() == expected.getvalue()
    assert not copy.exists()


def test_a_large_file_is_never_whole_in_memory(
    owner, bucket, apples, upload, monkeypatch, tmp_path
):
    monkeypatch.setattr(bucket_module, "SINGLE_PUT_BYTES", MIB)
    monkeypatch.setattr(backends, "RANGE_BYTES", MIB)
    monkeypatch.setattr(bucket_module, "MAX_WINDOW_BYTES", MIB)
    default_storage.transfer_config.multipart_chunksize = 5 * MIB
    run, size = upload(apples, 1, graded=False), 96 * MIB
    owner.get(f"/runs/{run.pk}/submission/").getvalue()  # so that its imports are not counted
    with File((tmp_path / "large").open("w+b")) as large:
        large.truncate(size)
        tracemalloc.start()
        try:
            default_storage.save(run.submission.name, large)
            with files.local_copy(run.submission) as copy:
                assert copy.stat().st_size == size
            sent = owner.get(f"/runs/{run.pk}/submission/")
            assert sum(map(len, sent.streaming_content)) == int(sent["Content-Length"]) == size
            assert tracemalloc.get_traced_memory()[1] < size / 2
        finally:
            tracemalloc.stop()


def test_one_file_of_a_kept_zip_is_shown_without_fetching_the_rest(owner, bucket, apples, upload):
    run, packed = upload(apples, 1, graded=False), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as kept:
        kept.writestr("logs/before", bytes(8 * MIB))
        kept.writestr("code/train.py", "print('ripe')")
        kept.writestr("logs/after", bytes(8 * MIB))
    run.kept_files.save("kept/a", File(packed))
    assert "ripe" in owner.get(f"/runs/{run.pk}/files/browse/?name=code/train.py").text
    spans = [span[6:].split("-") for *_, span in bucket.requests if span]
    assert 0 < sum(int(end) - int(start) for start, end in spans) < 2 * MIB


def test_copied_code_is_found_and_shown_side_by_side(reviewer, bucket, apples):
    code = PYTHON["lightgbm_folds.py"]
    for name, text in (("author", code), ("copier", rewritten(code))):
        run = run_with(ensure_user(username=name), apples, {f"code/{name}.py": text})
        request_inspections(run.entry_id)
        while Inspection.objects.filter(run=run, due_at__isnull=False).exists():
            inspect_run(run.pk)
    page = reviewer.get(f"/staff/flags/{run.flags.get(kind='plagiarism').pk}/side-by-side/").text
    assert "<mark>    prior = train[target].mean()</mark>" in page
    assert "code/copier.py" in page
    assert run.kept_files.name in bucket.made("GetObject")


def test_a_copy_needs_room_and_one_that_a_crash_left_is_removed(bucket, settings, monkeypatch):
    name = default_storage.save("images/a", ContentFile(b"12345"))
    abandoned = settings.SCRATCH_DIR / f"{scratch.COPY_PREFIX}abandoned"
    with files.local_copy(name) as in_use:
        abandoned.touch()
        for each in (abandoned, in_use):
            os.utime(each, (0, 0))
        monkeypatch.setattr(disk, "room_in", lambda folder: 4)
        with pytest.raises(errors.NoRoomForCopy), files.local_copy(name):
            pass
        assert list(settings.SCRATCH_DIR.iterdir()) == [in_use]


@pytest.mark.integration
def test_a_site_that_gets_a_bucket_takes_its_files_along(
    owner, apples, upload, work, settings, tmp_path, request
):
    settings.HOME, settings.MEDIA_ROOT = tmp_path, tmp_path / "files"
    run = upload(apples, 1, graded=False)
    bucket = request.getfixturevalue("bucket")
    with bucket.down(), pytest.raises(errors.StorageOutage):
        copy_files_to_bucket()
    assert has_files_elsewhere()
    copy_files_to_bucket()
    assert not has_files_elsewhere()
    work()
    assert Run.objects.get().grade.medal == "gold"
    assert list(bucket.sizes()) == [run.submission.name]
    bucket.delete(run.submission.name)  # as pruning does
    copy_files_to_bucket()
    assert bucket.sizes() == {}
