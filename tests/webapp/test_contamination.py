import csv
import io
import json
import re
from dataclasses import asdict

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from scipy import stats

from benchmark.contamination.familiarity import FamiliarityScore
from benchmark.contamination.language_model import CannotMeasure
from benchmark.sandbox.gpus import Gpu
from webapp.competitions.models import Competition, CompetitionVersion
from webapp.contamination.models import Familiarity, MeasuredModel
from webapp.contamination.services import default_device, gather_documents, save_familiarity
from webapp.entries.models import Entry, Grade, Run
from webapp.workers.models import Worker

HOSTILE = '<a href="//x">"&</a></script>'


@pytest.fixture
def entry():
    return Entry.objects.create(name="Mine", provenance="uploaded")


def add_run(entry, version, score, *, state="finished"):
    run = Run.objects.create(entry=entry, version=version, seed=entry.runs.count(), state=state)
    if state == "finished":
        Grade.objects.create(run=run, made=True, score=score, above_median=False)


def measured(competition_id, value, *, name="lab/base", documents=1):
    measure = FamiliarityScore(value, tokens=900, documents=documents)
    save_familiarity(
        name=name, source=f"/secret/{name}", competition_id=competition_id, measure=measure
    )


def later_version(version, number, **changes):
    copy = CompetitionVersion.objects.get(pk=version.pk)
    vars(copy).update(id=None, number=number, **changes)
    copy.save()
    return copy


@pytest.fixture
def compete(entry, make_version):
    """The sample scores 9 and gold is 1, so a score of 5 is half way."""

    def compete(competition_id, familiarity, *scores, sample=9):
        version = make_version(competition_id)
        version.sample_score = sample
        version.save()
        for score in scores:
            add_run(entry, version, score)
        if familiarity is not None:
            measured(competition_id, familiarity)
        return version

    return compete


@pytest.fixture
def report(client, entry):
    return lambda **query: client.get(f"/api/v1/entries/{entry.pk}/contamination/", query).json()


@pytest.fixture
def page(client, entry):
    return lambda **query: client.get(reverse("contamination", args=[entry.pk]), query)


def figure(response):
    return json.loads(re.search(r'id="familiarity"[^>]*>(.*?)</script>', response.text)[1])


def test_a_visitor_sees_the_points_the_line_and_scipys_r_and_p(compete, page, report):
    x, y = [0.4, 0.3, 0.25, 0.1], [0.75, 1, 0.25, 0.5]
    for name, familiarity, scores in zip("abcd", x, [(1, 5), (1,), (7,), (3, 5, 7)], strict=True):
        compete(name, familiarity, *scores)
    expected, found, shown = stats.linregress(x, y), report(), page()
    assert [found[key] for key in ("n", "r", "p")] == pytest.approx([4, *expected[2:4]])
    for value in (f"{expected.rvalue:.2f}", f"{expected.pvalue:.3f}", 4):
        assert f"<dd>{value}</dd>" in shown.text
    points, line = figure(shown)["data"]
    assert (points["x"], points["y"]) == (x, y)
    assert line["y"] == pytest.approx([expected.intercept + expected.slope * x for x in (0.1, 0.4)])
    assert "/secret" not in shown.text + json.dumps(found)


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ([9, 7, 5.2, 3, 1], "scores higher on the more familiar"),
        ([1, 3, 5.2, 7, 9], "scores lower on the more familiar"),
        ([5, 9, 1, 7, 3], "no clear link"),
        ([20, None, 9, 9, 9], "same normalised score"),
        ([1, 2], "needs 3 competitions"),
    ],
)
def test_the_page_concludes_no_more_than_its_points_allow(compete, page, scores, said):
    for number, score in enumerate(scores, start=1):
        compete(f"c{number}", number / 10, score)
    shown = page()
    assert said in shown.text
    assert len(figure(shown)["data"][0]["x"]) == len(scores)


def test_with_nothing_measured_the_page_says_how_to_measure(compete, page, report):
    compete("a", None, 5)
    assert "medalboard familiarity MODEL" in page().text
    assert [report()[key] for key in ("model", "models", "n", "r")] == [None, [], 0, None]


def test_the_agents_failures_count_as_the_sample_and_ours_do_not_count(entry, compete, report):
    version = compete("a", 0.2, 1, None, 1e12)
    for state in ("cancelled", "failed", "running"):
        add_run(entry, version, None, state=state)
    [row] = report()["competitions"]
    keys = ("normalised_score", "runs", "scoreless_runs", "clipped_runs")
    assert [row[key] for key in keys] == [0.25, 4, 2, 1]


def test_a_competition_that_cannot_be_plotted_is_listed_with_the_reason(
    entry, compete, page, report
):
    compete("no-sample", 0.1, 5, sample=None)
    compete("sample-at-gold", 0.2, 5, sample=1)
    compete("sample-past-gold", 0.3, 5, sample=0.5)
    compete("unmeasured", None, 5)
    add_run(entry, compete("queued", 0.4), None, state="queued")
    reasons = {row["competition"]: row["left_out"] for row in report()["competitions"]}
    assert reasons == {
        "no-sample": "The sample submission's score is not known",
        "sample-at-gold": "The sample submission already reaches gold",
        "sample-past-gold": "The sample submission already reaches gold",
        "unmeasured": "Not measured with this model",
        "queued": "No run has been judged",
    }
    assert "5 competitions left out" in page().text
    assert "data-figure" not in page().text


def test_a_competition_counts_once_on_the_lowest_version_that_the_entry_has(entry, compete, report):
    first = compete("a", 0.2)
    add_run(entry, later_version(first, 3), 1)
    add_run(entry, later_version(first, 2, gold=7), 8)
    [row] = report()["competitions"]
    assert (row["version"], row["normalised_score"], row["runs"]) == (2, 0.5, 1)


def test_a_reader_chooses_the_model_and_the_entrys_own_comes_first(entry, compete, page, report):
    compete("a", 0.2, 5)
    measured("a", 0.6, name="lab/large")
    assert (report()["model"], report()["models"]) == ("lab/base", ["lab/base", "lab/large"])
    assert "only if that is the model measured" in page().text
    Entry.objects.update(model="Large")
    assert (report()["model"], report()["is_own_model"]) == ("lab/large", True)
    assert "the model that this entry declares" in page().text
    assert figure(page(model="lab/base"))["data"][0]["x"] == [0.2]
    assert "own model (Large) only if" in page(model="lab/base").text
    assert page(model="other").status_code == 404
    assert "No model of that name" in report(model="other")["detail"]


def test_the_downloads_hold_the_apis_rows(compete, page, report):
    compete("a", 0.2, 5)
    compete("b", None, 1)
    assert page(format="json").json()["results"] == report()["competitions"]
    rows = csv.DictReader(io.StringIO(page(format="csv").text))
    keys = ("competition", "model", "familiarity", "tokens", "normalised_score")
    assert [[row[key] for key in keys] for row in rows] == [
        ["a", "lab/base", "0.2", "900", "0.5"],
        ["b", "", "", "", "1.0"],
    ]


def test_known_issues_and_unlike_documents_are_marked_and_names_stay_text(compete, page):
    compete("a", 0.2, 5)
    compete("b", 0.3, 1)
    assert "less comparable" not in page().text
    measured("b", 0.3, documents=6)
    measured("b", 0.3, name=HOSTILE)
    Competition.objects.filter(pk="b").update(known_issue="leak", title=HOSTILE)
    Entry.objects.update(name=HOSTILE, model=HOSTILE)
    shown = page(model="lab/base")
    assert "less comparable" in shown.text
    assert ">leak</span>" in shown.text
    assert '<a href="//x"' not in shown.text + page(model=HOSTILE).text
    _, troubled = figure(shown)["data"]
    assert (troubled["name"], troubled["x"]) == ("With a known issue", [0.3])
    assert troubled["text"][0].startswith("&lt;a")


@pytest.mark.parametrize("query", [{}, {"format": "csv"}])
def test_more_competitions_take_no_more_queries(compete, page, django_assert_num_queries, query):
    compete("first", 0.5, 5)
    with CaptureQueriesContext(connection) as few:
        page(**query)
    count = len(few)
    for number in range(8):
        compete(f"c{number}", number / 10, number, None)
    with django_assert_num_queries(count):
        page(**query)


def test_measuring_again_replaces_a_result_but_another_model_cannot_take_its_name(apples):
    measured("apples", 0.2)
    measured("apples", 0.3)
    with pytest.raises(CannotMeasure, match="already stands for /secret/lab/base"):
        save_familiarity(
            name="lab/base",
            source="/other",
            competition_id="apples",
            measure=FamiliarityScore(1, 1, 1),
        )
    for name in (" ", "two\nlines", "x" * 201):
        with pytest.raises(CannotMeasure, match="one line of 1 to 200"):
            measured("apples", 0.4, name=name)
    assert Familiarity.objects.get().value == 0.3


def test_an_operator_deletes_a_measured_model_with_its_results(apples, operator):
    measured("apples", 0.2)
    url = reverse("admin:contamination_measuredmodel_delete", args=[MeasuredModel.objects.get().pk])
    assert operator.post(url, {"post": "yes"}).status_code == 302
    assert not Familiarity.objects.exists()


@pytest.fixture
def posts(tmp_path, fruit, apples):
    later_version(apples, 3, description="Reworded")
    later_version(apples, 2, description="About apples")
    (tmp_path / "posts/apples").mkdir(parents=True)
    return tmp_path / "posts"


def test_documents_follow_the_earliest_description_and_what_is_left_out_is_named(posts):
    files = {
        "2.TXT": "\ufeffTwo\r\nlines",
        "1.md": "One",
        "3.md": " ",
        "4.pdf": "%",
        "._1.md": "\0",
    }
    for name, text in files.items():
        (posts / "apples" / name).write_bytes(text.encode())
    (posts / "pears").mkdir()
    (posts / "plums").mkdir()
    corpus = gather_documents(suite_id="fruit", folder=posts)
    assert corpus.documents == {"apples": ["About apples", "One", "Two\nlines"]}
    assert corpus.undescribed == 1
    assert [each.removeprefix(f"Left out {posts}/") for each in corpus.warnings] == [
        "apples/3.md: it is empty.",
        "apples/4.pdf: it is not a .md or .txt file.",
        "pears: that competition has no description.",
        "plums: no competition has that id.",
    ]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ([], "no document for these competitions. Lay them out like .*/apples/post.md"),
        ([b"caf\xe9"], "0.md is not UTF-8"),
        ([b"x" * (16 * 1024**2 + 1)], "0.md is larger than 16 MiB"),
        ([b"x"] * 101, "101 files. Keep 100 at most"),
    ],
    ids=["none", "encoding", "large", "many"],
)
def test_documents_that_cannot_be_used_are_refused(posts, files, said):
    for number, content in enumerate(files):
        (posts / f"apples/{number}.md").write_bytes(content)
    with pytest.raises(CannotMeasure, match=said):
        gather_documents(folder=posts)


def test_a_wrong_suite_or_folder_or_a_site_without_descriptions_is_refused(fruit, tmp_path):
    with pytest.raises(CannotMeasure, match=r"no suite froot\. Choose from fruit"):
        gather_documents(suite_id="froot")
    with pytest.raises(CannotMeasure, match="`medalboard prepare` fetches them"):
        gather_documents()
    CompetitionVersion.objects.update(description="Fruit")
    with pytest.raises(CannotMeasure, match="nowhere cannot be read as a folder"):
        gather_documents(folder=tmp_path / "nowhere")


@pytest.mark.parametrize(("offered", "device"), [("GPU-here", "cpu"), ("GPU-elsewhere", None)])
def test_a_model_is_not_loaded_on_a_gpu_that_agents_are_given(monkeypatch, offered, device):
    here = [Gpu("GPU-here", "A10", 24_000)]
    monkeypatch.setattr("webapp.contamination.services.working_gpus", lambda: here)
    Worker.objects.create(name="gpu-host", gpus=[asdict(Gpu(offered, "A10", 24_000))])
    assert default_device() == device
