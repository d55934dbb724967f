"""Placement and attempts, against a real engine."""

import shutil

import pytest
from django.core.files import File

from benchmark.sandbox.image_archive import inspect_archive
from tests import images
from tests.site import wait_for
from webapp.entries import agents, services
from webapp.entries.models import Agent, Run, Track
from webapp.workers.models import Attempt
from webapp.workers.placement import place_runs
from webapp.workers.shutdown import stop_sandboxes

HAND_IN = "cp /home/data/sample.csv /home/submission/submission.csv"


@pytest.fixture
def launch(engine, owner, apples, tmp_path):
    def launch(script, *, seeds=(1,), cpus=1):
        archive = images.save(images.build_script_agent(engine, script), tmp_path / "agent.tar")
        with File(archive.open("rb")) as image:
            agent = agents.submit_agent(owner=owner.user, name="bot", image=image)
        digest = inspect_archive(archive, scratch=tmp_path).digest
        Agent.objects.update(state="ready", digest=digest, due_at=None)  # spares the smoke run
        sizes = {"cpus": cpus, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 300}
        track = Track.objects.create(id="small", **sizes)
        entry = services.launch_entry(
            owner=owner.user, agent=agent, versions=[apples], seeds=seeds, track=track
        )
        return entry.runs.first()

    yield launch
    stop_sandboxes()


@pytest.fixture
def until(work):
    def until(run, condition):
        def turn():
            place_runs()
            work()
            return condition(Run.objects.get(pk=run.pk))

        wait_for(turn, "the run to move on")
        return Run.objects.get(pk=run.pk)

    return until


def ended(run):
    return run.has_ended and not run.attempts.filter(due_at__isnull=False).exists()


def has_printed(run):
    return run.attempts.filter(state="running").exclude(log_tail="").exists()


@pytest.mark.parametrize(
    ("script", "code", "score", "problem"),
    [
        (HAND_IN, "exited", 9, ""),
        (f"{HAND_IN}; exit 2", "crashed", 9, ""),
        ("exit 2", "crashed", None, "no file"),
        ("echo x >/home/submission/submission.csv", "exited", None, "`id`"),
    ],
)
def test_whatever_the_agent_does_its_run_is_finished(launch, until, script, code, score, problem):
    run = until(launch(script), ended)
    assert (run.state, run.reason_code, run.grade.score) == ("finished", code, score)
    assert problem in " ".join(run.grade.problems)
    assert run.attempts.count() == 1


def test_runs_wait_for_room(engine, launch):
    launch("sleep 600", seeds=(1, 2), cpus=engine.info()["NCPU"])
    place_runs()
    assert list(Run.objects.values_list("state", "reason_code")) == [
        ("running", ""),
        ("queued", "waiting-for-room"),
    ]


def test_a_track_too_large_for_the_machine_says_so(launch):
    launch("true", cpus=9999)
    place_runs()
    assert "needs 9999 CPUs" in Run.objects.get().reason


def test_the_log_is_live_and_cancelling_stops_the_container(engine, owner, launch, until):
    run = until(launch(f"{HAND_IN}; echo working; sleep 600"), has_printed)
    assert owner.get(f"/api/v1/runs/{run.pk}/log/").text == "working\n"
    name = run.attempts.get().sandbox_name
    owner.post(f"/runs/{run.pk}/cancel/")
    run = until(run, ended)
    assert (run.state, run.grade) == ("cancelled", None)
    assert engine.containers.list(all=True, filters={"name": name}) == []
    assert owner.get(f"/api/v1/runs/{run.pk}/log/").text == "working\n"


def test_a_container_that_vanishes_is_our_fault_and_gets_a_new_attempt(engine, launch, until):
    run = until(launch("echo working; sleep 600"), has_printed)
    engine.containers.get(run.attempts.get().sandbox_name).remove(force=True)
    run = until(run, lambda run: run.attempts.filter(number=2, state="running").exists())
    assert (run.state, run.attempts.first().state) == ("running", "lost")


def test_when_attempts_run_out_the_run_fails_until_it_is_retried(operator, apples, launch, until):
    public = apples.data.public_dir
    shutil.move(public, public.with_name("away"))
    run = until(launch(HAND_IN), ended)
    assert (run.state, run.attempts.count()) == ("failed", 3)

    shutil.move(public.with_name("away"), public)
    operator.post(f"/runs/{run.pk}/retry/")
    assert until(run, ended).grade.score == 9


def test_a_shutdown_keeps_a_result_that_was_not_yet_collected(engine, launch, until):
    run = until(launch(f"echo working; sleep 4; {HAND_IN}"), has_printed)
    engine.containers.get(run.attempts.get().sandbox_name).wait(timeout=120)
    assert stop_sandboxes() == 0
    assert until(run, ended).grade.score == 9
    assert Attempt.objects.count() == 1
