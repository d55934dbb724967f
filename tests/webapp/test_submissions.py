import gzip
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import IntegrityError

from webapp.entries.models import Entry, Grade, Run

GOOD = b"id,y\na,2\nb,2\n"


def post(client, content=GOOD, url="/api/v1/submissions/", **fields):
    fields = {"name": "mine", "competition": "apples", **fields}
    return client.post(url, {"file": SimpleUploadedFile("s.csv", content), **fields})


def result(client, response):
    return client.get(f"/api/v1/runs/{response.json()['id']}/").json()


def test_a_file_gets_a_score_a_medal_and_a_place(owner, client, apples, work):
    response = post(owner)
    assert (response.status_code, response.json()["state"]) == (201, "grading")
    work()
    run = result(client, response)
    assert (run["state"], run["score"], run["medal"]) == ("finished", 2, "silver")
    assert run["place"] == {"best": 2, "worst": 2, "teams": 9, "percentile": pytest.approx(800 / 9)}
    assert run["problems"] == []


def test_a_refusal_shows_its_names_as_code_and_does_not_look_like_a_success(owner, apples, work):
    urls = [post(owner, file, url="/submit/").url for file in (b"<b>,z\na,1\nb,1\n", GOOD)]
    work()
    refused, scored = (owner.get(url).text for url in urls)
    assert ("<code>id</code>" in refused, "`" in refused, "<b>" in refused) == (True, False, False)
    assert ["state finished" in page for page in (refused, scored)] == [False, True]


def test_the_page_polls_until_it_has_the_result(owner, apples, work):
    url = post(owner, url="/submit/").url
    assert 'hx-trigger="every' in owner.get(url).text
    work()
    page = owner.get(url).text
    assert "hx-trigger" not in page
    assert "2.00000" in page
    assert "<strong>2nd</strong>" in page


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"id,y\na,2\n", "missing"), (b"", "empty"), (b"id,y\na,x\nb,1\n", "row 2")],
)
def test_an_invalid_file_finishes_without_a_score(owner, apples, work, content, cause):
    response = post(owner, content)
    work()
    run = result(owner, response)
    assert (run["state"], run["score"], run["medal"]) == ("finished", None, None)
    assert cause in " ".join(run["problems"])


def test_a_repair_is_reported_and_the_file_is_kept_as_sent(owner, apples, work):
    sent = gzip.compress(b"id;y\r\na;2,0\r\nb;2,0\r\n")
    response = post(owner, sent)
    work()
    run = result(owner, response)
    assert run["score"] == 2
    assert run["notices"]
    download = owner.get(f"/runs/{run['id']}/submission/")
    assert download.getvalue() == sent
    assert download["Content-Disposition"].endswith('.csv.gz"')


def test_each_further_upload_is_a_further_seed_of_the_owners_entry(owner, stranger, apples, pears):
    sent = [post(owner), post(owner), post(owner, competition="pears"), post(stranger)]
    assert [each.json()["seed"] for each in sent] == [1, 2, 1, 1]
    assert [entry.runs.count() for entry in Entry.objects.order_by("pk")] == [3, 1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"competition": "plums"}, "There is no competition plums"),
        ({"competition": "pears"}, "medalboard prepare"),
        ({"version": 2}, "no version 2"),
        ({"name": "x" * 101}, "100 characters"),
        ({"name": " "}, "blank"),
        ({"name": "a\0b"}, "Null"),
        ({"file": "not a file"}, "not a file"),
    ],
)
def test_a_bad_request_is_refused_and_stores_nothing(owner, apples, pears, fields, cause):
    pears.data.delete()
    response = post(owner, **fields)
    assert response.status_code == 400
    assert cause in response.json()["detail"]
    assert not Entry.objects.exists()


@pytest.mark.parametrize(
    ("url", "length"),
    [("/api/v1/submissions/", 2**32), ("/submit/", 2**32), ("/api/v1/entries/", 2**21)],
)
def test_an_oversized_body_is_refused_before_it_is_read(owner, url, length):
    response = owner.post(url, {"a": "b"}, CONTENT_LENGTH=length)
    assert response.status_code == 413
    assert "The limit here is" in response.text


def test_a_chunked_body_is_refused_rather_than_read_as_empty(owner):
    response = owner.post("/api/v1/submissions/", headers={"Transfer-Encoding": "chunked"})
    assert response.status_code == 411


def test_broken_answers_are_our_fault_and_an_operator_can_retry(owner, operator, apples, work):
    answers = apples.data.answers_path
    right = answers.read_text()
    answers.write_text("id,y\na,secret\nb,0\n")
    response = post(owner)
    for _ in range(3):
        work()
    run = result(owner, response)
    assert (run["state"], run["score"], run["problems"]) == ("failed", None, [])
    assert "secret" not in str(run)
    assert Path(Run.objects.get().submission.path).read_bytes() == GOOD

    answers.write_text(right)
    operator.post(f"/runs/{run['id']}/retry/")
    work()
    assert result(owner, response)["score"] == 2


def test_a_run_has_one_current_grade(upload, apples):
    run = upload(apples, 1)
    with pytest.raises(IntegrityError):
        Grade.objects.create(run=run, made=True, above_median=False)
