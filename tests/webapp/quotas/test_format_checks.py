import gzip
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.utils import timezone

from tests.webapp.quotas.conftest import csv_file, quotas_of
from webapp.entries.models import Entry
from webapp.quotas.models import FormatCheck
from webapp.quotas.tasks import check_format

pytestmark = pytest.mark.usefixtures("apples")

GOOD = b"id,y\na,1.2345\nb,1.2345\n"


def send(client, content=GOOD, **fields):
    fields = {"competition": "apples", "file": csv_file(content), **fields}
    return client.post("/api/v1/format-checks/", fields)


def checked(client, content):
    check_id = send(client, content).json()["id"]
    check_format(check_id)
    return client.get(f"/api/v1/format-checks/{check_id}/").json()


def kept_files():
    return set(Path(settings.MEDIA_ROOT).glob("format-checks/*"))


def test_a_check_gives_no_score_makes_no_entry_and_costs_nothing(owner, settings):
    settings.DAILY_UPLOADS = settings.STORAGE_BYTES = 0
    before = quotas_of(owner)
    reply = checked(owner, gzip.compress(GOOD))
    assert (reply["state"], reply["problems"]) == ("valid", [])
    assert "score" not in reply
    assert "1.2345" not in owner.get(f"/check/{reply['id']}/").text
    assert (Entry.objects.count(), quotas_of(owner)) == (0, before)


def test_the_best_and_the_worst_predictions_get_the_same_answer(owner):
    best, worst = (checked(owner, b"id;y\na;%d\nb;%d\n" % (value, value)) for value in (0, 999))
    said = ("state", "reason", "problems", "notices")
    assert [best[key] for key in said] == [worst[key] for key in said]
    assert best["notices"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"id,y\na,1\n", "missing"), (b"id,y\na,1\nb,x\n", "row 3"), (b"", "empty")],
)
def test_a_bad_file_gets_its_problems(owner, content, problem):
    reply = checked(owner, content)
    assert reply["state"] == "invalid"
    assert problem in " ".join(reply["problems"])


def test_the_page_waits_for_the_worker_and_keeps_the_files_text_as_text(owner):
    file = csv_file(b"id,y\na,1\nb,<img src=x>\n", name="<b>.csv")
    url = owner.post("/check/", {"competition": "apples", "file": file}).url
    assert "hx-trigger" in owner.get(url).text
    check_format(FormatCheck.objects.get().pk)
    page = owner.get(url).text
    assert ("&lt;img src=x&gt;" in page, "hx-trigger" in page) == (True, False)
    assert "&lt;b&gt;.csv" in owner.get("/check/").text


def test_only_its_sender_can_read_a_check(client, owner, teammate, team, operator):
    pk = send(owner).json()["id"]
    for url in (f"/check/{pk}/", f"/api/v1/format-checks/{pk}/"):
        statuses = [each.get(url).status_code for each in (owner, teammate, operator)]
        assert statuses == [200, 404, 404]
        assert client.get(url).status_code in (302, 401)
    assert "s.csv" not in teammate.get("/check/").text
    assert send(client).status_code == 401


def test_the_file_goes_at_once_and_the_row_after_a_day(owner):
    before = kept_files()
    pk = send(owner).json()["id"]
    assert len(kept_files() - before) == 1
    check_format(pk)
    check_format(pk)  # a message can come twice
    check = FormatCheck.objects.get()
    assert (kept_files(), check.state) == (before, "valid")
    assert abs(check.due_at - check.created_at - timedelta(days=1)) < timedelta(minutes=5)

    FormatCheck.objects.update(expires_at=timezone.now())
    assert owner.get(f"/check/{pk}/").status_code == 404
    check_format(pk)
    assert not FormatCheck.objects.exists()


def test_a_check_that_no_grader_took_for_a_day_goes_with_its_file(owner):
    before = kept_files()
    pk = send(owner).json()["id"]
    FormatCheck.objects.update(expires_at=timezone.now())
    check_format(pk)
    assert (kept_files(), FormatCheck.objects.count()) == (before, 0)


def test_a_user_has_only_a_few_unfinished_checks(owner, teammate, stranger):
    first, *_ = [send(owner).json() for _ in range(3)]
    before = kept_files()
    refused = send(owner)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
    page = owner.post("/check/", {"competition": "apples", "file": csv_file()})
    assert ("3 files waiting" in page.text, kept_files()) == (True, before)
    assert send(teammate).status_code == 201
    assert {send(stranger).status_code for _ in range(4)} == {201}  # who has no quotas
    check_format(first["id"])
    assert send(owner).status_code == 201


def test_a_graders_fault_says_nothing_of_the_answers(owner, apples, caplog):
    apples.data.answers_path.write_text("id,y\na,the-answer\nb,0\n")
    before = kept_files()
    reply = checked(owner, GOOD)
    assert "the-answer" in caplog.text
    assert (reply["state"], reply["problems"], kept_files()) == ("failed", [], before)
    assert "the-answer" not in str(reply) + owner.get(f"/check/{reply['id']}/").text


def test_a_check_fails_if_the_data_is_removed_meanwhile(owner, apples):
    before = kept_files()
    pk = send(owner).json()["id"]
    apples.data.delete()
    for _ in range(4):
        check_format(pk)
    assert (FormatCheck.objects.get().state, kept_files()) == ("failed", before)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"competition": "plums"}, "no competition plums"),
        ({"version": 2}, "no version 2"),
        ({"file": "text"}, "not a file"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(owner, fields, cause):
    response = send(owner, **fields)
    assert (response.status_code, cause in response.json()["detail"]) == (400, True)


def test_a_retired_version_takes_no_checks(owner, apples):
    apples.retired_at = timezone.now()
    apples.save()
    assert "retired" in send(owner).json()["detail"]
