import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmark.kaggle import api
from tests.benchmark.integrity.disguises import PYTHON, notebook
from tests.kaggle_server import Competition, KaggleServer, Notebook, error
from webapp.review.plagiarism import references
from webapp.review.plagiarism.models import Fetch, Reference
from webapp.review.plagiarism.tasks import fetch_notebooks

FOLDS, TORCH = PYTHON["lightgbm_folds.py"], PYTHON["torch_embeddings.py"]
PAGE = "/staff/references/apples/"


@pytest.fixture
def kaggle(monkeypatch, tmp_path):
    monkeypatch.setattr(api, "sleep", lambda _: None)
    monkeypatch.setenv("HOME", str(tmp_path))
    listed = [
        Notebook("writer/top", notebook(FOLDS), "<b>Top</b>", "Writer", 9, kind="notebook"),
        Notebook("writer/gone", None, "Gone", votes=5),
        Notebook("writer/net", TORCH, "Net"),
    ]
    with KaggleServer({"pets": Competition(notebooks=listed)}) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def fetched(reviewer, address="pets"):
    reviewer.post(PAGE, {"do": "fetch", "address": address})
    fetch_notebooks(Fetch.objects.get().pk)
    return reviewer.get(PAGE).text


def test_usable_files_are_kept_and_the_others_explained(apples, add, reviewer):
    files = {"a.py": FOLDS, "again.py": FOLDS, "tiny.py": "x = 1", "b.ipynb": "{", "c.pdf": "%PDF"}
    page = add(apples, files).text
    assert [each.title for each in Reference.objects.all()] == ["a.py"]
    for words in ("Added: 1.", "here already", "too little code", "is damaged", "is not a .py"):
        assert words in page
    (listed,) = reviewer.get("/staff/references/?q=APP").context["competitions"]
    assert (listed.notebooks, listed.boilerplate) == (1, 0)


def test_adding_and_removing_checks_that_competitions_runs_again(
    apples, pears, add, enter, operator, settle
):
    run, elsewhere = (enter("copier", each, {"code/a.py": FOLDS}) for each in (apples, pears))
    before = elsewhere.checks.get(kind="plagiarism").checked_at
    add(apples, {"top.py": FOLDS})
    assert run.checks.get(kind="plagiarism").outcome == "flagged"
    removal = {"do": "remove", "references": [Reference.objects.get().pk, "x", "9" * 30]}
    assert "Pick the files" in operator.post("/staff/references/pears/", removal, follow=True).text
    assert "Removed: 1." in operator.post(PAGE, removal, follow=True).text
    settle()
    assert run.checks.get(kind="plagiarism").outcome == "unchecked"
    assert elsewhere.checks.get(kind="plagiarism").checked_at == before


def test_an_upload_past_the_limit_is_refused_whole(apples, add, monkeypatch):
    monkeypatch.setattr(references, "MAX_REFERENCES", 1)
    assert "Remove some first" in add(apples, {"a.py": FOLDS, "b.py": TORCH}).text
    assert not Reference.objects.exists()


@pytest.mark.parametrize("page", ["/staff/references/", "/staff/boilerplate/", PAGE])
def test_an_entrant_is_refused(apples, owner, page):
    assert owner.get(page).status_code == owner.post(page, {"do": "remove"}).status_code == 403


def test_a_reviewer_adds_notebooks_but_can_excuse_no_code(apples, reviewer, operator):
    def upload(page, text, **fields):
        uploads = [SimpleUploadedFile("a.py", text.encode())]
        return reviewer.post(page, {"do": "upload", "uploads": uploads, **fields}).status_code

    assert upload(PAGE, FOLDS) == 302
    assert upload(PAGE, TORCH, is_boilerplate="on") == upload("/staff/boilerplate/", TORCH) == 403
    removal = {"do": "remove", "references": [Reference.objects.get().pk]}
    assert reviewer.post(PAGE, removal).status_code == 403
    assert not Reference.objects.get().is_boilerplate
    offers = [(PAGE, "is_boilerplate"), (PAGE, "Remove the"), ("/staff/boilerplate/", "uploads")]
    for page, words in offers:
        assert words in operator.get(page).text
        assert words not in reviewer.get(page).text


def test_notebooks_are_fetched_with_their_credit(apples, reviewer, kaggle):
    reviewer.post(PAGE, {"do": "fetch", "address": "https://www.kaggle.com/competitions/pets"})
    assert "Fetching notebooks" in reviewer.get(PAGE).text
    assert "fetched already" in reviewer.post(PAGE, {"do": "fetch", "address": "pets"}).text
    fetch_notebooks(Fetch.objects.get().pk)
    page = reviewer.get(PAGE).text
    assert 'href="https://www.kaggle.com/code/writer/top"' in page
    for words in ("&lt;b&gt;Top&lt;/b&gt;", "by Writer", "Added: 2.", "is no longer public"):
        assert words in page


def test_a_fetch_that_breaks_off_keeps_what_came_and_can_be_repeated(apples, reviewer, kaggle):
    kaggle.fail("GetKernel", None, *[error(500)] * 4)
    assert "server failed (500). Try again later. Added: 1." in fetched(reviewer)
    assert "here already" in fetched(reviewer)
    assert Reference.objects.count() == 2


def test_a_wrong_address_is_explained(apples, reviewer, kaggle):
    assert "names no Kaggle" in reviewer.post(PAGE, {"do": "fetch", "address": "a b"}).text
    assert "has no competition `pest`" in fetched(reviewer, "pest")
