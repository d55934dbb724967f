"""Placement on workers that exist only as rows. No attempt takes a step here."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmark.sandbox.errors import Fault
from webapp.entries.models import Agent, Run, Track
from webapp.entries.tracks import load_tracks
from webapp.execution import outcomes
from webapp.execution.placement import place_runs, replace_lost_hosts
from webapp.submissions import launching
from webapp.workers.models import Attempt, TeamTurn, Worker

AN_HOUR_AGO = timezone.now() - timedelta(hours=1)


def add_worker(name, gpus=1, **fields):
    """With room for as many of the paper's runs as it has GPUs."""
    cards = [{"uuid": f"{name}-{n}", "name": "NVIDIA A10", "memory_mb": 23028} for n in range(gpus)]
    sizes = {"cpus": 36 * gpus, "memory_mb": 430 * 1024 * gpus, "free_disk_mb": 4 * 1024**2}
    heard = {"seen_at": timezone.now(), "engine_seen_at": timezone.now()}
    return Worker.objects.create(
        name=name, architecture="amd64", gpus=cards, **{**sizes, **heard, **fields}
    )


@pytest.fixture
def queue(agent, apples):
    load_tracks()
    Agent.objects.update(state="ready", architecture="amd64")

    def queue(client, seeds, track="paper-a10", **options):
        chosen = {"versions": [apples], "track": Track.objects.get(pk=track), **options}
        return launching.launch_entry(owner=client.user, agent=agent, seeds=range(seeds), **chosen)

    return queue


def test_a_team_takes_turns_as_one(owner, teammate, team, stranger, queue):
    add_worker("rack", gpus=4)
    ours = [queue(member, 5, team=team) for member in (owner, teammate)]
    theirs = queue(stranger, 5)
    place_runs()
    placed = [each.run.entry for each in Attempt.objects.all()]
    assert (sum(entry in ours for entry in placed), placed.count(theirs)) == (2, 2)
    assert TeamTurn.objects.get().team == team


def test_users_share_a_host_and_each_run_has_gpus_of_its_own(client, owner, stranger, queue):
    add_worker("rack", gpus=3)
    first, second = queue(owner, 5), queue(stranger, 5)
    place_runs()
    place_runs()
    attempts = Attempt.objects.order_by("pk")
    assert [each.run.entry for each in attempts] == [first, second, first]
    assert [gpu.uuid for each in attempts for gpu in each.gpu_list] == [
        f"rack-{n}" for n in range(3)
    ]

    waiting = client.get("/api/v1/queue/").json()["results"]
    assert [(row["runs"], row["position"]) for row in waiting] == [(3, 2), (4, 1)]
    assert client.get(f"/api/v1/runs/{second.runs.all()[2].pk}/").json()["position"] == 3
    page = client.get("/queue/").text
    assert all(words in page for words in ("3 × NVIDIA A10", "0 of 3", "the workers are full"))
    assert "1 × NVIDIA A10" in client.get(attempts[0].run.get_absolute_url()).text


def test_a_gpu_is_free_only_once_its_last_sandbox_has_gone(owner, queue):
    add_worker("rack")
    queue(owner, 2)
    place_runs()
    outcomes.lose_attempt(Attempt.objects.get(), "", Fault.ERROR)
    place_runs()
    assert Attempt.objects.count() == 1
    Attempt.objects.update(due_at=None)
    place_runs()
    assert Attempt.objects.count() == 2


@pytest.mark.parametrize(
    ("worker", "track", "reason"),
    [
        ({"seen_at": AN_HOUR_AGO}, "paper-a10", "none is running"),
        ({"is_paused": True}, "paper-a10", "none is taking runs"),
        ({"problem": "Its disk is full."}, "paper-a10", "none is taking runs"),
        ({"free_disk_mb": 1000}, "paper-a10", "500 GiB of free disk"),
        ({}, "paper-2xa10", "a worker that has 2 × A10, 36 CPUs"),
    ],
)
def test_a_run_says_what_it_waits_for(client, owner, queue, worker, track, reason):
    add_worker("rack", **worker)
    queue(owner, 1, track)
    place_runs()
    [row] = client.get("/api/v1/queue/").json()["results"]
    assert (reason in row["reason"], row["position"]) == (True, None)
    assert reason in client.get("/queue/").text
    assert not Attempt.objects.exists()


def test_a_silent_workers_run_moves_only_if_it_can_and_we_were_listening(owner, queue):
    add_worker("gone")
    queue(owner, 1)
    place_runs()
    Worker.objects.update(seen_at=AN_HOUR_AGO, engine_seen_at=AN_HOUR_AGO)
    replace_lost_hosts(watching_since=AN_HOUR_AGO)
    assert "for its worker to return" in Run.objects.get().reason

    add_worker("spare")
    replace_lost_hosts(watching_since=timezone.now())
    assert Attempt.objects.get().state == "starting"

    replace_lost_hosts(watching_since=AN_HOUR_AGO)
    place_runs()
    attempts = Attempt.objects.values_list("worker", "fault")
    assert list(attempts) == [("gone", "host-gone"), ("spare", "")]


def test_a_worker_that_cannot_start_anything_rests_before_it_fails_the_whole_queue(owner, queue):
    add_worker("broken")
    queue(owner, 50)
    for _ in range(20):
        place_runs()
        for attempt in Attempt.objects.allocated():
            outcomes.lose_attempt(attempt, "", Fault.ERROR)
        Attempt.objects.update(due_at=None)
    assert (Attempt.objects.count(), Worker.objects.get().status) == (5, "resting")


def test_a_longer_queue_takes_no_more_queries(client, owner, queue):
    add_worker("rack")
    counts = []
    for entries in (2, 10):
        for _ in range(entries):
            queue(owner, 20)
        place_runs()
        place_runs()
        with CaptureQueriesContext(connection) as queries:
            place_runs()
            client.get("/queue/")
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_an_operator_pauses_a_worker(client, operator):
    add_worker("rack")
    assert operator.get("/admin/workers/worker/rack/change/").status_code == 200
    operator.post("/admin/workers/worker/rack/change/", {"is_paused": "on"})
    assert client.get("/api/v1/workers/").json()["results"][0]["status"] == "paused"
