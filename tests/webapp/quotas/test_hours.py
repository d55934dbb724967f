"""Hours, on workers that exist only as rows, and then once against a real engine."""

from datetime import timedelta

import pytest
from django.core.files import File
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from benchmark.images.archive import inspect_archive
from benchmark.sandbox.errors import Fault
from tests import images
from tests.site import wait_for
from tests.webapp.quotas.conftest import quotas_of
from webapp.accounts.parties import Party
from webapp.entries.models import Agent, Entry, Run, Track
from webapp.execution import outcomes
from webapp.execution.placement import place_runs
from webapp.execution.worker import send_heartbeat, stop_sandboxes
from webapp.quotas.hours import compute_cost, get_balance, get_charge
from webapp.quotas.models import Cost, Unit
from webapp.submissions import agents, launching, lifecycle
from webapp.submissions.tasks import grade_run
from webapp.workers.models import Attempt, Worker

HOUR = 3600
SIZES = {"memory_mb": 64, "disk_mb": 64}


@pytest.fixture
def launch(agent, apples):
    """A run costs 20 GPU-hours on the track `gpu`, and 40 CPU-hours on `cpu`."""
    Agent.objects.update(state="ready", architecture="amd64", due_at=None)
    Track.objects.create(id="gpu", gpus=2, cpus=4, time_limit_s=10 * HOUR, **SIZES)
    Track.objects.create(id="cpu", cpus=4, time_limit_s=10 * HOUR, **SIZES)

    def launch(client, seeds=1, track="gpu", team=None):
        Agent.objects.update(owner=client.user, team=team)
        body = {"agent": agent.pk, "competitions": ["apples"], "seeds": seeds, "track": track}
        return client.post("/api/v1/entries/", body, content_type="application/json")

    return launch


@pytest.fixture
def run(owner, grant, launch):
    grant("owner", gpu_hours=20)
    return Run.objects.get(pk=launch(owner).json()["runs"][0])


def begin(hours_ago=None):
    """Place the waiting run. Its agent started that long ago, if at all."""
    cards = [{"uuid": f"card-{n}", "name": "NVIDIA A10", "memory_mb": 23028} for n in range(2)]
    heard = {"seen_at": timezone.now(), "engine_seen_at": timezone.now()}
    sizes = {"cpus": 4, "memory_mb": 1024, "free_disk_mb": 10**6, "gpus": cards}
    Worker.objects.update_or_create(
        name="rack", defaults={"architecture": "amd64", **sizes, **heard}
    )
    Attempt.objects.update(due_at=None)
    place_runs()
    starting = Attempt.objects.filter(state="starting")
    pk = starting.get().pk
    if hours_ago is not None:
        starting.update(state="running", started_at=timezone.now() - timedelta(hours=hours_ago))
    return Attempt.objects.get(pk=pk)


def finish(attempt, seconds):
    outcomes.end_attempt(attempt, "ended")
    outcomes.send_to_grading(attempt.run, final_at_s=seconds, submission_problem="No file.")


def cancel(client, run, attempt=None, *, after=None):
    assert client.post(f"/api/v1/runs/{run.pk}/cancel/").status_code == 200
    if after:
        Attempt.objects.filter(pk=attempt.pk).update(started_at=Run.objects.get().ended_at - after)


def gpu_hours(client):
    hours = quotas_of(client)["own"]["gpu_hours"]
    return hours["reserved"], hours["used"], hours["left"]


@pytest.mark.parametrize(
    ("gpus", "runs", "seconds", "text"),
    [
        (1, 3, 24 * HOUR, "72 GPU-hours"),
        (2, 75, 24 * HOUR, "3,600 GPU-hours"),
        (1, 1, HOUR, "1 GPU-hour"),
        (0, 1, 450, "4.5 CPU-hours"),
        (1, 1, 1, "0.01 GPU-hours"),
    ],
)
def test_a_cost_counts_gpus_or_else_cpus(gpus, runs, seconds, text):
    assert str(compute_cost(Track(gpus=gpus, cpus=36), runs=runs, time_limit_s=seconds)) == text


def test_a_launch_needs_all_its_hours_in_the_tracks_unit(owner, grant, launch):
    assert "needs 20 GPU-hours, and you have none left" in launch(owner).json()["detail"]
    grant("owner", gpu_hours=60)
    assert "needs 40 CPU-hours" in launch(owner, track="cpu").json()["detail"]
    assert "needs 80 GPU-hours, and you have 60 GPU-hours" in launch(owner, 4).json()["detail"]
    assert not Entry.objects.exists()
    assert launch(owner, 3).status_code == 201
    assert gpu_hours(owner) == (60, 0, 0)
    assert "Unfinished runs hold 60 GPU-hours" in launch(owner).json()["detail"]


def test_a_second_too_little_does_not_read_as_enough(owner, grant, launch):
    grant("owner", gpu_hours=20 - 1 / HOUR)
    assert "needs 20 GPU-hours, and you have 19.99 GPU-hours" in launch(owner).json()["detail"]


def test_the_form_refuses_a_launch_without_hours(owner, agent, launch):
    fields = {"name": "by form", "competitions": ["apples"], "seeds": 2, "track": "gpu"}
    assert "This needs 40 GPU-hours" in owner.post(agent.get_absolute_url(), fields).text
    assert not Entry.objects.exists()


def test_those_without_quotas_are_not_charged(stranger, operator, team, launch):
    team.members.add(stranger.user)
    operator.user.has_quotas = True
    operator.user.save()
    replies = [launch(stranger), launch(stranger, team=team), launch(operator)]
    assert [each.status_code for each in replies] == [201] * 3
    assert [get_charge(entry) for entry in Entry.objects.all()] == [None] * 3
    assert quotas_of(stranger)["teams"][0]["gpu_hours"]["left"] == 0


def test_a_teams_entry_spends_the_teams_hours_alone(owner, teammate, team, grant, launch):
    grant("owner", gpu_hours=100)
    assert "the team Orchard has none left" in launch(owner, team=team).json()["detail"]
    grant("orchard", kind="team", gpu_hours=40)
    assert launch(teammate).status_code == 400
    assert [launch(each, team=team).status_code for each in (owner, teammate, owner)] == [
        201,
        201,
        400,
    ]
    assert gpu_hours(owner) == (0, 0, 100)


def test_an_ended_run_costs_the_time_that_its_agent_had(owner, run):
    attempt = begin(hours_ago=4)
    assert gpu_hours(owner) == (20, 0, 0)
    finish(attempt, 3 * HOUR)
    assert gpu_hours(owner) == (0, 6, 14)
    grade_run(run.pk)
    charge = get_charge(run.entry)
    assert (Run.objects.get().state, gpu_hours(owner)) == ("finished", (0, 6, 14))
    assert [each.hours for each in (charge.reserved, charge.used, charge.refunded)] == [0, 6, 14]


def test_lost_and_shut_down_attempts_cost_nothing(owner, run):
    outcomes.lose_attempt(begin(hours_ago=9), "", Fault.GPU_LOST)
    outcomes.stop_attempt(begin(hours_ago=9), "Its worker was shut down.")
    assert gpu_hours(owner) == (20, 0, 0)
    finish(begin(hours_ago=1), HOUR)
    assert gpu_hours(owner) == (0, 2, 18)


def test_a_failed_run_is_refunded_until_an_operator_retries_it(owner, run, launch):
    for _ in range(outcomes.MAX_LOST_ATTEMPTS):
        outcomes.lose_attempt(begin(hours_ago=9), "", Fault.HOST_GONE)
    assert (Run.objects.get().state, gpu_hours(owner)) == ("failed", (0, 0, 20))
    launch(owner)
    lifecycle.retry_run(Run.objects.get(pk=run.pk))
    assert gpu_hours(owner) == (40, 0, -20)
    assert "you have none left" in launch(owner).json()["detail"]


def test_a_run_whose_grading_fails_is_refunded(owner, run):
    finish(begin(hours_ago=9), 9 * HOUR)
    Run.objects.update(submission="gone")
    run.version.data.answers_path.unlink()
    for _ in range(3):
        grade_run(run.pk)
    assert (Run.objects.get().state, gpu_hours(owner)) == ("failed", (0, 0, 20))


def test_an_image_that_cannot_start_has_had_no_time(owner, run):
    outcomes.record_failed_start(begin(), "It has no start script.")
    assert gpu_hours(owner) == (0, 0, 20)


@pytest.mark.parametrize(("hours", "used"), [(3, 6), (11, 20), (-0.01, 0)])
def test_a_cancelled_run_costs_its_time_up_to_the_cancellation(owner, run, hours, used):
    outcomes.lose_attempt(begin(hours_ago=20), "", Fault.GPU_LOST)
    attempt = begin(hours_ago=1)
    cancel(owner, run, attempt, after=timedelta(hours=hours))
    assert gpu_hours(owner) == (0, used, 20 - used)
    outcomes.end_attempt(
        attempt, "stopped", ended_at=timezone.now() + timedelta(hours=1)
    )  # a slow worker
    assert gpu_hours(owner) == (0, used, 20 - used)


@pytest.mark.parametrize(
    "before",
    [
        lambda: None,
        begin,
        lambda: outcomes.stop_attempt(begin(hours_ago=5), "Its worker was shut down."),
        lambda: outcomes.lose_attempt(begin(hours_ago=5), "", Fault.ERROR),
    ],
    ids=["queued", "starting", "shut down", "lost"],
)
def test_cancelling_a_run_whose_agent_is_not_at_work_costs_nothing(owner, run, before):
    before()
    cancel(owner, run)
    assert gpu_hours(owner) == (0, 0, 20)


def test_a_regraded_copy_costs_nothing(owner, run, pears):
    finish(begin(hours_ago=1), HOUR)
    run.entry.runs.create(version=pears, seed=1, original=run, state="finished", final_at_s=HOUR)
    assert (gpu_hours(owner), get_charge(run.entry).refunded.hours) == ((0, 2, 18), 18)


def test_the_query_count_does_not_grow_with_entries_or_grants(owner, run, grant, launch):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            owner.get("/account/quotas/")
        return len(captured)

    few = queries()
    for _ in range(3):
        grant("owner", gpu_hours=200)
        lifecycle.cancel_entry(Entry.objects.get(pk=launch(owner, 10).json()["id"]))
    assert queries() == few


def test_a_real_agent_pays_for_its_seconds(engine, owner, apples, grant, work, tmp_path):
    archive = images.save(images.build_script_agent(engine, "sleep 2"), tmp_path / "agent.tar")
    with File(archive.open("rb")) as image:
        agent = agents.submit_agent(owner=owner.user, name="bot", image=image)
    facts = inspect_archive(archive, scratch=tmp_path)
    checked = {"digest": facts.digest, "architecture": facts.architecture}
    Agent.objects.update(state="ready", due_at=None, **checked)  # spares the smoke run
    track = Track.objects.create(id="small", cpus=1, time_limit_s=HOUR, **SIZES)
    grant("owner", cpu_hours=1)
    launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1], track=track)

    def has_ended():
        send_heartbeat()
        place_runs()
        work()
        return Run.objects.get().has_ended

    try:
        wait_for(has_ended, "the run to end")
    finally:
        stop_sandboxes()
    balance = get_balance(Party(owner.user), Unit.CPU)
    assert 2 <= balance.used.seconds < Attempt.objects.get().seconds + 1
    assert balance.left == Cost(Unit.CPU, HOUR - balance.used.seconds)
