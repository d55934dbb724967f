import re

import pytest

from webapp.vetting import urls


def routes(patterns, prefix="/"):
    for each in patterns:
        path = prefix + re.sub(r"<.*?>", "1", str(each.pattern))
        yield from routes(each.url_patterns, path) if hasattr(each, "url_patterns") else [path]


@pytest.mark.parametrize("url", sorted(set(routes(urls.urlpatterns)) - {"/proposals/"}))
def test_every_staff_route_turns_others_away(client, stranger, url):
    for method in ("get", "post"):
        assert getattr(client, method)(url).url.startswith("/account/sign-in/")
        assert getattr(stranger, method)(url).status_code == 403


def test_only_an_operator_may_begin_a_large_upload(stranger, operator, flow):
    url, size = f"/staff/drafts/{flow.pk}/data/", str(21 * 1024**3)
    assert stranger.post(url, CONTENT_LENGTH=size).status_code == 403
    assert operator.post(url, CONTENT_LENGTH=size).status_code == 413


def test_proposing_needs_an_account(client, stranger):
    assert (client.get("/proposals/").status_code, stranger.get("/proposals/").status_code) == (
        302,
        200,
    )


def test_each_section_of_an_empty_draft_says_what_to_do(flow, operator):
    sections = [url for url in routes(urls.urlpatterns) if url.startswith("/staff/drafts/1/")]
    assert len(sections) == 9
    for url in sections:
        page = operator.get(url.replace("/1/", f"/{flow.pk}/"), follow=True)
        assert 'aria-current="step"' in page.text
