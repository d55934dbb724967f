"""Paging, ETags and reads from other sites."""

import pytest

from webapp.competitions.models import Suite

ELSEWHERE = {"Origin": "https://elsewhere.example"}
ALLOWED = "Access-Control-Allow-Origin"


@pytest.fixture
def suites():
    Suite.objects.bulk_create(Suite(id=f"s{n:03}", title=f"{n:03}") for n in range(501))


@pytest.mark.parametrize(("asked", "rows"), [("", 100), ("7", 7), ("500", 500), ("9999", 500)])
def test_a_page_has_the_rows_asked_for_up_to_a_cap(client, suites, asked, rows):
    assert len(client.get(f"/api/v1/suites/?page_size={asked}").json()["results"]) == rows


@pytest.mark.parametrize("asked", ["0", "-1", "many"])
def test_a_page_size_that_is_no_count_is_refused(client, asked):
    assert list(client.get(f"/api/v1/suites/?page_size={asked}").json()["errors"]) == ["page_size"]


def test_following_next_gives_each_row_once(client, suites):
    link, ids = "/api/v1/suites/?page_size=200", []
    while link:
        page = client.get(link).json()
        link, ids = page["next"], ids + [row["id"] for row in page["results"]]
    assert len(ids) == len(set(ids)) == 501


def test_links_keep_to_https_behind_a_proxy(client, suites, settings):
    settings.SITE_URL, settings.ALLOWED_HOSTS = "https://board.example", ["*"]
    page = client.get("/api/v1/suites/?page=2", headers={"Host": "board.example"}).json()
    assert page["next"] == "https://board.example/api/v1/suites/?page=3"
    assert page["previous"] == "https://board.example/api/v1/suites/"
    direct = client.get("/api/v1/suites/", headers={"Host": "127.0.0.1:8000"}).json()
    assert direct["next"] == "http://127.0.0.1:8000/api/v1/suites/?page=2"


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_read_is_304_until_it_changes(owner, upload, apples, work, method):
    path = f"/api/v1/runs/{upload(apples, 1, graded=False).pk}/"
    known = {"If-None-Match": owner.get(path)["ETag"]}
    unchanged = owner.generic(method, path, headers=known)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert unchanged["ETag"] == known["If-None-Match"]
    assert unchanged["Cache-Control"] == "private, no-cache"
    assert "Authorization" in unchanged["Vary"]
    work()
    assert owner.generic(method, path, headers=known).status_code == 200


def test_an_etag_opens_nothing_and_confirms_nothing(owner, stranger, upload, apples):
    path = f"/api/v1/runs/{upload(apples, 1, private=True).pk}/"
    for etag in (owner.get(path)["ETag"], "*"):
        refused = stranger.get(path, headers={"If-None-Match": etag})
        assert (refused.status_code, refused["Cache-Control"]) == (404, "no-store")
        assert "ETag" not in refused


def test_a_download_is_streamed_and_private(owner, upload, apples):
    download = owner.get(f"/api/v1/runs/{upload(apples, 1).pk}/submission/")
    assert download.streaming
    assert "ETag" not in download
    assert "private" in download["Cache-Control"]
    assert download.getvalue().startswith(b"id,y")


def test_other_sites_may_read_as_a_visitor(client):
    read = client.get("/api/v1/suites/", headers=ELSEWHERE)
    assert read[ALLOWED] == "*"
    exposed = "ETag, Retry-After, X-Log-Attempt, X-Log-Column, X-Log-Offset"
    assert read["Access-Control-Expose-Headers"] == exposed
    assert "Access-Control-Allow-Credentials" not in read
    again = client.get("/api/v1/suites/", headers={**ELSEWHERE, "If-None-Match": read["ETag"]})
    assert (again.status_code, again[ALLOWED]) == (304, "*")
    assert client.get("/api/v1/nothing/", headers=ELSEWHERE)[ALLOWED] == "*"


def test_other_sites_may_do_nothing_else(client, owner, settings):
    def preflight(method):
        asked = {**ELSEWHERE, "Access-Control-Request-Method": method}
        return client.options("/api/v1/entries/", headers=asked)

    assert "authorization" not in preflight("GET")["Access-Control-Allow-Headers"]
    assert ALLOWED not in preflight("POST")
    assert ALLOWED not in client.post("/api/v1/entries/", headers=ELSEWHERE)
    assert ALLOWED not in owner.get("/api/v1/me/", headers=ELSEWHERE)
    assert ALLOWED not in client.get("/", headers=ELSEWHERE)
    settings.CORS_ALLOW_ALL_ORIGINS = False
    assert ALLOWED not in client.get("/api/v1/suites/", headers=ELSEWHERE)
