"""MLE-bench's published results on the boards, and the imports that replace them."""

import csv
import dataclasses
import io
import json
from datetime import date
from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.utils import timezone

from benchmark import catalog
from benchmark.catalog import published
from benchmark.upstream.reports import Result, report_json
from tests import needs
from tests.fields import made_up_results
from webapp.boards.models import Standing
from webapp.boards.published import NO_COUNTS, load_published
from webapp.boards.standings import rebuild_standings, refresh_standings
from webapp.competitions.catalog import load_catalog
from webapp.entries.models import Entry, Provenance, Run, RunState, Track
from webapp.review.moderation import set_hidden
from webapp.submissions.grading import grade_run
from webapp.submissions.lifecycle import move_run
from webapp.submissions.reports import import_experiments, import_results

LEADER = "Famou-Agent 2.0 (Gemini-3-Pro-Preview)"
SPOOKY = "spooky-author-identification"


@pytest.fixture(scope="module", autouse=True)
def _published(django_db_setup, django_db_blocker):
    """Loaded once, in a transaction around those of the tests."""
    with django_db_blocker.unblock(), transaction.atomic():
        load_catalog()
        load_published()
        yield
        transaction.set_rollback(True)


def get(client, path, **query):
    response = client.get(f"/api/v1/{path}", query)
    assert response.status_code == 200, response.content
    return response.json()["results"]


def board(client, suite="mlebench", **query):
    rows = get(client, f"suites/{suite}/leaderboard/", **query)
    by_name = {row["name"]: row for row in rows}
    assert len(by_name) == len(rows)
    return by_name


def pk(name):
    return Entry.objects.get(name=name, provenance="published").pk


def results_of(experiment_id):
    """Undated reports with an experiment's medals."""
    experiment = published.experiments()[experiment_id]
    results = []
    for id_ in catalog.suites()["mlebench"].versions:
        listed = catalog.competitions()[id_]
        for seed in range(experiment.reported(id_)):
            score = listed.percentiles[0] if seed < experiment.tally(id_).medals else None
            results.append(Result(id_, True, score, listed.thresholds, None, ""))
    return results


def import_as(experiment_id, key="upload:1"):
    return import_results(key=key, name="Reports", results=results_of(experiment_id))[0]


@pytest.mark.parametrize(("suite", "split"), published.SUITE_SPLITS.items())
def test_each_board_has_exactly_the_published_figures(client, suite, split):
    rows = board(client, suite)
    assert len(rows) == 30
    for result in published.results().values():
        row = rows[result.name]
        assert result.agent in row["name"]
        assert row["provenance"] == "published"
        assert row["any_medal"] == dataclasses.asdict(result.any_medal[split])
        assert (row["padded"], row["dated"]) == (split in result.padded, str(result.date))
        assert [row[name] for name in ("gold", "valid", "made", "percentile")] == [None] * 4
        assert (row["rank"] is None) == row["test_feedback"] == bool(result.test_feedback)
        if result.experiment:
            assert row["interval"]["low"] <= row["any_medal"]["mean"] <= row["interval"]["high"]
    assert set(list(rows)[-2:]) == {"Disarray", "LoongFlow"}
    assert not Run.objects.exists()


def test_they_are_on_no_other_suite_and_the_front_page_opens_on_them(client):
    assert set(Standing.objects.values_list("suite", flat=True)) == set(published.SUITE_SPLITS)
    page = client.get("/")
    assert page.context["suite"].pk == "mlebench"
    text = page.text.partition("<tbody>")[2]
    assert text.index("MLAB") < text.index("feedback from the test set") < text.index("Disarray")


def test_an_entry_without_counts_is_ranked_but_never_tested(client):
    rows = board(client)
    leader, second, last = rows[LEADER], rows["AIBuildAI"], rows["MLAB"]
    assert (leader["rank"], second["rank"], last["rank"]) == (1, 2, 28)
    assert [leader[name] for name in ("interval", "best_rank", "worst_rank")] == [None] * 3
    assert leader["seeds"] == 0
    assert "cannot be tested" in leader["note"]
    assert (second["best_rank"], last["worst_rank"]) == (1, 28)
    ahead = [
        row
        for row in rows.values()
        if row["rank"] and row["interval"] and row["interval"]["low"] > last["interval"]["high"]
    ]
    assert last["best_rank"] == 1 + len(ahead)

    for pair in ([LEADER, "MLAB"], ["MLAB", LEADER]):
        ids = [pk(name) for name in pair]
        for path in ("compare", "by-competition", "by-category"):
            refusal = client.get(f"/api/v1/suites/mlebench/{path}/", {"entry": ids})
            assert (refusal.status_code, "cannot be tested" in refusal.text) == (400, True)
        query = {"entry": ids, "table": "differences", "format": "json"}
        [pairing] = client.get("/suites/mlebench/compare/", query).json()["results"]
        assert [pairing[name] for name in ("difference", "low", "high", "behind")] == [None] * 4
        assert f"{LEADER}: {NO_COUNTS}" in pairing["note"]
        text = client.get("/suites/mlebench/compare/", {"entry": ids}).text
        assert "Cannot be tested" in text
        assert "behind" not in text
    assert get(client, f"entries/{pk(LEADER)}/pass-at-k/") == []


def test_counts_give_what_the_reports_behind_them_would(client):
    """Leeroo lists 40 of the 75 competitions, and the others are failures."""

    def figures(entry_id):
        row = next(row for row in board(client).values() if row["entry"] == entry_id)
        ids = [pk("Thesis"), entry_id]
        [pairing] = get(client, "suites/mlebench/compare/", entry=ids)
        groups = get(client, "suites/mlebench/by-category/", entry=entry_id)
        return (
            [row[name] for name in ("rank", "best_rank", "worst_rank", "interval", "seeds")],
            [pairing[name] for name in ("difference", "low", "high", "ahead", "behind")],
            [group["any_medal"] for group in groups],
            get(client, f"entries/{entry_id}/pass-at-k/", suite="mlebench"),
        )

    from_counts = figures(pk("Leeroo"))
    assert from_counts[1][0] == pytest.approx(50.67 - 48.44, abs=0.01)
    assert figures(import_as("Leeroo").pk) == from_counts


def test_a_few_competitions_meet_a_published_entry_on_its_counts_alone(client):
    results = made_up_results(1, suite="mlebench-lite")[:21]
    few = import_results(key="few", name="Few", results=results)[0].pk
    counts = published.results()[Entry.objects.get(pk=pk("Thesis")).published_id].experiment
    medals = sum(counts.tally(each.competition_id).medals for each in results[::3])
    [row] = get(client, "compare/", entry=[few, pk("Thesis")])
    assert (row["competitions"], row["any_medal"]) == (7, pytest.approx(100 * medals / 21))
    assert row["difference"] == pytest.approx(row["any_medal"] - row["reference_any_medal"])
    assert (row["percentile"], row["percentile_difference"]) == (None, None)
    assert "has no scores" in row["percentile_advice"]
    for kind in ("", "md"):
        query = {"entry": [pk(LEADER), few], "table": "differences", "format": kind}
        assert "The reference has no counts." in client.get("/compare/", query).text


def test_counts_with_more_seeds_than_the_figure_say_so(client):
    rows = board(client)
    row = rows["AIDE (o1-preview)"]
    assert row["seeds"] == 19
    assert "up to 21, and give 16.98%" in row["note"]
    assert sum("Its counts" in each["note"] for each in rows.values()) == 6
    curve = get(client, f"entries/{row['entry']}/pass-at-k/", suite="mlebench")
    assert round(curve[7]["value"], 2) == 34.78
    assert client.get("/").text.count(">extra seeds</span>") == 6
    [pairing] = get(client, "suites/mlebench/compare/", entry=[pk("Thesis"), row["entry"]])
    assert pairing["note"] == f"{row['name']}: {row['note']}"


def test_a_competitions_board_has_their_medals_and_no_scores(client):
    entry, _ = import_results(key="k", name="Trial", results=made_up_results(1))
    first, *rows = get(client, f"competitions/{SPOOKY}/leaderboard/")
    assert (first["entry"], first["rank"], len(rows)) == (entry.pk, 1, 25)
    for row in rows:
        result = Entry.objects.get(pk=row["entry"]).published
        assert (row["seeds"], row["medals"]) == result.experiment.tally(SPOOKY)
        assert [row[name] for name in ("rank", "best_score", "medal", "scored_seeds")] == [None] * 4
    shares = [row["medals"] / row["seeds"] for row in rows[:-2]]
    assert shares == sorted(shares, reverse=True)
    assert [row["test_feedback"] for row in rows[-3:]] == [False, True, True]
    assert (
        "their medals are known, but not their scores"
        in client.get(f"/competitions/{SPOOKY}/").text
    )


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"hours": "12"}, 6),
        ({"hours": "36.0"}, 1),
        ({"hardware": "A10"}, 8),
        ({"hardware": "a100"}, 6),
        ({"hardware": "H20"}, 1),
        ({"hardware": "(.*"}, 0),
        ({"padded": "true"}, 5),
        ({"padded": "false"}, 25),
        ({"open_source": "true"}, 14),
        ({"provenance": "published"}, 30),
    ],
)
def test_filters(client, query, count):
    assert len(board(client, **query)) == count
    assert client.get("/suites/mlebench/", query).context["page"].paginator.count == count


@pytest.mark.parametrize("hours", ["soon", "nan", "inf", "-1", "0", "1e300"])
def test_hours_that_no_run_could_have_are_refused(client, hours):
    assert client.get("/api/v1/suites/mlebench/leaderboard/", {"hours": hours}).status_code == 400


def test_every_option_of_the_new_menus_finds_an_entry(client):
    menus = {menu["name"]: dict(menu["options"]) for menu in client.get("/").context["menus"]}
    assert list(menus["hours"]) == ["12", "24", "36"]
    assert {"A10", "H20", "RTX 4090"} <= menus["hardware"].keys()
    for name in ("hours", "hardware", "padded"):
        assert all(board(client, **{name: value}) for value in menus[name])


def test_an_unknown_figure_sorts_last_either_way(client):
    import_results(key="k", name="Trial", results=made_up_results(1))
    for sort in ("gold", "-gold", "-percentile"):
        assert next(iter(board(client, sort=sort))) == "Trial"


def test_a_verified_entry_also_has_its_rank_among_verified_ones(client, agent):
    track = Track.objects.create(id="t", cpus=1, memory_mb=16, disk_mb=16, time_limit_s=1)
    for name, experiment in {"Strong": "mars_plus", "Weak": "multi-agent-Neo"}.items():
        entry = import_as(experiment, key=name)
        ran_here = {"provenance": "verified", "agent": agent, "track": track, "published_id": ""}
        Entry.objects.filter(pk=entry.pk).update(name=name, **ran_here)
        refresh_standings(entry.pk)
    load_published()
    rows = board(client)
    assert rows["Strong"]["rank"] == rows["CAIR MARS+"]["rank"] == 3  # 62.667 is 62.67
    ranks = {name: row["verified_rank"] for name, row in rows.items() if row["verified_rank"]}
    assert ranks == {"Strong": 1, "Weak": 2}
    assert "2nd among verified entries" in client.get("/").text


def test_real_reports_replace_their_row_until_they_are_hidden_or_deleted(client, reviewer):
    published_id = pk("Famou-Agent")
    import_experiments(needs.shared("mlebench/checkout/runs"))
    entry = Entry.objects.get(provenance="imported")

    def provenances():
        boards = [board(client, suite) for suite in published.SUITE_SPLITS]
        assert {len(each) for each in boards} == {30}
        return {each["Famou-Agent"]["provenance"] for each in boards}

    assert provenances() == {"imported"}
    assert (entry.model, entry.hours, entry.dated) == ("Gemini-2.5-Pro", 24, date(2025, 10, 4))
    assert client.get(f"/entries/{published_id}/").url == entry.get_absolute_url()
    assert "imported" in client.get(f"/entries/{published_id}/badge.svg").text
    assert (
        "text/csv"
        in client.get(f"/entries/{published_id}/?format=csv", follow=True)["Content-Type"]
    )
    other = pk("AIBuildAI")
    old, new = (get(client, "compare/", entry=[each, other]) for each in (published_id, entry.pk))
    assert old == new != []
    assert [each["id"] for each in get(reviewer, "entries/")] == [entry.pk]
    listed = [each["id"] for each in get(reviewer, "entries/", provenance="published")]
    assert (len(listed), published_id in listed) == (29, False)
    for hidden, expected in ((True, "published"), (False, "imported")):
        set_hidden(reviewer=reviewer.user, entry=entry, hidden=hidden, reason="A test.")
        assert provenances() == {expected}
    entry.decisions.all().delete()
    entry.runs.all().delete()
    entry.delete()
    load_published()
    assert provenances() == {"published"}
    assert board(client)["Famou-Agent"]["entry"] == published_id


def test_uploaded_reports_are_known_by_their_results_and_not_by_their_name(client, operator):
    def upload(name, contents):
        files = [SimpleUploadedFile("report.json", each) for each in contents]
        response = operator.post("/api/v1/reports/", {"name": name, "reports": files})
        assert response.status_code == 201, response.content
        return Entry.objects.get(pk=response.json()["entry"])

    folders = sorted(needs.shared("mlebench/checkout/runs").glob("famou*"))
    real = upload("Any name", [next(each.glob("*report*.json")).read_bytes() for each in folders])
    assert (real.name, real.published.name) == ("Any name", "Famou-Agent")
    other = upload("MLAB", [json.dumps(report_json(made_up_results(1))).encode()])
    assert other.published is None
    assert len(get(client, "suites/mlebench/leaderboard/")) == 31


def test_a_strangers_entry_displaces_nothing(client):
    entry = import_as("aba")
    Entry.objects.filter(pk=entry.pk).update(provenance=Provenance.UPLOADED, published_id="")
    refresh_standings(entry.pk)
    load_published()
    assert board(client)["AIBuildAI"]["provenance"] == "published"


def test_an_import_with_test_set_feedback_stays_apart(client):
    entry = import_as("disarray", key="experiment:disarray")
    assert (entry.name, entry.result_date) == ("Disarray", date(2026, 2, 3))
    rows = board(client)
    row = rows["Disarray"]
    assert (row["provenance"], row["rank"], row["test_feedback"]) == ("imported", None, True)
    assert (rows[LEADER]["rank"], len(rows)) == (1, 30)
    assert {row["rank"] for row in get(client, f"competitions/{SPOOKY}/leaderboard/")} == {None}
    response = client.get("/api/v1/suites/mlebench/compare/", {"entry": [pk("MLAB"), entry.pk]})
    assert response.status_code == 400


@pytest.mark.parametrize(("key", "name"), [("experiment:disarray", "x"), ("upload:1", "disarray")])
def test_a_part_of_a_result_with_test_set_feedback_is_never_ranked(client, settings, key, name):
    lite = catalog.suites()["mlebench-lite"].versions
    results = [each for each in results_of("disarray") if each.competition_id in lite]
    entry, _ = import_results(key=key, name=name, results=results)
    rows = board(client, "mlebench-lite")
    assert (len(rows), rows["Disarray"]["provenance"]) == (30, "published")
    settings.PUBLISHED_RESULTS = False
    load_published()
    [row] = board(client, "mlebench-lite").values()
    assert (row["entry"], row["rank"]) == (entry.pk, None)


@pytest.mark.parametrize("lack", ["seeds", "a report"])
def test_a_partial_import_leaves_the_published_figure_until_it_is_whole(client, lack):
    whole = results_of("mars")
    one_seed = list({each.competition_id: each for each in whole}.values())
    part = {"results": one_seed} if lack == "seeds" else {"results": whole, "caveat": "Unread."}
    before = board(client)
    entry, _ = import_results(key="experiment:mars", name="mars", **part)
    assert board(client) == before
    assert f'as <a href="/entries/{pk(entry.name)}/">' in client.get(entry.get_absolute_url()).text
    import_results(key="experiment:mars", name="mars", results=whole)
    rows = board(client)
    assert (len(rows), rows[entry.name]["entry"]) == (30, entry.pk)


def test_a_second_import_of_one_result_waits_behind_the_first(client, reviewer):
    first, second = import_as("mars", key="experiment:mars"), import_as("mars")

    def imports_on(path):
        return [row["entry"] for row in get(client, path) if row["provenance"] == "imported"]

    boards = ("suites/mlebench/leaderboard/", f"competitions/{SPOOKY}/leaderboard/")
    assert [imports_on(path) for path in boards] == [[first.pk]] * 2
    set_hidden(reviewer=reviewer.user, entry=first, hidden=True, reason="A test.")
    assert [imports_on(path) for path in boards] == [[second.pk]] * 2
    assert len(board(client)) == 30


def test_an_entry_of_uploads_has_the_date_of_its_last_file(time_machine, upload, apples, pears):
    for day, version in ((date(2026, 1, 5), apples), (date(2026, 12, 5), pears)):
        time_machine.move_to(f"{day} 12:00")
        assert upload(version, 1).entry.result_date == day
    time_machine.move_to("2027-02-05 12:00")
    malformed = upload(apples, "oops")
    assert (malformed.is_counted, malformed.entry.result_date) == (False, day)


def test_a_file_whose_grade_is_not_kept_leaves_the_date(time_machine, upload, apples, pears):
    time_machine.move_to("2026-01-05 12:00")
    upload(apples, 1)
    time_machine.move_to("2026-12-05 12:00")
    run = upload(pears, 1, graded=False)
    assert move_run(run, RunState.FAILED)  # by another worker, while this one grades
    grade_run(run)
    run = Run.objects.get(pk=run.pk)
    assert (run.state, run.entry.result_date) == (RunState.FAILED, date(2026, 1, 5))


def test_reports_without_a_date_give_their_entry_none(time_machine):
    time_machine.move_to("2026-05-01 12:00")
    results = made_up_results(1, seeds=1, suite="mlebench-high")
    for key, when in {"undated": None, "today": timezone.now()}.items():
        dated = [dataclasses.replace(each, created_at=when) for each in results]
        import_results(key=key, name=key, results=dated)
    imports = Entry.objects.filter(provenance="imported")
    expected = {"undated": None, "today": timezone.localdate()}
    assert {each.name: each.result_date for each in imports.all()} == expected

    imports.update(is_undated=False)  # as an earlier release left them
    import_module("webapp.entries.migrations.0011_published_results").mark_undated(apps, None)
    assert {each.name: each.result_date for each in imports.all()} == expected


def test_an_upgrade_finds_earlier_imports_and_keeps_their_details(client, monkeypatch):
    entry = import_as("mars", key="experiment:mars")
    Entry.objects.filter(pk=entry.pk).update(name="mars", model="typed", published_id="")
    before = {name: row["entry"] for name, row in board(client).items()}
    monkeypatch.setattr(published, "digest", lambda: "of another release")
    load_published()
    rows = board(client)
    assert {name: row["entry"] for name, row in rows.items()} == before
    assert (rows["mars"]["model"], len(rows)) == ("typed", 30)


def test_a_later_start_only_reads(django_assert_num_queries):
    with django_assert_num_queries(3):
        load_published()


def test_a_rebuild_changes_nothing(client):
    before = board(client), get(client, f"competitions/{SPOOKY}/leaderboard/")
    rebuild_standings(Entry.objects.filter(name__in=[LEADER, "Disarray", "MLAB"]))
    assert (board(client), get(client, f"competitions/{SPOOKY}/leaderboard/")) == before


def test_an_operator_can_turn_them_off(client, operator, settings):
    settings.PUBLISHED_RESULTS = False
    entry = import_as("aba")
    assert [row["entry"] for row in board(client).values()] == [entry.pk]
    assert len(get(client, f"competitions/{SPOOKY}/leaderboard/")) == 1
    assert get(operator, "entries/", provenance="published") == []
    for path in ("/entries/{}/", "/entries/{}/badge.svg", "/api/v1/entries/{}/"):
        assert client.get(path.format(pk("MLAB"))).status_code == 404


@pytest.mark.parametrize("name", [LEADER, "MLAB", "Disarray"])
def test_whatever_shows_an_entry_copes_with_a_published_one(client, name):
    entry = Entry.objects.get(name=name)
    for path in ("", "contamination/", "badge.svg"):
        assert client.get(f"/entries/{entry.pk}/{path}").status_code == 200
    for path in ("", "standings/", "results/", "pass-at-k/", "timeline/"):
        assert client.get(f"/api/v1/entries/{entry.pk}/{path}").status_code == 200
    assert "has no runs" in client.get(f"/api/v1/entries/{entry.pk}/report/").text
    for page in ("charts", "compare"):
        assert client.get(f"/suites/mlebench/{page}/", {"entry": entry.pk}).status_code == 200
    assert ("test-set" in client.get(f"/entries/{entry.pk}/badge.svg").text) == (name == "Disarray")
    counts = client.get(f"/entries/{entry.pk}/", {"format": "csv"}).text
    assert len(counts.splitlines()) == (1 if name == LEADER else 76)


def test_the_export_leaves_blank_what_is_not_known(client):
    text = client.get("/suites/mlebench/", {"format": "csv"}).text
    leader, *_, last = csv.DictReader(io.StringIO(text))
    assert (leader["any_medal_mean"], leader["any_medal_sem"]) == ("64.44", "1.18")
    assert [leader[name] for name in ("seeds", "interval_low", "gold_mean")] == [""] * 3
    assert (last["rank"], last["test_feedback"].lower()) == ("", "true")
