"""A suite's analysis, on the published results and on entries made here."""

import csv
import statistics
from dataclasses import replace

import pytest

from benchmark import catalog
from benchmark.catalog import published
from tests.fields import made_up_results
from webapp.boards.published import load_published
from webapp.boards.standings import refresh_standings
from webapp.competitions.catalog import load_catalog
from webapp.entries.models import Entry
from webapp.submissions.reports import import_results

TABLES = ("progress", "leaders", "leak-free", "difficulty", "ablations")
COMPETITIONS = list(catalog.suites()["mlebench"].versions)
FAIR = [each for each in published.results().values() if not each.test_feedback]
COUNTED = [each for each in FAIR if each.experiment]


@pytest.fixture
def _published():
    load_catalog()
    load_published()


def table(client, name, suite="mlebench", **query):
    url = f"/api/v1/suites/{suite}/{name}/"
    return client.get(url, {"page_size": 100, **query}).json()["results"]


def rate(result, competitions):
    tallies = map(result.experiment.tally, competitions)
    return statistics.fmean(100 * medals / runs for runs, medals in tallies)


def enter_winner(name, *, dated=True):
    """It wins every competition, so it would change every table."""
    results = [
        replace(each, score=catalog.competitions()[each.competition_id].percentiles[0])
        for each in made_up_results(1, seeds=1)
    ]
    results = results if dated else [replace(each, created_at=None) for each in results]
    return import_results(key=name, name=name, results=results)[0]


@pytest.mark.usefixtures("_published")
def test_the_published_field(client):
    progress = table(client, "progress")
    assert sorted((row["date"], row["any_medal"]) for row in progress) == sorted(
        (each.date.isoformat(), each.any_medal["all"].mean) for each in FAIR
    )
    records = [(row["date"], row["any_medal"]) for row in progress if row["record"]]
    assert (records[0], records[-1]) == (("2024-10-08", 17.12), ("2026-02-23", 64.44))
    for row in progress:
        earlier = [each["any_medal"] for each in progress if each["date"] <= row["date"]]
        assert row["best_so_far"] == max(earlier)

    leaders = table(client, "leaders")
    verdicts = {row["name"]: row["verdict"] for row in leaders}
    assert verdicts.keys() == {each.name for each in FAIR}
    assert [row["verdict"] for row in leaders[:3]] == ["untested", "reference", "unclear"]
    assert {verdicts[each.name] for each in FAIR if not each.experiment} == {"untested"}
    assert verdicts[COUNTED[-1].name] == "behind"
    [paired] = table(client, "compare", entry=[row["entry"] for row in leaders[1:3]])
    assert (paired["low"], paired["high"]) == (leaders[2]["low"], leaders[2]["high"])

    clean = [id_ for id_ in COMPETITIONS if not catalog.has_leak(id_)]
    rates = {each.name: round(rate(each, clean), 6) for each in COUNTED}
    rows = table(client, "leak-free")
    assert (len(clean), len(rows)) == (44, len(FAIR))
    for row in rows:
        expected = rates.get(row["name"])
        assert row["without_leaks"] == pytest.approx(expected)
        rank = expected and 1 + sum(each > expected for each in rates.values())
        assert row["rank_without_leaks"] == rank
    assert (rows[1]["rank"], rows[1]["rank_with_leaks"]) == (2, 1)

    rows = table(client, "difficulty")
    assert len(rows) == 75
    for row in rows:
        found = [rate(each, [row["competition"]]) for each in COUNTED]
        assert row["any_medal"] == pytest.approx(statistics.fmean(found))
        status = "saturated" if min(found[:10]) == 100 else "contested" if any(found) else "unwon"
        is_won_by_famou = row["competition"].startswith(("osic", "uw-madison"))
        assert row["status"] == ("contested" if is_won_by_famou else status)
    assert {row["status"] for row in rows} == {"saturated", "contested", "unwon"}

    without_famou = table(client, "difficulty", open_source="true")
    assert all((row["status"] == "unwon") == (row["medallists"] == 0) for row in without_famou)

    page = client.get("/suites/mlebench/analysis/").text
    assert "has the highest rate, but cannot be tested" in page
    assert "Disarray" not in page.partition('class="stats')[2]
    for name in TABLES:
        url = f"/suites/mlebench/analysis/?table={name}&format="
        rows = client.get(f"{url}json").json()["results"]
        assert rows == table(client, name) != []
        header, *lines = csv.reader(client.get(f"{url}csv").text.splitlines())
        assert (header, len(lines)) == (list(rows[0]), len(rows))


@pytest.mark.usefixtures("_published")
def test_an_entry_counts_beside_the_published_ones_only_while_it_is_ranked(client):
    def tables():
        return [table(client, name, "mlebench-high") for name in TABLES[:4]]

    before = tables()
    entry = enter_winner("<b>Winner</b>")
    progress, leaders, leak_free, difficulty = tables()
    assert [row["date"] for row in progress if row["entry"] == entry.pk] == [
        made_up_results(1, seeds=1)[0].created_at.date().isoformat()
    ]
    assert (leaders[0]["entry"], leaders[0]["verdict"]) == (entry.pk, "reference")
    assert "behind" not in {row["verdict"] for row in leaders if row["difference"] is None}
    assert (leak_free[0]["without_leaks"], leak_free[0]["rank_without_leaks"]) == (100, 1)
    assert "unwon" not in {row["status"] for row in difficulty}
    assert "<b>Winner" not in client.get("/suites/mlebench-high/analysis/").text
    assert table(client, "difficulty", "mlebench-high", provenance="published") == before[3]

    states = dict.fromkeys(("is_private", "is_hidden", "is_sealed"), False)
    for state in states:
        Entry.objects.filter(pk=entry.pk).update(**states | {state: True})
        refresh_standings(entry.pk)
        assert tables() == before, state


@pytest.mark.usefixtures("_published")
def test_an_undated_import_is_no_record_and_the_published_results_can_be_off(client, settings):
    settings.PUBLISHED_RESULTS = False
    enter_winner("Undated", dated=False)
    assert table(client, "progress") == table(client, "ablations") == []
    assert [row["name"] for row in table(client, "leaders")] == ["Undated"]
    assert "Left out: 1 whose reports have no date" in client.get("/suites/mlebench/analysis/").text
    assert client.get("/suites/mlebench/charts/").context["by_date"] is None
    [row], [entry] = table(client, "leaderboard"), client.get("/api/v1/entries/").json()["results"]
    assert row["is_undated"] is entry["is_undated"] is True


def test_a_small_suite_says_that_it_tells_no_one_apart(client, fruit, apples, pears, upload):
    url = "/suites/fruit/analysis/"
    assert "No entry covers this suite yet" in client.get(url).text
    assert client.get(f"{url}?table=leaders&format=csv").text.startswith("rank,entry,name,")
    assert client.get(f"{url}?table=other&format=csv").status_code == 400
    for version in (apples, pears):
        upload(version, 1, name="good"), upload(version, 9, name="bad")
    page = client.get(url).text
    assert "no two entries can be told apart" in page
    assert "Clearly" not in page
    assert "Without the leaks" not in page

    apples.competition.known_issue = "leak"
    apples.competition.save()
    assert "1 of the 2 competitions has a known leak" in client.get(url).text
