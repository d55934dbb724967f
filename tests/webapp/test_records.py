"""Browsing what a run leaves."""

import json
from datetime import UTC, datetime

import pytest
from django.core.files.base import ContentFile

from benchmark.sandbox.gateway.model_call import transcript_line
from benchmark.sandbox.usage import HostUsage, ModelUsage, Usage
from tests.archives import zip_of
from webapp.submissions import launching
from webapp.workers.models import Worker

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def run(owner, agent, apples):
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    return entry.runs.get()


def test_files_are_shown_as_text_and_downloaded_as_bytes(owner, run):
    odd = f"logs/{HOSTILE}\n&#.html"
    files = {odd: HOSTILE, "code/model.bin": b"\0\1", "logs/long": "x" * 300_000 + "the end"}
    run.kept_files.save("file", ContentFile(zip_of(files)))
    url = f"/runs/{run.pk}/files/browse/"
    for query in ({}, {"name": odd}):
        page = owner.get(url, query).text
        assert ("&lt;script&gt;" in page, HOSTILE in page) == (True, False)
    download = owner.get(url, {"name": odd, "download": 1})
    assert download["Content-Type"] == "application/octet-stream"
    assert download["Content-Disposition"].startswith("attachment")
    assert download.getvalue() == HOSTILE.encode()
    assert "not text" in owner.get(url, {"name": "code/model.bin"}).text
    assert "the end" not in owner.get(url, {"name": "logs/long"}).text
    assert owner.get(url, {"name": "../../site.sqlite3"}).status_code == 404


def test_calls_are_paged_and_show_what_was_new_in_each(owner, run):
    def line(number):
        said = [("user", "the old part"), ("assistant", "…"), ("user", f"question {number}\nmore")]
        request = {"messages": [{"role": role, "content": text} for role, text in said]}
        reply = {"choices": [{"message": {"content": f"{HOSTILE} \ud800"}}]}
        when = datetime.now(UTC)
        return transcript_line(when, "/v1/chat", 200, reply, json.dumps(request).encode()) + b"\n"

    run.transcript.save("file", ContentFile(b"".join(map(line, range(1, 13)))))
    response = owner.get(f"/runs/{run.pk}/transcript/browse/?page=2")
    assert [call.asked for call in response.context["calls"]] == [
        f"role: user\ncontent:\n  question {number}\n  more" for number in (11, 12)
    ]
    assert ("&lt;script&gt;" in response.text, HOSTILE in response.text) == (True, False)


def test_usage_is_public_but_for_hosts_and_unpriced_is_never_free(client, owner, run):
    models, hosts = {"new": ModelUsage(1, 10, 5, None)}, {"items": HostUsage(refused=1)}
    usage = Usage(validations=2, models=models, hosts=hosts | {"asked-for.test": HostUsage()})
    worker = Worker.objects.create(name="rack")
    run.attempts.create(number=1, worker=worker, usage_json=usage.to_json(), cost_usd=None)
    for visitor, sees_hosts in ((client, False), (owner, True)):
        page = visitor.get(run.get_absolute_url()).text
        listed = visitor.get(f"/api/v1/runs/{run.pk}/attempts/")
        [attempt] = listed.json()["results"]
        assert ("unpriced" in page, "$0" in page) == (True, False)
        assert (attempt["validations"], attempt["cost_usd"]) == (2, None)
        assert ("asked-for.test" in page) == ("asked-for.test" in listed.text) == sees_hosts
