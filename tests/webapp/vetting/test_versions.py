"""New versions, retiring, known issues and suites."""

import io
import tarfile

import pytest
from django.core.exceptions import ValidationError

from benchmark import catalog
from benchmark.upstream.checkout import Checkout
from tests import needs
from tests.drafts import FACTS, RECIPE, Flow, file_of
from webapp.competitions.catalog import load_catalog
from webapp.competitions.importing import import_checkout
from webapp.competitions.models import CompetitionVersion, InstalledData, Suite
from webapp.submissions import launching
from webapp.vetting.models import Draft


@pytest.fixture
def first(flow, reviewer):
    return flow.fill().publish(reviewer)


@pytest.fixture
def next_flow(first, operator, work):
    return Flow.based_on(first, operator, work)


def row_of(version):
    return CompetitionVersion.objects.values().get(pk=version.pk)


def build(operator, versions, id="mine"):
    sent = {"id": id, "title": "Mine", "versions": [version.pk for version in versions]}
    return operator.post("/staff/suites/new/", sent)


def test_a_version_must_differ_from_its_base(next_flow):
    assert "all unchanged" in next_flow.to_review()


def test_new_data_makes_a_new_version_and_leaves_the_first_whole(first, next_flow, reviewer):
    before = row_of(first), sorted(first.data.prepared_dir.rglob("*"))
    next_flow.prepare(RECIPE + "drop: [sun]")
    second = next_flow.publish(reviewer)
    assert second.number == 2
    assert second.data_digest != first.data_digest
    assert "sun" not in (second.data.public_dir / "train.csv").read_text()
    assert (row_of(first), sorted(first.data.prepared_dir.rglob("*"))) == before


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ("drop: [sun]", "passed"),
        ("renumber_ids: true", "passed"),
        ("split: {seed: 1}", "failed"),
        ("split: {seed: 1}\nrenumber_ids: true", "failed"),
        ("split: {test_fraction: 0.05}", "failed"),
        ("split: {seed: 1}\ndrop: [rain, sun]", "failed"),
        ("split: {seed: 1}\ndrop: [rain, sun]\nrenumber_ids: true", "unchecked"),
    ],
)
def test_a_new_split_that_gives_another_versions_answers_away_fails(next_flow, change, verdict):
    next_flow.prepare(RECIPE + change)
    next_flow.send("checks", do="run")
    found = {each["check"]: each["verdict"] for each in next_flow.draft.findings}
    assert found["other-versions"] == verdict


def test_every_version_of_a_competition_has_the_same_secret_seed(first, next_flow):
    assert next_flow.draft.secret_seed == first.draft.secret_seed != ""


def test_a_new_version_can_go_back_to_its_bases_data(first, next_flow):
    assert "Go back to the data" not in next_flow.page("data")
    assert "Go back to the data" in next_flow.upload("id,crop\na,1\n")
    next_flow.send("data", do="keep")
    assert next_flow.draft.data.digest == first.data_digest
    assert list(next_flow.draft.folder.iterdir()) == []


def test_approving_a_version_does_not_undo_a_correction_made_meanwhile(
    first, operator, reviewer, work
):
    url = "/staff/competitions/orchards/"
    operator.post(url, FACTS | {"do": "facts", "is_downloadable": "on"})
    flow = Flow(
        operator, work, operator.post(f"/staff/versions/{first.pk}/draft/").url.split("/")[3]
    )
    flow.send("facts", **FACTS | {"category": "Fruit"}, changes="Squared.", is_downloadable="on")
    flow.send("grader", metric="rmse")
    operator.post(url, FACTS | {"do": "facts", "licence": "Withdrawn"})
    now = flow.publish(reviewer).competition
    assert (now.is_downloadable, now.licence, now.category) == (False, "Withdrawn", "Fruit")


def test_an_entry_can_be_launched_on_a_named_version(apples, owner, agent):
    second = CompetitionVersion.objects.create(**row_of(apples) | {"id": None, "number": 2})
    InstalledData.objects.create(version=second, location=apples.data.location, checksums={})

    def launch(key):
        sent = {"agent": agent.pk, "competitions": [key], "seeds": 1}
        return owner.post("/api/v1/entries/", sent, content_type="application/json").json()

    assert launch("apples@2")["runs"] == [second.runs.get().pk]
    assert "no version 3 of apples" in launch("apples@3")["detail"]


def test_discarding_a_new_version_leaves_its_bases_files(first, next_flow):
    next_flow.upload("id,crop\na,1\n")
    assert "Delete its files" in next_flow.send("review", do="reject", reason="No.")
    assert "Delete its files" not in next_flow.send("review", do="clear")
    assert first.data.answers_path.is_file()
    assert list(first.draft.folder.glob("*/raw/train.csv"))


def test_chosen_lines_are_declared_to_visitors(next_flow, reviewer, client):
    next_flow.send("field", do="lines", gold=0.1, silver=0.2, bronze=0.3, median=0.4)
    second = next_flow.publish(reviewer)
    page = client.get(second.get_absolute_url()).text
    assert (second.gold, second.median) == (0.1, 0.4)
    assert "Operators chose these medal lines" in page
    assert "Something is corrected." in page


def test_a_version_that_shares_a_folder_is_downloaded_with_its_own_description(
    first, next_flow, reviewer, client
):
    next_flow.send("facts", **FACTS, changes="Clearer.", is_downloadable="on")
    next_flow.send("description", description="Clearer words.")
    next_flow.publish(reviewer)
    for number, text in ((1, first.description), (2, "Clearer words.")):
        url = "/competitions/orchards/data"
        assert client.get(f"{url}/description.md?version={number}").getvalue() == text.encode()
        whole = io.BytesIO(client.get(f"{url}.tar?version={number}").getvalue())
        with tarfile.open(fileobj=whole) as archive:
            assert archive.extractfile("orchards/description.md").read() == text.encode()


def test_facts_can_be_corrected_but_never_the_complexity(first, next_flow, operator, reviewer):
    next_flow.send("facts", **FACTS | {"complexity": "high"}, changes="Squared.")
    next_flow.send("grader", metric="rmse")
    next_flow.publish(reviewer)
    sent = FACTS | {"do": "facts", "title": "Orchards", "complexity": "high"}
    page = operator.post("/staff/competitions/orchards/", sent, follow=True)
    competition = page.context["competition"]
    assert (competition.title, competition.complexity) == ("Orchards", "low")
    assert "Title: Orchards" in page.text


def test_a_catalog_competition_gets_a_version_that_an_import_leaves_alone(
    operator, reviewer, work, in_process
):
    load_catalog()
    checkout, data = Checkout(needs.shared("mlebench/checkout")), needs.shared("mlebench/data")
    import_checkout(checkout, data_dir=data)
    base = CompetitionVersion.objects.get(competition_id="spaceship-titanic", number=1)
    flow = Flow.based_on(base, operator, work)
    assert flow.draft.thresholds == base.thresholds
    flow.set_field([1 - rank / 200 for rank in range(1, 51)])
    flow.send("description", description="Shorter.")
    second = flow.publish(reviewer)
    assert second.data.answers_path == base.data.answers_path
    assert "Shorter." not in (base.data.public_dir / "description.md").read_text()
    before = row_of(second)
    import_checkout(checkout, data_dir=data)
    load_catalog()
    assert row_of(second) == before


def test_a_retired_version_takes_nothing_new_and_keeps_its_board(
    fruit, apples, upload, operator, owner, agent, client
):
    upload(apples, 1)
    url = "/staff/competitions/apples/"
    assert "required" in operator.post(url, {"do": "retire-1", "reason": ""}).text
    operator.post(url, {"do": "retire-1", "reason": "Its labels are online."})
    again = operator.post(url, {"do": "retire-1", "reason": "Too."}, follow=True)
    assert "retired already" in again.text
    page = client.get("/competitions/apples/").text
    assert "Its labels are online." in page
    assert "mine" in page
    assert "Apples" not in owner.get("/submit/").text
    sent = {"name": "x", "competition": "apples", "file": file_of("s.csv", "id,y")}
    assert "retired" in owner.post("/api/v1/submissions/", sent).json()["detail"]
    with pytest.raises(ValidationError, match="retired apples"):
        launching.launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[1])
    operator.post(url, {"do": "reinstate-1", "reason": "They are not."})
    assert client.get("/api/v1/competitions/apples/").json()["open"]


def test_retiring_the_first_version_makes_the_next_the_default(
    first, next_flow, operator, reviewer, client
):
    next_flow.send("grader", metric="rmse")
    next_flow.publish(reviewer)
    assert client.get("/api/v1/competitions/orchards/").json()["metric"] == "MAE"
    operator.post("/staff/competitions/orchards/", {"do": "retire-1", "reason": "Replaced."})
    assert Draft.objects.get(version=first).state == "retired"
    assert client.get("/api/v1/competitions/orchards/").json()["metric"] == "RMSE"
    assert client.get("/competitions/orchards/").context["version"].number == 2
    first.refresh_from_db()
    assert client.get(first.get_absolute_url()).context["version"].number == 1


def test_a_known_issue_shows_wherever_the_competition_does(
    fruit, apples, pears, upload, operator, owner, agent, no_engine
):
    run = upload(apples, 1)
    upload(pears, 1)
    urls = [
        "/competitions/",
        "/competitions/?format=csv",
        "/competitions/apples/",
        "/suites/fruit/",
        "/suites/fruit/charts/",
        f"/suites/fruit/compare/?entry={run.entry_id}",
        f"/suites/fruit/compare/?entry={run.entry_id}&format=csv",
        f"/entries/{run.entry_id}/",
        f"/entries/{run.entry_id}/?format=csv",
        f"/runs/{run.pk}/",
        "/submit/",
        f"/agents/{agent.pk}/",
        "/api/v1/competitions/apples/",
        "/api/v1/suites/fruit/",
        f"/api/v1/runs/{run.pk}/",
    ]

    def showing():
        marks = ("bad-split", catalog.KNOWN_ISSUES["bad-split"][:30])
        return [url for url in urls if any(mark in owner.get(url).text for mark in marks)]

    assert showing() == []
    sent = {"do": "issue", "kind": "bad-split", "note": "<b>Rows</b> repeat."}
    operator.post("/staff/competitions/apples/", sent)
    assert showing() == urls
    assert "&lt;b&gt;Rows&lt;/b&gt; repeat." in owner.get("/competitions/apples/").text
    CompetitionVersion.objects.filter(pk=apples.pk).update(mended_issue="bad-split")
    assert showing() == []
    operator.post("/staff/competitions/apples/", sent | {"kind": "leak"})
    assert owner.get("/api/v1/competitions/apples/").json()["known_issue"] == "leak"


def test_the_clean_suite_leaves_out_leaks_and_public_sources_only():
    load_catalog()
    whole, clean = (
        {version.competition_id: version.known_issue for version in suite.versions.all()}
        for suite in (Suite.objects.get(pk="mlebench"), Suite.objects.get(pk="mlebench-clean"))
    )
    left_out = sorted(issue for name, issue in whole.items() if name not in clean)
    assert left_out == ["leak"] * 4 + ["public-source"]


def test_a_new_suites_board_has_the_entries_that_cover_it(
    apples, pears, upload, operator, client, work, monkeypatch
):
    monkeypatch.setattr("webapp.vetting.suites.ENTRIES_PER_STEP", 1)
    for name in ("one", "two"):
        upload(apples, 1, name=name)
        upload(pears, 9, name=name)
    upload(apples, 1, name="half")
    assert build(operator, [apples, pears]).url == "/suites/mine/"
    page = client.get("/suites/mine/").text
    assert ("still being added" in page, "No entry covers" in page) == (True, False)
    for _ in range(4):
        work()
    assert "still being added" not in client.get("/suites/mine/").text
    rows = client.get("/api/v1/suites/mine/leaderboard/").json()["results"]
    assert [(row["name"], row["any_medal"]["mean"]) for row in rows] == [("one", 50), ("two", 50)]


def test_a_suite_is_frozen_even_after_its_removal(apples, pears, operator, owner, agent):
    build(operator, [apples])
    assert "keeps its meaning" in build(operator, [pears]).text
    operator.post("/staff/suites/mine/remove/")
    assert not Suite.objects.exists()
    assert "keeps its meaning" in build(operator, [pears]).text
    assert "bundled suites" in build(operator, [pears], id="mlebench-2").text
    build(operator, [pears], id="used")
    launching.launch_entry(owner=owner.user, agent=agent, suite=Suite.objects.get(), seeds=[1])
    assert "can go" in operator.post("/staff/suites/used/remove/", follow=True).text
    assert Suite.objects.exists()


def test_a_suite_has_one_version_of_a_competition(apples, operator):
    second = CompetitionVersion.objects.create(**row_of(apples) | {"id": None, "number": 2})
    assert "only one version of apples" in build(operator, [apples, second]).text
    sent = {"id": "mine", "title": "Mine", "versions": "9" * 30}
    assert "does not exist" in operator.post("/staff/suites/new/", sent).text


def test_building_from_a_suite_names_its_retired_versions(apples, pears, operator):
    build(operator, [apples, pears])
    CompetitionVersion.objects.filter(pk=pears.pk).update(retired_at="2025-01-01T00:00Z")
    page = operator.get("/staff/suites/new/?from=mine").text
    assert ("left out: Pears, version 1." in page, page.count(" checked")) == (True, 1)
