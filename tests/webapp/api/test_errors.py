import errno
import sqlite3
from contextlib import closing
from unittest import mock

import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError, connection

from tests.webapp.api.callers import entrant, submit
from webapp.core.errors import NoRoomForCopy, StorageOutage
from webapp.entries.models import Run
from webapp.providers.models import Provider

JSON = {"content_type": "application/json"}


def code_of(response):
    assert response["Content-Type"] == "application/json"
    assert response.json()["detail"]
    assert response.json().keys() <= {"detail", "code", "errors"}
    assert int(response.get("Content-Length", len(response.content))) == len(response.content)
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize(
    ("row", "sent", "status", "code"),
    [
        ("POST entries/", {"data": "{}", **JSON}, 400, "invalid"),
        ("POST entries/", {"data": "{", **JSON}, 400, "parse_error"),
        ("POST entries/", {"data": "[" * 100_000, **JSON}, 400, "parse_error"),
        ("GET entries/", {"HTTP_HOST": "elsewhere.example"}, 400, "bad_request"),
        ("GET entries/?" + "a=1&" * 1001, {}, 400, "bad_request"),
        ("GET me/", {"HTTP_AUTHORIZATION": ""}, 401, "not_authenticated"),
        ("GET me/", {"HTTP_AUTHORIZATION": "Bearer wrong"}, 401, "authentication_failed"),
        ("GET flags/", {}, 403, "permission_denied"),
        ("GET nothing/", {}, 404, "not_found"),
        ("GET runs/7/", {}, 404, "not_found"),
        ("GET tracks/?page=9", {}, 404, "not_found"),
        ("POST entries", {}, 404, "not_found"),
        ("DELETE entries/", {}, 405, "method_not_allowed"),
        ("DELETE schema/", {}, 405, "method_not_allowed"),
        ("DELETE docs/", {}, 403, "permission_denied"),
        ("GET entries/", {"HTTP_ACCEPT": "text/csv"}, 406, "not_acceptable"),
        ("POST entries/", {"HTTP_TRANSFER_ENCODING": "chunked"}, 411, "length_required"),
        ("GET entries/", {"HTTP_IF_MATCH": '"other"'}, 412, "precondition_failed"),
        ("POST entries/", {"data": " " * 2**21, **JSON}, 413, "too_large"),
        ("POST entries/", {"data": "a", "content_type": "a/b"}, 415, "unsupported_media_type"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_has_a_detail_and_a_code(owner, row, sent, status, code):
    owner.handler.enforce_csrf_checks = True
    method, path = row.split()
    assert code_of(owner.generic(method, f"/api/v1/{path}", **sent)) == (status, code)


def test_a_read_without_its_slash_is_redirected(client):
    assert client.get("/api/v1/tracks")["Location"] == "/api/v1/tracks/"


def test_a_daily_limit_is_told_from_a_throttle(apples, settings):
    settings.DAILY_UPLOADS = 1
    limited = entrant()
    assert submit(limited).status_code == 201
    assert code_of(refused := submit(limited)) == (429, "try_later")
    assert list(refused.json()["errors"]) == ["competition"]


def test_an_error_keeps_its_own_fields(owner):
    upload = owner.post("/api/v1/uploads/", {"size": 9}).json()["id"]
    refused = owner.patch(f"/api/v1/uploads/{upload}/?offset=4", b"abc").json()
    assert (refused["code"], refused["offset"]) == ("conflict", 0)


def test_options_is_answered_where_a_view_has_no_serializer(owner):
    Provider.objects.create(id="models", title="Models", api="openai")
    assert "PUT" in owner.options("/api/v1/providers/models/key/")["Allow"]


@pytest.mark.parametrize("text", [r"a\u0000", r"\ud800"])
@pytest.mark.parametrize(
    ("body", "field"),
    [
        ('{"name": "n", "variables": {"A": "%s"}}', "variables"),
        ('{"name": "n", "model_aliases": {"%s": "a"}}', "model_aliases"),
        ('{"name": "n", "team": ["%s"]}', "team"),
        ('{"%s": 1}', "non_field_errors"),
    ],
)
def test_text_that_a_database_cannot_hold_is_refused_however_deep(owner, body, field, text):
    refused = owner.post("/api/v1/agents/", body % text, **JSON)
    assert code_of(refused) == (400, "invalid")
    assert "lone surrogates" in refused.json()["errors"][field][0]


def test_nesting_has_a_limit(owner):
    body = '{"any": ' + "[" * 33 + "]" * 33 + "}"
    assert "nested" in owner.post("/api/v1/agents/", body, **JSON).json()["errors"]["any"][0]


def test_such_text_is_refused_in_a_query_and_in_a_path(client, apples):
    assert list(client.get("/api/v1/entries/?any=%00&any=a").json()["errors"]) == ["any"]
    in_utf_7 = client.get("/api/v1/entries/?q=%2B2AA-", CONTENT_TYPE="a/b; charset=utf-7")
    assert code_of(in_utf_7) == (400, "invalid")
    assert code_of(client.get("/api/v1/competitions/apples/data/%00")) == (404, "not_found")


def test_an_id_past_64_bits_names_nothing(operator):
    for path in (f"/api/v1/entries/{2**63}/history/", f"/teams/1/members/{2**63}/"):
        assert operator.get(path).status_code == 404


def test_an_input_that_only_the_driver_refuses_is_no_server_error(client):
    refused = {"sqlite": 2**63, "postgresql": "\0"}[connection.vendor]

    def with_it(execute, sql, parameters, *more):
        return execute("SELECT %s", [refused], *more)

    with connection.execute_wrapper(with_it):
        assert code_of(client.get("/api/v1/tracks/")) == (400, "bad_request")


def test_a_lost_database_is_503_on_pages_too(owner):
    owner.raise_request_exception = False
    lost = mock.Mock(side_effect=OperationalError("the connection is closed"))
    with connection.execute_wrapper(lost):
        replies = [owner.get(path) for path in ("/api/v1/me/", "/", "/nothing/", "/healthz")]
    assert [(each.status_code, each["Retry-After"]) for each in replies] == [(503, "5")] * 4
    assert code_of(replies[0]) == (503, "unavailable")
    assert "Try again shortly" in replies[1].text


def wrong_query():
    error = OperationalError("no such table")
    with pytest.raises(sqlite3.OperationalError) as raised:
        sqlite3.connect(":memory:").execute("SELECT * FROM nothing")
    error.__cause__ = raised.value
    return error


def full_database():
    error = OperationalError("database or disk is full")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA max_page_count = 1")
        with pytest.raises(sqlite3.OperationalError) as raised:
            database.execute("CREATE TABLE one_too_many (a)")
    error.__cause__ = raised.value
    return error


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, "full"),
        OSError(errno.EDQUOT, "full"),
        NoRoomForCopy(),
        full_database(),
    ],
)
def test_a_full_disk_is_named(owner, apples, error):
    owner.raise_request_exception = False
    with mock.patch.object(default_storage, "save", side_effect=error):
        response = submit(owner)
    assert code_of(response) == (503, "unavailable")
    assert "run out of disk space" in response.text


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError(errno.ENOSPC, "full"), (503, "unavailable")),
        (StorageOutage("a-secret"), (503, "unavailable")),
        (FileNotFoundError(errno.ENOENT, "gone"), (500, "server_error")),
        (wrong_query(), (500, "server_error")),
        (KeyError("a-secret"), (500, "server_error")),
    ],
)
def test_an_outage_is_told_from_a_bug(owner, apples, error, expected):
    owner.raise_request_exception = False
    with mock.patch.object(default_storage, "save", side_effect=error):
        response = submit(owner)
    assert code_of(response) == expected
    assert "a-secret" not in response.text
    assert ("disk space" in response.text) == (getattr(error, "errno", None) == errno.ENOSPC)
    assert not Run.objects.exists()
