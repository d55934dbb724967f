from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F

from tests.archives import grading_report, image_archive, zip_of
from tests.webapp.api.callers import entrant, submit
from webapp.api.models import Receipt
from webapp.api.tasks import drop_expired_receipts
from webapp.entries.models import Agent, Archive, Entry, Run
from webapp.submissions import uploading

KEY = {"Idempotency-Key": "first"}
IMAGE, ZIP, REPORT = image_archive(), zip_of({"a": "b"}), grading_report("leaf-classification")


@pytest.fixture
def post(operator, agent, apples, make_version):
    make_version("leaf-classification")

    def post(route, name="mine", headers=KEY):
        sent, options = {"name": name}, {"headers": headers}
        match route:
            case "submissions":
                sent |= {"competition": "apples", "file": SimpleUploadedFile("s.csv", b"id,y")}
            case "archives":
                sent |= {"file": SimpleUploadedFile("a.zip", ZIP)}
            case "agents":
                sent |= {"image": SimpleUploadedFile("a.tar", IMAGE), "secrets": "A=a-secret"}
            case "reports":
                sent |= {"reports": SimpleUploadedFile("r.json", REPORT)}
            case "entries":
                sent |= {"agent": agent.pk, "competitions": ["apples"]}
                options["content_type"] = "application/json"
        return operator.post(f"/api/v1/{route}/", sent, **options)

    return post


def rows():
    return [model.objects.count() for model in (Agent, Archive, Entry, Run)]


@pytest.mark.parametrize("route", ["submissions", "archives", "agents", "entries", "reports"])
def test_a_repeat_gets_the_first_reply_and_makes_nothing(post, route):
    first = post(route)
    assert first.status_code == 201, first.text
    made, again, other = rows(), post(route), post(route, "another")
    assert (again.status_code, again.content) == (201, first.content)
    assert [each.get("Idempotent-Replayed") for each in (first, again)] == [None, "true"]
    assert (other.status_code, other.json()["code"]) == (422, "idempotency_key_reused")
    assert rows() == made
    assert "a-secret" not in str(Receipt.objects.values().get())
    assert list(post(route, "without", headers={}).json()) == list(first.json())


def test_a_key_belongs_to_one_user_one_route_and_one_file(owner, stranger, post):
    assert submit(owner, key="first").json()["id"] != submit(stranger, key="first").json()["id"]
    assert submit(owner, key="first", value=2).status_code == 422
    assert submit(owner, key="first", value="1" * 2**20).status_code == 422
    assert [post(route).status_code for route in ("archives", "submissions")] == [201, 422]


def test_a_replay_has_no_score_and_needs_no_quota(apples, work, settings):
    settings.DAILY_UPLOADS, limited = 1, entrant()
    first = submit(limited, key="first")
    work()
    assert Run.objects.get().grade.score == 1
    assert submit(limited, key="first").json() == {**first.json(), "score": None}
    assert submit(limited, key="second").status_code == 429


def test_a_replay_is_only_for_one_who_may_still_see_it(teammate, team, apples, owner):
    sent = {"team": team.pk, "private": True}
    submit(owner, **sent)
    assert submit(teammate, key="first", **sent).status_code == 201
    team.memberships.filter(user=teammate.user).delete()
    assert submit(teammate, key="first", **sent).status_code == 404


def test_a_replay_is_only_for_one_who_may_still_ask_it(post, operator):
    assert post("reports").status_code == 201
    operator.user.is_staff = False
    operator.user.save()
    assert post("reports").status_code == 403


def test_a_refused_request_does_not_use_up_its_key(owner, apples):
    assert submit(owner, key="first", competition="none").status_code == 400
    assert submit(owner, key="first").status_code == 201


@pytest.mark.parametrize("key", ["", "a b", "é", "k" * 256])
def test_a_key_that_is_not_plain_and_short_is_refused(owner, apples, key):
    assert list(submit(owner, key=key).json()["errors"]) == ["Idempotency-Key"]


@pytest.mark.parametrize("daily_uploads", [1, 5])
def test_of_two_at_once_one_makes_a_run_and_the_other_is_409(
    apples, monkeypatch, settings, tmp_path, daily_uploads
):
    settings.DAILY_UPLOADS, settings.MEDIA_ROOT = daily_uploads, tmp_path / "files"
    limited, twins = entrant(), []

    def with_a_twin_meanwhile(*arguments, **options):
        monkeypatch.undo()
        twins.append(submit(limited, key="first"))

    monkeypatch.setattr(uploading, "require_open", with_a_twin_meanwhile)
    overtaken = submit(limited, key="first")
    assert (overtaken.status_code, overtaken["Retry-After"]) == (409, "1")
    assert overtaken.json()["code"] == "idempotency_key_in_use"
    assert submit(limited, key="first").json() == twins[0].json()
    assert Run.objects.count() == len(default_storage.listdir("submissions")[1]) == 1


def test_a_key_expires_after_a_day(owner, apples):
    for key in ("reused", "forgotten"):
        submit(owner, key=key)
    Receipt.objects.update(created_at=F("created_at") - timedelta(hours=24))
    assert submit(owner, key="reused", value=2).status_code == 201
    drop_expired_receipts()
    assert Receipt.objects.get().key == "reused"
