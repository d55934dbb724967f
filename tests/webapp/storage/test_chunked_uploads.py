"""Resumable uploads into a bucket."""

import io
import random
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from tests.archives import image_archive
from tests.webapp.test_agent_images import post, send, sha256
from webapp.core.models import PendingDeletion
from webapp.core.storage.deletion import remove_leftover
from webapp.entries.models import Agent, ImageChunk, ImageUpload
from webapp.submissions import image_uploads
from webapp.submissions.tasks import expire_upload

pytestmark = pytest.mark.usefixtures("no_engine")

ARCHIVE = image_archive()
HALF = len(ARCHIVE) // 2


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(image_uploads, "SMALL_CHUNK_BYTES", 1000)


@pytest.fixture
def begin(owner):
    return lambda **more: post(owner, "uploads", size=len(ARCHIVE), **more).json()["id"]


@pytest.fixture
def checked(owner, work):
    def checked(upload):
        assert post(owner, "agents", name="a", upload=upload).status_code == 201
        work()
        return Agent.objects.get()

    return checked


def test_chunks_of_any_size_become_one_file(owner, bucket, begin, checked):
    upload, offset, chance = begin(sha256=sha256(ARCHIVE)), 0, random.Random(0)
    while chunk := ARCHIVE[offset : offset + chance.choice([1, 7, 600, 999, 1000, 2500])]:
        assert send(owner, upload, offset, chunk, sha256(b"other")).status_code == 400
        offset = send(owner, upload, offset, chunk).json()["offset"]
    sizes = list(ImageChunk.objects.values_list("size", flat=True))
    assert min(sizes[:-1]) >= 1000
    assert sorted(bucket.sizes().values()) == sorted([0, *sizes])

    agent = checked(upload)
    assert (agent.digest[:7], agent.archive.read()) == ("sha256:", ARCHIVE)
    assert (list(bucket.sizes()), ImageChunk.objects.count()) == ([agent.archive.name], 0)


def test_making_the_agent_moves_no_bytes(owner, bucket, begin):
    send(owner, upload := begin(), 0, ARCHIVE)
    bucket.requests.clear()
    assert post(owner, "agents", name="a", upload=upload).status_code == 201
    assert bucket.requests == []


@pytest.mark.parametrize("before", [0, 10, 2000])
def test_of_two_senders_that_race_one_wins_whole(owner, bucket, begin, checked, before):
    upload = begin(sha256=sha256(ARCHIVE))
    if before:
        send(owner, upload, 0, ARCHIVE[:before])
    slow = ImageUpload.objects.get()  # as another web process read it, a moment earlier
    send(owner, upload, before, ARCHIVE[before:])
    stored = bucket.sizes()
    with pytest.raises(image_uploads.WrongOffset) as refusal:
        image_uploads.receive_chunk(slow, io.BytesIO(b"other").read, offset=before, length=5)
    assert (refusal.value.expected, bucket.sizes()) == (len(ARCHIVE), stored)
    assert checked(upload).archive.read() == ARCHIVE


def test_a_chunk_for_an_upload_that_was_just_discarded_leaves_nothing(owner, bucket, begin):
    send(owner, upload := begin(), 0, ARCHIVE[:HALF])
    slow = ImageUpload.objects.get()
    bucket.put(f"{slow.file.name}.chunks/of-a-killed-process", b"x")
    assert owner.delete(f"/api/v1/uploads/{upload}/").status_code == 204
    with pytest.raises(ImageUpload.DoesNotExist):
        image_uploads.receive_chunk(slow, io.BytesIO(b"x").read, offset=HALF, length=1)
    assert (bucket.sizes(), ImageChunk.objects.count()) == ({}, 0)


def test_an_upload_that_expires_in_an_outage_is_removed_after_it(owner, bucket, begin):
    send(owner, upload := begin(), 0, ARCHIVE[:HALF])
    ImageUpload.objects.update(expires_at=timezone.now() - timedelta(minutes=1))
    with bucket.down():
        expire_upload(upload)
    assert not ImageUpload.objects.exists()
    assert bucket.sizes()
    for leftover in PendingDeletion.objects.all():
        remove_leftover(leftover.pk)
    assert (bucket.sizes(), PendingDeletion.objects.count()) == ({}, 0)


def test_an_outage_costs_one_chunk_and_rejects_no_image(owner, bucket, begin, work):
    send(owner, upload := begin(), 0, ARCHIVE[:HALF])
    owner.raise_request_exception = False  # to see the reply, as a real client does
    with bucket.down():
        assert send(owner, upload, HALF, ARCHIVE[HALF:]).status_code == 503
    assert send(owner, upload, HALF, ARCHIVE[HALF:]).status_code == 200
    post(owner, "agents", name="a", upload=upload)
    with bucket.down():
        work()
    assert "storage" in Agent.objects.get(state="checking").reason
    work()
    assert Agent.objects.get().archive.read() == ARCHIVE


def test_a_file_with_another_sha256_is_rejected_and_deleted(owner, bucket, begin, checked):
    send(owner, upload := begin(sha256=sha256(b"other")), 0, ARCHIVE)
    agent = checked(upload)
    assert (agent.state, "SHA-256" in agent.reason, bucket.sizes()) == ("rejected", True, {})


@pytest.mark.integration
def test_an_upload_that_began_on_a_disk_ends_in_a_bucket(owner, begin, checked, request):
    send(owner, upload := begin(sha256=sha256(ARCHIVE)), 0, ARCHIVE[:HALF])
    name, bucket = ImageUpload.objects.get().file.name, request.getfixturevalue("bucket")
    bucket.put(name, ARCHIVE[:99])  # an older state of its file
    assert send(owner, upload, HALF, ARCHIVE[HALF:]).json()["offset"] == 99
    bucket.put(name, ARCHIVE[:99] + b"part of a chunk that a crash cut short")
    assert send(owner, upload, 99, ARCHIVE[99:]).status_code == 200
    assert checked(upload).archive.read() == ARCHIVE


def test_an_upload_that_began_in_a_bucket_ends_on_a_disk(owner, bucket, begin, checked, settings):
    send(owner, upload := begin(sha256=sha256(ARCHIVE)), 0, ARCHIVE[:HALF])
    files = {name: default_storage.open(name) for name in bucket.sizes()}
    on_disk = {"BACKEND": "webapp.core.storage.backends.DiskStorage"}
    settings.STORAGES = settings.STORAGES | {"default": on_disk}
    for name, file in files.items():
        default_storage.save(name, file)
    send(owner, upload, HALF, ARCHIVE[HALF:])
    assert checked(upload).archive.read() == ARCHIVE
    assert not any(map(default_storage.exists, files))
