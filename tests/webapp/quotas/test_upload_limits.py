import json
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from tests.archives import image_archive, zip_of
from tests.webapp.quotas.conftest import csv_file, quotas_of
from webapp.competitions.models import InstalledData
from webapp.entries.models import Agent, Archive, Entry, Run
from webapp.quotas import upload_limits
from webapp.submissions.tasks import grade_run, unpack_archive

pytestmark = pytest.mark.usefixtures("fruit")

CSV = b"id,y\na,1\nb,1\n"


def send(client, competition="apples", content=CSV, **fields):
    fields = {"name": "mine", "competition": competition, "file": csv_file(content), **fields}
    return client.post("/api/v1/submissions/", fields)


def statuses(client, count, **fields):
    return [send(client, **fields).status_code for _ in range(count)]


def send_archive(client, *competitions, content=CSV):
    lines = [
        json.dumps({"competition_id": id_, "submission_path": "s.csv"}) for id_ in competitions
    ]
    packed = zip_of({"runs.jsonl": "\n".join(lines), "s.csv": content})
    pk = client.post("/api/v1/archives/", {"name": "batch", "file": csv_file(packed)}).json()["id"]
    unpack_archive(pk)
    return Archive.objects.get(pk=pk)


def send_image(client):
    return client.post("/api/v1/agents/", {"name": "bot", "image": csv_file(image_archive())})


def begin_upload(client, size):
    return client.post("/api/v1/uploads/", {"size": size}, content_type="application/json")


def stored(client):
    return quotas_of(client)["storage_bytes"]["used"]


def test_the_sixth_upload_waits_for_the_next_utc_day(owner, teammate, monkeypatch):
    now = datetime(2031, 3, 1, 22, 30, tzinfo=UTC)
    monkeypatch.setattr(timezone, "now", lambda: now)
    assert statuses(owner, 5) == [201] * 5
    refused = send(owner, name="another entry")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5400")
    assert "0 of 5 uploads left today for apples" in refused.json()["detail"]
    assert (Entry.objects.count(), Run.objects.count()) == (1, 5)
    assert quotas_of(owner)["own"]["uploads_today"] == {
        "apples": {"limit": 5, "used": 5, "left": 0}
    }
    assert (send(owner, "pears").status_code, send(teammate).status_code) == (201, 201)

    now += timedelta(seconds=5399)
    assert send(owner).status_code == 429
    now += timedelta(seconds=1)
    assert send(owner).status_code == 201


def test_the_form_says_when_to_come_back(owner):
    statuses(owner, 5)
    page = owner.post("/submit/", {"name": "mine", "competition": "apples", "file": csv_file()})
    assert "Try again after 00:00 UTC" in page.text
    assert "/competitions/apples/" in owner.get("/account/quotas/").text


def test_a_competitions_versions_share_its_limit(owner, apples):
    statuses(owner, 4)
    location = apples.data.location
    apples.pk, apples.number = None, 2
    apples.save()
    InstalledData.objects.create(version_id=apples.pk, location=location, checksums={})
    assert statuses(owner, 2, version=2) == [201, 429]


def test_a_team_has_one_limit_and_is_no_fresh_start(owner, teammate, team):
    assert statuses(owner, 3, team=team.pk) == [201] * 3
    assert statuses(teammate, 2, team=team.pk) == [201] * 2
    assert "The team Orchard has 0 of 5" in send(teammate, team=team.pk).json()["detail"]
    assert statuses(owner, 3) == [201, 201, 429]
    assert statuses(owner, 5, competition="pears") == [201] * 5
    assert "You have 0 of 5" in send(owner, "pears", team=team.pk).json()["detail"]


def test_those_without_quotas_are_neither_refused_nor_counted(owner, stranger, team, settings):
    team.members.add(stranger.user)
    settings.STORAGE_BYTES = len(CSV)
    assert statuses(stranger, 6, team=team.pk) == [201] * 6
    assert send(owner, team=team.pk).status_code == 201
    assert "You have no quotas" in stranger.get("/account/quotas/").text


def test_our_fault_gives_an_upload_back(owner, apples, settings):
    settings.DAILY_UPLOADS = 2
    grade_run(send(owner).json()["id"])
    apples.data.answers_path.unlink()
    doomed = send(owner).json()["id"]
    assert send(owner).status_code == 429
    for _ in range(3):
        grade_run(doomed)
    assert statuses(owner, 2) == [201, 429]


def test_each_run_of_an_archive_counts_and_it_is_taken_whole_or_not_at_all(owner):
    assert send_archive(owner, "apples", "apples", "apples", "pears").state == "accepted"
    refused = send_archive(owner, "pears", "apples", "apples", "apples")
    assert (refused.state, Run.objects.count()) == ("rejected", 4)
    assert "2 of 5 uploads left today for apples, and this has 3 runs" in refused.reason
    assert statuses(owner, 3) == [201, 201, 429]


def test_an_archive_that_could_never_fit_needs_a_raised_limit(owner, raise_limits):
    reason = send_archive(owner, *["apples"] * 6).reason
    assert ("Ask an operator" in reason, "Try again" in reason) == (True, False)
    raise_limits("owner", daily_uploads=6)
    assert send_archive(owner, *["apples"] * 6).state == "accepted"


def test_a_limit_of_nothing_closes_uploads(owner, settings):
    settings.DAILY_UPLOADS = 0
    response = send(owner)
    assert (response.status_code, "operator" in response.json()["detail"]) == (400, True)


def test_storage_holds_to_the_byte_until_an_operator_raises_it(owner, raise_limits, settings):
    settings.STORAGE_BYTES = 3 * len(CSV)
    assert statuses(owner, 2) == [201, 201]
    refused = send(owner, content=CSV + b"\n")
    assert "you have 13\xa0bytes left of your 39\xa0bytes" in refused.json()["detail"]
    assert statuses(owner, 2) == [201, 400]
    raise_limits("owner", storage_gb=1)
    assert send(owner).status_code == 201


def test_images_and_unfinished_uploads_count_as_storage(owner, teammate, settings):
    size = len(image_archive())
    settings.STORAGE_BYTES = 2 * size
    send_image(owner)
    upload = begin_upload(owner, size).json()["id"]
    assert (stored(owner), stored(teammate)) == (2 * size, 0)
    for refused in (send_image(owner), begin_upload(owner, 1), send(owner)):
        assert "of storage" in refused.json()["detail"]
    owner.delete(f"/api/v1/uploads/{upload}/")
    assert send_image(owner).status_code == 201


def test_an_upload_that_fills_the_quota_can_still_become_an_agent(owner, settings):
    image = image_archive()
    settings.STORAGE_BYTES = len(image)
    upload = begin_upload(owner, len(image)).json()["id"]
    owner.patch(f"/api/v1/uploads/{upload}/?offset=0", image, "application/octet-stream")
    response = owner.post("/api/v1/agents/", {"name": "bot", "upload": upload})
    assert (response.status_code, stored(owner)) == (201, len(image))


def test_a_rejected_image_gives_its_storage_back(owner, work, no_engine):
    owner.post("/api/v1/agents/", {"name": "bot", "image": csv_file(b"no image")})
    assert stored(owner) == 8
    work()
    assert (Agent.objects.get().state, stored(owner)) == ("rejected", 0)


def test_an_archive_counts_as_what_it_unpacks_to(owner, settings):
    large = CSV + b"\n" * 100_000
    settings.STORAGE_BYTES = 2 * len(large)
    refused = send_archive(owner, "apples", "apples", "apples", content=large)
    assert ("of storage" in refused.reason, stored(owner)) == (True, 0)
    accepted = send_archive(owner, "apples", "apples", content=large)
    assert (accepted.state, stored(owner)) == ("accepted", 2 * len(large))


def test_new_agents_have_a_daily_cap(owner, stranger, monkeypatch):
    monkeypatch.setattr(upload_limits, "DAILY_AGENTS", 2)
    assert [send_image(owner).status_code for _ in range(3)] == [201, 201, 429]
    assert [send_image(stranger).status_code for _ in range(3)] == [201] * 3
    Agent.objects.update(created_at=timezone.now() - timedelta(days=1))
    assert send_image(owner).status_code == 201
