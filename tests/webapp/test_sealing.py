"""No one learns a verified entry's scores until all of its runs have ended."""

import csv

import pytest

from tests.webapp.conftest import letters, with_address
from webapp.entries.models import Entry, RunState, Snapshot
from webapp.review.models import Inspection
from webapp.submissions import launching, lifecycle
from webapp.submissions.lifecycle import move_run
from webapp.workers.models import Worker


@pytest.fixture
def entry(owner, agent, fruit):
    return launching.launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[1])


def figures(client, run):
    shown = client.get(f"/api/v1/runs/{run.pk}/").json()
    return [shown[name] for name in ("score", "medal", "above_median", "score_hidden")]


def test_scores_appear_together_when_the_last_run_ends(owner, operator, client, entry, finish):
    first, last = entry.runs.all()
    finish(first, 0.5)
    for visitor in (client, owner, operator):
        assert figures(visitor, first) == [None, None, None, True]
        assert "Score hidden" in visitor.get(first.get_absolute_url()).text
    row = client.get("/api/v1/suites/fruit/leaderboard/").json()["results"][0]
    assert (row["scores_hidden"], row["rank"], row["any_medal"]) == (True, None, None)
    assert client.get(f"/api/v1/entries/{entry.pk}/pass-at-k/").json()["results"] == []

    finish(last, 9)
    assert figures(owner, first) == [0.5, "gold", True, False]
    row = client.get("/api/v1/suites/fruit/leaderboard/").json()["results"][0]
    assert (row["scores_hidden"], row["rank"], row["any_medal"]["mean"]) == (False, 1, 50)


def test_a_refused_file_is_told_at_once(owner, entry, finish):
    run = finish(entry.runs.first(), "oops")
    shown = owner.get(f"/api/v1/runs/{run.pk}/").json()
    assert (shown["score_hidden"], "oops" in shown["problems"][0]) == (False, True)


def test_a_snapshots_medal_is_kept_while_sealed_and_shown_after(owner, entry, finish, work):
    first, last = entry.runs.all()
    first.attempts.create(number=1, worker=Worker.objects.create(name="rack"), state="ended")
    Snapshot.objects.create(run=first, at_s=5, file="same", sha256="")
    finish(first, 0.5)
    work()
    assert Snapshot.objects.get().has_medal
    assert "a medal" not in owner.get(first.get_absolute_url()).text
    finish(last, 9)
    assert "at 5 s: a medal" in owner.get(first.get_absolute_url()).text


def test_cancelling_the_rest_shows_the_scores_and_costs_their_medals(owner, entry, finish):
    first = finish(entry.runs.first(), 0.5)
    owner.post(f"/entries/{entry.pk}/cancel/")
    assert figures(owner, first)[:2] == [0.5, "gold"]
    assert entry.standings.get().any_medal == 50


def test_detectors_wait_for_the_seal(entry, finish):
    first, last = entry.runs.all()
    finish(first, 0)
    assert not Inspection.objects.exists()
    finish(last, 0)
    assert Inspection.objects.count() == 2


def test_the_team_is_told_once_and_of_our_faults(owner, teammate, team, agent, fruit, finish):
    with_address(owner, teammate)
    entry = launching.launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[1], team=team)
    first, last = entry.runs.all()
    finish(first, 0.5)
    assert letters() == []
    move_run(last, RunState.RUNNING)
    move_run(last, RunState.FAILED)
    assert sorted(address for address, _, _ in letters()) == [
        "owner@example.org",
        "teammate@example.org",
    ]
    _, subject, body = letters()[0]
    assert "bot has finished" in subject
    assert "Failed through our fault: 1" in body
    assert f"/entries/{entry.pk}/" in body
    lifecycle.retry_run(last)
    assert not Entry.objects.get().is_sealed  # they have been seen


def test_single_uploads_are_scored_at_once_and_send_no_mail(owner, apples, upload):
    with_address(owner)
    assert figures(owner, upload(apples, 2))[:2] == [2, "silver"]
    assert letters() == []


def test_cancelling_a_seed_does_not_win_a_tie(client, owner, agent, apples, finish):
    launch = {"owner": owner.user, "agent": agent, "versions": [apples], "seeds": [1, 2]}
    picked, whole = (launching.launch_entry(name=name, **launch) for name in ("picked", "whole"))
    for run, value in ((picked.runs.first(), 1), (whole.runs.first(), 1), (whole.runs.last(), 8)):
        finish(run, value)
    lifecycle.cancel_entry(picked)
    rows = client.get("/api/v1/competitions/apples/leaderboard/").json()["results"]
    assert [(row["name"], row["rank"]) for row in rows] == [("whole", 1), ("picked", 1)]


def test_what_is_hidden_is_null_or_refused_and_never_zero(
    client, owner, agent, fruit, apples, finish
):
    entry = launching.launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[1])
    run = finish(entry.runs.get(version=apples), 1)

    def only_row(path):
        [row] = client.get(f"/api/v1/{path}/").json()["results"]
        return row

    for row in (only_row("suites/fruit/leaderboard"), only_row(f"entries/{entry.pk}/standings")):
        assert {row[name] for name in ("any_medal", "valid", "percentile", "interval")} == {None}
    results = client.get(f"/api/v1/entries/{entry.pk}/results/").json()["results"]
    for row in (only_row("competitions/apples/leaderboard"), *results):
        assert (row["medals"], row["scored_seeds"], row["seeds"]) == (None, None, 1)
    assert client.get(f"/api/v1/runs/{run.pk}/").json()["above_median"] is None
    [row] = csv.DictReader(client.get("/suites/fruit/?format=csv").getvalue().decode().splitlines())
    assert {row[name] for name in ("any_medal_mean", "interval_low", "interval_high")} == {""}
    assert "0 of 1" not in client.get("/competitions/apples/").text
    refused = owner.get(f"/api/v1/entries/{entry.pk}/report/")
    assert (refused.status_code, "hidden" in refused.json()["detail"]) == (403, True)
