"""Agents on a host that shares only the database and the bucket, against a real engine."""

import pytest
from django.core.files import File

from benchmark.images.archive import local_tag
from tests import images
from tests.archives import image_archive
from tests.site import wait_for
from webapp.entries.models import Agent, Run, Track
from webapp.execution.placement import place_runs
from webapp.execution.tasks import advance_attempt, check_agent
from webapp.execution.worker import send_heartbeat, stop_sandboxes
from webapp.submissions import agents, launching
from webapp.submissions.tasks import grade_run
from webapp.workers.models import Attempt

SCRIPT = """
cat /home/data/deep/note.txt; find / -name answers.csv 2>/dev/null
cp /home/data/sample.csv /home/submission/submission.csv
"""


@pytest.fixture
def until(gpu_host, publish, at_site):
    def until(condition, *, publishing=True):
        def turn():
            send_heartbeat()
            place_runs()
            for model, task in {Agent: check_agent, Attempt: advance_attempt}.items():
                for row in model.objects.exclude(due_at=None):
                    task(row.pk)
            if publishing:
                publish()
            with at_site():
                for run in Run.objects.exclude(due_at=None):
                    grade_run(run.pk)
            return condition()

        wait_for(turn, "the work to move on")

    yield until
    stop_sandboxes()


@pytest.fixture
def agent(engine, owner, gpu_host, until, tmp_path):
    (tmp_path / "pears/public/deep").mkdir(mode=0o700)
    (tmp_path / "pears/public/deep/note.txt").write_text("ripe\n")
    archive = images.save(images.build_script_agent(engine, SCRIPT), tmp_path / "agent.tar")
    with File(archive.open("rb")) as image:
        agent = agents.submit_agent(owner=owner.user, name="bot", image=image)
    until(Agent.objects.exclude(state="checking").exists)
    agent.refresh_from_db()
    assert agent.state == "ready", agent.reason
    return agent


@pytest.fixture
def launch(owner, agent, pears):
    def launch():
        sizes = {"cpus": 1, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 300}
        track = Track.objects.get_or_create(id="small", defaults=sizes)[0]
        entry = launching.launch_entry(
            owner=owner.user, agent=agent, versions=[pears], seeds=[1], track=track
        )
        return entry.runs.get()

    return launch


def has_ended():
    return all(run.has_ended for run in Run.objects.all()) and not Attempt.objects.allocated()


def test_a_run_gets_its_data_and_image_and_its_result_outlasts_an_outage(
    engine, owner, bucket, agent, launch, until
):
    engine.images.remove(local_tag(agent.digest))
    run = launch()
    until(Run.objects.filter(reason_code="waiting-for-data").exists, publishing=False)
    assert Attempt.objects.get().started_at is None  # its clock is not running
    until(Attempt.objects.filter(state="running").exists)
    assert engine.images.list(local_tag(agent.digest))

    with bucket.down():
        until(Run.objects.filter(reason__contains="storage").exists)
        for _ in range(5):
            advance_attempt(Attempt.objects.get().pk)
    until(has_ended)
    run = Run.objects.get()
    assert (run.state, run.grade.score, run.attempts.count()) == ("finished", 9, 1)
    assert owner.get(f"/runs/{run.pk}/log/").getvalue() == b"ripe\n"  # and no answers were found


def test_a_result_outlasts_a_shutdown_during_an_outage(engine, bucket, launch, until):
    launch()
    until(Attempt.objects.filter(state="running").exists)
    engine.containers.get(Attempt.objects.get().sandbox_name).wait(timeout=120)
    with bucket.down():
        assert stop_sandboxes() == 0
    assert Attempt.objects.get().state == "running"

    until(has_ended)
    run = Run.objects.get()
    assert (run.state, run.grade.score, run.attempts.count()) == ("finished", 9, 1)


def test_a_run_that_waits_for_data_can_be_cancelled(owner, launch, until):
    run = launch()
    until(Run.objects.filter(reason_code="waiting-for-data").exists, publishing=False)
    assert "Waiting for the competition" in owner.get(f"/runs/{run.pk}/").text
    owner.post(f"/runs/{run.pk}/cancel/")
    until(has_ended, publishing=False)
    assert (Run.objects.get().state, Attempt.objects.get().state) == ("cancelled", "stopped")


def test_an_image_is_fetched_only_if_the_engine_lacks_it_and_loaded_only_if_unchanged(
    engine, bucket, agent, launch, until
):
    bucket.put(agent.archive.name, image_archive())  # sound, but another
    bucket.requests.clear()
    launch()
    until(has_ended)
    assert Run.objects.get().grade.score == 9
    assert agent.archive.name not in bucket.made("GetObject")

    engine.images.remove(local_tag(agent.digest))
    run = launch()
    until(run.attempts.filter(state="lost").exists)  # our fault, not the agent's
    assert "no longer the image" in run.attempts.first().note
    assert not engine.images.list(local_tag(agent.digest))
