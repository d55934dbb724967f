"""Sorting, filtering, charts, comparison and exports, on the real catalog."""

import csv
import html
import json
import re
from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmark import catalog
from tests.fields import made_up_results
from webapp.boards import views
from webapp.boards.comparison import DIFFERENT_LIMITS, UNKNOWN_LIMITS
from webapp.boards.models import Standing
from webapp.competitions.catalog import load_catalog
from webapp.entries.models import Entry
from webapp.submissions.reports import import_results

BOARD = "/api/v1/suites/mlebench/leaderboard/"


def add(number, seeds=3, **details):
    results = made_up_results(number, seeds=seeds)
    entry, _ = import_results(key=f"k{number}", name=f"n{number}", results=results)
    Entry.objects.filter(pk=entry.pk).update(**details)
    return entry


@pytest.fixture(scope="module")
def entries(module_db):
    load_catalog()
    return [
        add(1, scaffold="A", model="x", time_limit_s=3600, cost_usd=2, dated=date(2025, 3, 1)),
        add(2, scaffold="A", model="y", source_url="https://example.org", dated=date(2025, 1, 1)),
        add(3, seeds=4, scaffold="B", model="y", time_limit_s=7200, dated=date(2025, 2, 1)),
    ]


def names_on(page):
    return re.findall(r'class="name"><a href="/entries/\d+/">(n\d+)<', page)


def figure(page, name):
    return json.loads(re.search(rf'<script id="{name}"[^>]*>(.*?)</script>', page)[1])


def medal_shares(number, seeds=3):
    """By competition, straight from the scores."""
    shares = dict.fromkeys(catalog.suites()["mlebench"].versions, 0)
    for result in made_up_results(number, seeds=seeds):
        shares[result.competition_id] += 100 * bool(result.thresholds.medal(result.score)) / seeds
    return shares


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("scaffold=A", {"n1", "n2"}),
        ("scaffold=A&model=y", {"n2"}),
        ("open_source=true", {"n2"}),
        ("provenance=imported", {"n1", "n2", "n3"}),
        ("track=local", set()),
    ],
)
def test_filters_hold_on_every_board(client, entries, query, expected):
    for url in ("/suites/mlebench/", "/competitions/AI4Code/"):
        assert set(names_on(client.get(f"{url}?{query}").text)) == expected
        assert {
            row["name"] for row in client.get(f"{url}?{query}&format=json").json()["results"]
        } == expected
        assert {
            row["name"] for row in client.get(f"/api/v1{url}leaderboard/?{query}").json()["results"]
        } == expected


def test_sorting_reorders_the_rows_but_not_the_ranks(client, entries):
    rows = client.get(BOARD).json()["results"]
    for key in ("low", "high", "gold", "valid", "percentile"):
        ascending = client.get(f"{BOARD}?sort={key}").json()["results"]
        assert [row[key]["mean"] for row in ascending] == sorted(row[key]["mean"] for row in rows)
        assert sorted(ascending, key=lambda row: row["rank"]) == rows
    assert names_on(client.get("/suites/mlebench/?sort=-date").text) == ["n1", "n3", "n2"]
    for row in rows:
        assert row["best_rank"] <= row["rank"] <= row["worst_rank"]
        assert row["interval"]["low"] < row["any_medal"]["mean"] < row["interval"]["high"]


@pytest.mark.parametrize(
    "url", ["/suites/mlebench/", "/suites/mlebench/charts/", "/competitions/AI4Code/"]
)
def test_a_page_says_when_its_rows_had_different_or_unknown_limits(client, entries, url):
    def warnings(query=""):
        page = client.get(f"{url}?{query}").text
        return [each for each in (DIFFERENT_LIMITS, UNKNOWN_LIMITS) if each in page]

    assert warnings() == [DIFFERENT_LIMITS]
    assert warnings("model=x") == []
    assert warnings("scaffold=A") == [UNKNOWN_LIMITS]
    Entry.objects.update(time_limit_s=None)  # as they come from upstream
    assert warnings() == [UNKNOWN_LIMITS]
    Entry.objects.update(time_limit_s=60, hardware="1 × A10")
    assert warnings() == []


def test_a_row_shows_the_published_decimals_and_a_known_cost(client, entries):
    page = client.get("/suites/mlebench/").text
    assert f">{sum(medal_shares(1).values()) / 75:.2f}<" in page
    assert re.findall(r"\$[\d.]+ a run", page) == ["$2.00 a run"]


def test_the_complexity_chart_agrees_with_the_board_when_seeds_differ_by_part(client, entries):
    more = made_up_results(2, seeds=2, suite="mlebench-lite")
    entry, _ = import_results(key="u", name="u", results=made_up_results(1) + more)
    [lite] = [
        row
        for row in client.get("/api/v1/suites/mlebench-lite/leaderboard/").json()["results"]
        if row["seeds"] == 5
    ]
    page = client.get(f"/suites/mlebench/charts/?entry={entry.pk}").text
    assert figure(page, "by-complexity")["data"][0]["x"][0] == lite["any_medal"]["mean"]


def test_the_differences_and_pass_at_k_can_be_downloaded(client, entries):
    def linked(page):
        link = re.search(r'href="([^"]*format=json[^"]*)"', client.get(page).text)[1]
        return client.get(page.partition("?")[0] + html.unescape(link)).json()["results"]

    query = f"?entry={entries[2].pk}&entry={entries[0].pk}"
    [pairing] = client.get(f"/api/v1/suites/mlebench/compare/{query}").json()["results"]
    assert linked(f"/suites/mlebench/compare/{query}") == [
        {
            **pairing,
            "reference": entries[2].pk,
            "reference_name": "n3",
            "reference_open_network": False,
        }
    ]
    curve = client.get(f"/api/v1/entries/{entries[2].pk}/pass-at-k/").json()["results"]
    assert linked(f"/suites/mlebench/charts/?entry={entries[2].pk}") == [
        {"entry": entries[2].pk, "name": "n3", **point, "open_network": False} for point in curve
    ]


def test_a_large_field_is_drawn_from_its_first_place_to_its_last_in_few_points(client, apples):
    apples.field_scores, apples.field_size = list(range(1, 9001)), 9000
    apples.save()
    curve = figure(client.get("/competitions/apples/").text, "field")["data"][0]
    assert curve["x"] == curve["y"]
    assert (curve["x"][:100], curve["x"][-1]) == (list(range(1, 101)), 9000)
    assert len(curve["x"]) < 700


def test_pages_continue_the_ranks_and_an_export_has_every_row(client, entries, monkeypatch):
    monkeypatch.setattr(views, "PAGE_ROWS", 2)
    for url in ("/suites/mlebench/", "/competitions/AI4Code/"):
        exported = list(csv.DictReader(client.get(f"{url}?format=csv&page=2").text.splitlines()))
        pages = [client.get(f"{url}?page={number}").text for number in (1, 2)]
        assert [*map(names_on, pages)] == [
            [row["name"] for row in part] for part in (exported[:2], exported[2:])
        ]
        assert f"<b>{exported[2]['rank']}</b>" in pages[1]


def test_the_charts_show_what_the_scores_say(client, entries):
    page = client.get(f"/suites/mlebench/charts/?entry={entries[2].pk}").text
    shares, listed = medal_shares(3, seeds=4), catalog.competitions()
    assert figure(page, "heat-map")["data"][0]["z"] == [sorted(shares.values(), reverse=True)]
    by_split = [
        [shares[id_] for id_ in shares if listed[id_].split == split]
        for split in ("low", "medium", "high")
    ]
    assert figure(page, "by-complexity")["data"][0]["x"] == pytest.approx(
        [sum(each) / len(each) for each in by_split]
    )
    tabular = [shares[id_] for id_ in shares if listed[id_].category == "Tabular"]
    categories = figure(page, "by-category")
    row = categories["layout"]["yaxis"]["ticktext"].index(f"Tabular ({len(tabular)})")
    assert categories["data"][0]["x"][row] == pytest.approx(sum(tabular) / len(tabular))

    rates = [Standing.objects.get(suite="mlebench", entry=each).any_medal for each in entries]
    best_so_far = figure(page, "by-date")["data"][0]["y"]
    assert (best_so_far[0], best_so_far[-1], sorted(best_so_far)) == (
        rates[1],
        max(rates),
        best_so_far,
    )
    assert sorted(figure(page, "by-hours")["data"][0]["x"]) == [1, 2]
    [cost] = figure(page, "by-cost")["data"]
    assert (cost["x"], cost["y"]) == ([2], [rates[0]])  # an unknown cost is not zero


def test_a_comparison_pairs_each_entry_with_the_first(client, entries):
    query = f"?entry={entries[2].pk}&entry={entries[0].pk}"
    [pairing] = client.get(f"/api/v1/suites/mlebench/compare/{query}").json()["results"]
    gaps = [
        round(mine - theirs, 6)
        for mine, theirs in zip(medal_shares(1).values(), medal_shares(3, 4).values(), strict=True)
    ]
    assert pairing["difference"] == pytest.approx(sum(gaps) / 75, abs=1e-5)
    assert (pairing["ahead"], pairing["behind"]) == (
        sum(g > 0 for g in gaps),
        sum(g < 0 for g in gaps),
    )
    assert pairing["low"] < pairing["difference"] < pairing["high"]
    assert (
        f"{abs(pairing['difference']):.2f}" in client.get(f"/suites/mlebench/compare/{query}").text
    )
    assert len(client.get(f"/suites/mlebench/compare/{query}&format=json").json()["results"]) == 150


def test_the_field_chart_places_entries_on_the_human_curve(client, entries):
    curve, *_, last = figure(client.get("/competitions/AI4Code/?model=x").text, "field")["data"]
    assert (curve["x"][0], curve["x"][-1], curve["y"][0]) == (1, 1025, 0.9232)
    best = max(r.score or 0 for r in made_up_results(1) if r.competition_id == "AI4Code")
    assert last["y"] == [best]
    assert last["x"][0] <= curve["x"][curve["y"].index(best)]


def test_an_entrys_export_has_every_run_behind_its_figures(client, entries):
    runs = client.get(f"/entries/{entries[0].pk}/?format=json").json()["results"]
    rate = 100 * sum(run["medal"] is not None for run in runs) / 225
    assert len(runs) == 225
    assert Standing.objects.get(suite="mlebench", entry=entries[0]).any_medal == pytest.approx(rate)


def test_competitions_are_searched_by_all_of_their_words(client, entries):
    found = client.get("/competitions/?q=RSNA+probabilistic&format=json").json()["results"]
    assert [row["id"] for row in found] == ["rsna-breast-cancer-detection"]
    assert len(client.get("/competitions/?suite=mlebench-high&format=json").json()["results"]) == 15
    assert "No competition matches" in client.get("/competitions/?q=%00%25").text


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/suites/mlebench/?sort=--x&page=zz&model=%00&provenance=%27", 200),
        ("/suites/mlebench-dev/charts/", 200),
        ("/suites/mlebench-dev/compare/?format=csv", 200),
        ("/suites/mlebench/compare/?entry=999999", 200),
        ("/suites/mlebench/compare/?entry=x", 400),
        ("/suites/mlebench/charts/?entry=" + "9" * 30, 400),
        ("/competitions/AI4Code/?version=x", 404),
        ("/api/v1/suites/mlebench/compare/?entry=999998&entry=999999", 400),
        (f"{BOARD}?sort=nothing", 400),
        ("/scoring/", 200),
    ],
)
def test_an_odd_address_gets_a_page_not_a_crash(client, entries, url, status):
    assert client.get(url).status_code == status


def test_each_page_makes_the_same_few_queries_however_many_entries(client, entries):
    expected = {
        "/suites/mlebench/": 6,
        BOARD: 3,
        "/competitions/AI4Code/": 5,
        "/api/v1/competitions/AI4Code/leaderboard/": 3,
        "/competitions/": 2,
        "/api/v1/competitions/": 3,
        "/api/v1/entries/": 3,
        f"/entries/{entries[0].pk}/": 19,
        "/suites/mlebench/compare/": 11,
        f"/suites/mlebench/charts/?entry={entries[0].pk}": 10,
    }
    for numbers in ([], [4, 5, 6]):
        for number in numbers:
            add(number)
        counts = {}
        for url in expected:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url).status_code == 200
            counts[url] = len(queries)
        assert counts == expected


def test_a_new_entry_leaves_the_others_standings_untouched(entries):
    before = list(Standing.objects.order_by("pk").values())
    add(4)
    assert list(Standing.objects.order_by("pk").values())[: len(before)] == before
