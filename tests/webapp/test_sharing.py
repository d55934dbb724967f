"""A team chooses which records are public, and its agent's secrets stay out of them."""

import io
import json
import zipfile
from datetime import UTC, datetime

import pytest
from django.core.files.base import ContentFile

from benchmark.sandbox.gateway.model_call import transcript_line
from tests.archives import zip_of
from webapp.core.encryption import encrypt
from webapp.entries import services
from webapp.entries.models import Agent, Entry

SECRET = 'hünter"2-token'


@pytest.fixture
def run(owner, agent, apples):
    Agent.objects.update(encrypted_secrets={"TOKEN": encrypt(SECRET)})
    entry = services.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    run = entry.runs.get()
    run.log.save("file", ContentFile(b"the log"))
    files = {"code/a.py": f"key = {SECRET}", "logs/b.json": json.dumps({"key": SECRET})}
    run.kept_files.save("file", ContentFile(zip_of(files)))
    asked = json.dumps({"messages": [{"role": "user", "content": f"use {SECRET}"}]}).encode()
    line = transcript_line(datetime.now(UTC), "/v1/chat", 200, {}, asked)
    run.transcript.save("file", ContentFile(line + b"\n"))
    run.submission.save("file", ContentFile(b"id,y"))
    return run


def unzipped(response):
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize(
    ("switch", "opened"),
    [
        ("shares_code", {"files/", "files/browse/?name=code/a.py"}),
        ("shares_logs", {"files/", "files/browse/?name=logs/b.json", "log/"}),
        ("shares_transcripts", {"transcript/", "transcript/browse/"}),
    ],
)
def test_each_switch_opens_its_own_records_only(client, owner, run, switch, opened):
    paths = {"files/", "files/browse/?name=code/a.py", "files/browse/?name=logs/b.json"}
    paths |= {"log/", "transcript/", "transcript/browse/", "submission/"}

    def readable():
        return {each for each in paths if client.get(f"/runs/{run.pk}/{each}").status_code == 200}

    assert readable() == set()
    owner.post(f"/entries/{run.entry_id}/disclosures/", {switch: "on"})
    assert readable() == opened
    assert ("the log" in client.get(run.get_absolute_url()).text) == (switch == "shares_logs")
    Entry.objects.update(is_hidden=True)
    assert readable() == set()


def test_the_zip_holds_only_what_is_shared_masked(client, owner, run):
    Entry.objects.update(shares_code=True)
    for url in (f"/runs/{run.pk}/files/", f"/api/v1/runs/{run.pk}/files/"):
        assert unzipped(client.get(url)) == {"code/a.py": "key = [secret]"}
        assert unzipped(owner.get(url))["code/a.py"] == f"key = {SECRET}"


@pytest.mark.parametrize(
    "path",
    [
        "files/browse/?name=code/a.py",
        "files/browse/?name=logs/b.json&download",
        "transcript/",
        "transcript/browse/",
    ],
)
def test_secrets_are_masked_even_for_operators(operator, run, path):
    shown = operator.get(f"/runs/{run.pk}/{path}").getvalue()
    assert (b"[secret]" in shown, b"2-token" in shown) == (True, False)


def test_nothing_is_shown_when_the_secrets_cannot_be_read(operator, run):
    Agent.objects.update(encrypted_secrets={"TOKEN": "under another key"})
    assert operator.get(f"/runs/{run.pk}/files/").status_code == 403
