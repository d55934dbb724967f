"""A team chooses which records are public, and its agent's secrets stay out of them."""

import gzip
import html
import io
import json
import re
import zipfile
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from django.core.files.base import ContentFile

from benchmark.sandbox.gateway.model_call import transcript_line
from tests.archives import zip_of
from webapp.core.encryption import encrypt
from webapp.entries.models import Agent, Entry
from webapp.submissions import agents, launching

SECRET = 'hünter"2-token'


@pytest.fixture
def run(owner, agent, apples):
    Agent.objects.update(encrypted_secrets={"TOKEN": encrypt(SECRET)})
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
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


def keep(run, files):
    run.kept_files.save("file", ContentFile(zip_of(files)))


@pytest.mark.parametrize(
    "copy",
    [b"id,y\na,1\n", b'\xef\xbb\xbf"y";"id"\r\n1;a', b",id,y\n0,a,1", gzip.compress(b"id,y\na,1")],
    ids=["same", "saved again", "with an index", "gzipped"],
)
def test_a_copy_of_the_submission_is_as_private_as_the_submission(client, owner, run, copy):
    keep(run, {"code/a.py": "print('id,y')", "code/out/best.txt": copy})
    Entry.objects.update(shares_code=True, shares_logs=True)
    urls = [
        f"/runs/{run.pk}/files/browse/?name=code/out/best.txt",
        f"/runs/{run.pk}/files/browse/?name=code/out/best.txt&download",
        f"/api/v1/runs/{run.pk}/files/content/?name=code/out/best.txt",
    ]
    for reader in (client, owner):  # while it is sealed, an upload would tell the score
        assert {reader.get(url).status_code for url in urls} == {403}
        assert list(unzipped(reader.get(f"/runs/{run.pk}/files/"))) == ["code/a.py"]
    Entry.objects.update(is_sealed=False)
    assert {client.get(url).status_code for url in urls} == {403}
    assert owner.get(urls[-1]).getvalue() == copy


def test_a_compressed_file_is_only_for_whoever_knows_the_secrets(operator, owner, run):
    keep(run, {"logs/old.gz": gzip.compress(SECRET.encode())})
    Entry.objects.update(is_sealed=False)
    url = f"/api/v1/runs/{run.pk}/files/content/?name=logs/old.gz"
    assert (operator.get(url).status_code, owner.get(url).status_code) == (403, 200)


def test_a_log_is_masked_as_it_is_read_and_so_is_a_credential_among_the_variables(client, run):
    token = "hf_" + "a1" * 17
    Agent.objects.update(variables={"HF_TOKEN": token, "MAX_TOKENS": "100000"})
    Entry.objects.update(shares_logs=True)
    run.log.save("file", ContentFile(f"{quote(SECRET)} {token} 100000".encode()))
    for url in (run.get_absolute_url(), f"/runs/{run.pk}/log/", f"/api/v1/runs/{run.pk}/log/"):
        assert "[secret] [secret] 100000" in client.get(url).text


def test_a_credential_that_is_given_as_a_variable_becomes_a_secret():
    plain = {"MAX_TOKENS": "100000", "EOS_TOKEN": "<|endoftext|>", "URL": "https://a.test:8443/x"}
    hidden = {"WANDB_API_KEY": "0123456789", "HUB": "hf_" + "a1" * 17, "DB": "pg://me:s3cret!@db/x"}
    plain |= {"MODEL": "vertex:claude-3-5@20240620", "MAX_TOKEN": "100000", "SORT_KEY": "accuracy"}
    hidden |= {"WANDB_KEY": "ab" * 20, "DB_PASS": "hunter22"}
    arguments = "--api-key first-key --token=second-key --depth 1234567"
    chosen, [notice] = agents.resolve_settings(variables=plain | hidden, arguments=arguments)
    assert set(chosen.hidden_values()) == {*hidden.values(), "s3cret!", "first-key", "second-key"}
    assert (chosen.variables, chosen.secrets) == (plain, hidden)
    assert "WANDB_API_KEY, HUB, DB" in notice


def test_an_old_form_changes_only_what_its_sender_changed(owner, run):
    url = f"/entries/{run.entry_id}/disclosures/"
    Entry.objects.update(shares_logs=True)
    old = {"seen": owner.get(url).context["form"]["seen"].value(), "shares_logs": "on"}
    Entry.objects.update(shares_logs=False, outside_data="None")
    owner.post(url, old | {"models_used": "A large one"})
    stored = Entry.objects.values_list("models_used", "outside_data", "shares_logs")
    assert stored.get() == ("A large one", "None", False)
    assert "Someone has changed this" in owner.post(url, old | {"outside_data": "Some"}).text
    assert stored.get() == ("A large one", "None", False)


def test_another_file_for_a_private_entry_is_private_too(owner, upload, apples):
    page = owner.get(upload(apples, 1, private=True).get_absolute_url()).text
    [link] = re.findall(r'href="([^"]+)">Upload another file', page)
    assert re.search(r'name="private"[^>]* checked', owner.get(html.unescape(link)).text)
