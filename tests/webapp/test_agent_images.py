"""Getting an image in, by resumable upload or from a real registry, and its settings."""

import hashlib
import json
import re
import socket
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from tests import images, needs
from tests.archives import image_archive
from tests.site import wait_for
from webapp.entries.models import Agent, ImageUpload
from webapp.submissions.tasks import expire_upload

ARCHIVE = image_archive()
HALF = len(ARCHIVE) // 2


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def post(client, path, **body):
    return client.post(f"/api/v1/{path}/", body, content_type="application/json")


def send(client, upload, offset, chunk, checksum=""):
    url = f"/api/v1/uploads/{upload}/?offset={offset}&sha256={checksum or sha256(chunk)}"
    return client.patch(url, chunk, content_type="application/octet-stream")


@pytest.mark.usefixtures("no_engine")
def test_an_upload_survives_damaged_and_repeated_chunks(owner, stranger, work):
    upload = post(owner, "uploads", size=len(ARCHIVE), sha256=sha256(ARCHIVE)).json()["id"]
    assert send(owner, upload, 0, ARCHIVE[:HALF]).json()["offset"] == HALF
    repeated = send(owner, upload, 0, ARCHIVE[:HALF])
    assert (repeated.status_code, repeated.json()["offset"]) == (409, HALF)
    assert send(owner, upload, HALF, ARCHIVE[HALF:], sha256(b"other")).status_code == 400
    assert send(owner, upload, HALF, ARCHIVE).status_code == 400
    assert send(stranger, upload, HALF, ARCHIVE[HALF:]).status_code == 404
    assert "have arrived" in post(owner, "agents", name="a", upload=upload).json()["detail"]

    send(owner, upload, HALF, ARCHIVE[HALF:])
    assert post(stranger, "agents", name="a", upload=upload).status_code == 400
    assert post(owner, "agents", name="a", upload=upload).status_code == 201
    assert post(owner, "agents", name="b", upload=upload).status_code == 400
    work()
    agent = Agent.objects.get()
    assert (agent.archive.read(), agent.digest[:7]) == (ARCHIVE, "sha256:")


def test_a_file_with_another_sha256_is_rejected_and_deleted(owner, work):
    upload = post(owner, "uploads", size=len(ARCHIVE), sha256=sha256(b"other")).json()["id"]
    send(owner, upload, 0, ARCHIVE)
    post(owner, "agents", name="a", upload=upload)
    stored = Path(Agent.objects.get().archive.path)
    work()
    agent = Agent.objects.get()
    assert (agent.state, "SHA-256" in agent.reason, stored.exists()) == ("rejected", True, False)


def test_uploads_are_limited_and_expire(owner):
    assert "40" in post(owner, "uploads", size=40 * 1024**3 + 1).json()["detail"]
    assert [post(owner, "uploads", size=9).status_code for _ in range(4)] == [201, 201, 201, 400]
    old, fresh, _ = ImageUpload.objects.all()
    ImageUpload.objects.filter(pk=old.pk).update(expires_at=timezone.now() - timedelta(minutes=1))
    for each in (old, fresh):
        expire_upload(each.pk)
    assert [Path(each.file.path).exists() for each in (old, fresh)] == [False, True]
    assert ImageUpload.objects.count() == 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"variables": "SEED=1"}, "SEED"),
        ({"variables": "HTTPS_PROXY=http://mine.test"}, "HTTPS_PROXY"),
        ({"variables": "no equals sign"}, "Line 1"),
        ({"secrets": "GEMINI_API_KEY=sesame-123456"}, "never put in the container"),
        ({"model_aliases": "a b=c"}, "two model names"),
        ({"reference": "hub.test/a"}, "Give one image"),
    ],
)
def test_bad_settings_are_refused(owner, fields, cause):
    sent = {"name": "a", "image": SimpleUploadedFile("a", ARCHIVE), **fields}
    response = owner.post("/api/v1/agents/", sent)
    assert cause in response.json()["detail"]
    assert "sesame" not in response.text


@pytest.mark.usefixtures("no_engine")
def test_an_image_is_used_again_with_secrets_that_are_never_shown(owner, operator, work):
    config = b"a: {kwargs_type: argparse, kwargs: {steps: 5}, env_vars: {COLOUR: teal}}"
    files = {"image": SimpleUploadedFile("a", ARCHIVE), "config": SimpleUploadedFile("c", config)}
    sent = {"name": "a", "secrets": "TOKEN=open-sesame", **files}
    first = owner.post("/api/v1/agents/", sent).json()
    assert (first["arguments"], first["variables"]) == (["--steps", "5"], {"COLOUR": "teal"})
    work()
    again = {"name": "b", "from_agent": first["id"], "keep_secrets": ["TOKEN"]}
    assert post(operator, "agents", **again).status_code == 400
    second = Agent.objects.get(pk=post(owner, "agents", **again).json()["id"])
    assert second.environment() == {"TOKEN": "open-sesame"}
    urls = ("/api/v1/agents/", second.get_absolute_url(), f"/agents/{second.pk}/reuse/")
    pages = [owner.get(url).text for url in urls]
    assert all("TOKEN" in page for page in pages)
    assert "sesame" not in "".join(pages) + str(list(Agent.objects.values()))


@pytest.fixture
def registry(tmp_path, settings):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    host = f"127.0.0.1:{port}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    config = tmp_path / "registry.yml"
    config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": host}}))

    def listens():
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", port)) == 0

    settings.REGISTRIES = [f"{host}/team"]
    with subprocess.Popen([needs.program("docker-registry"), "serve", config]) as process:
        try:
            wait_for(listens, "the registry")
            yield host
        finally:
            process.terminate()


@pytest.mark.usefixtures("apples")
def test_a_reference_is_pinned_fetched_and_smoke_run(engine, owner, registry, work):
    name = f"{registry}/team/agent"
    images.build_script_agent(engine, "echo from the registry").tag(name, "v1")
    pushed = re.search(r"digest: (sha256:\w+)", engine.images.push(name, "v1"))[1]
    engine.images.remove(f"{name}:v1")
    for reference in (f"{name}:v1", f"{name}:v2"):
        post(owner, "agents", name="a", reference=reference)
    work()
    missing, found = Agent.objects.all()
    assert (found.state, found.smoke_log) == ("ready", "from the registry\n")
    assert found.reference == f"{name}:v1@{pushed}"
    assert (missing.state, "does not have" in missing.reason) == ("rejected", True)


@pytest.mark.parametrize("reference", ["hub.test/team-b/a", "hub.test.other.test/team/a", "team/a"])
def test_only_the_operators_registries_are_used(owner, settings, reference):
    settings.REGISTRIES = ["hub.test/team"]
    refused = post(owner, "agents", name="a", reference=reference)
    assert "only from hub.test/team" in refused.json()["detail"]
