"""Placement and attempts: on the fake executor, and where that adds anything, on Docker too."""

import shutil
import threading
from datetime import timedelta
from functools import partial
from unittest.mock import Mock

import pytest
from django.core.files import File
from django.utils import timezone

from benchmark.executors.docker.executor import DockerExecutor
from benchmark.images.archive import inspect_archive
from benchmark.sandbox.errors import Fault, SandboxFault
from tests import images
from tests.fake_executor import FakeExecutor, FakeSandbox, script_archive
from tests.site import wait_for
from webapp.competitions.models import UpstreamInstructions
from webapp.core.tasks.steps import schedule_overdue
from webapp.core.tasks.threads import run_logging_errors
from webapp.entries.models import Agent, Entry, Run, Track
from webapp.execution import worker
from webapp.execution.placement import place_runs
from webapp.execution.tasks import advance_attempt
from webapp.execution.worker import send_heartbeat, stop_sandboxes
from webapp.submissions import agents, launching
from webapp.submissions.tasks import grade_run
from webapp.workers.membership import NameTaken
from webapp.workers.models import Attempt, Worker

HAND_IN = "cp /home/data/sample.csv /home/submission/submission.csv"
AWAIT_GO = "until [ -e /home/go ]; do sleep 0.1; done"
GREEDY = "exec dd if=/dev/zero of=/dev/null bs=500M count=1"
DOCKER = pytest.param("docker", marks=pytest.mark.integration)
on_docker = pytest.mark.parametrize("executor", [DOCKER], indirect=True)
on_both = pytest.mark.parametrize("executor", ["fake", DOCKER], indirect=True)


@pytest.fixture
def executor(request, settings, monkeypatch):
    if getattr(request, "param", "fake") == "docker":
        return DockerExecutor(request.getfixturevalue("engine"), settings.SANDBOX_ROOT)
    fake = FakeExecutor(settings.SANDBOX_ROOT)
    monkeypatch.setattr("benchmark.executors.docker.executor.connect", fake.connect)
    return fake


@pytest.fixture
def launch(executor, owner, apples, tmp_path):
    def launch(script, *, seeds=(1,), cpus=1, **settings):
        archive = tmp_path / "agent.tar"
        if isinstance(executor, FakeExecutor):
            archive.write_bytes(script_archive(script))
        else:
            images.save(images.build_script_agent(executor.client, script), archive)
        with File(archive.open("rb")) as image:
            agent = agents.submit_agent(owner=owner.user, name="bot", image=image, **settings)
        facts = inspect_archive(archive, scratch=tmp_path)
        checked = {"digest": facts.digest, "architecture": facts.architecture}
        Agent.objects.update(state="ready", due_at=None, **checked)  # spares the smoke run
        send_heartbeat()
        sizes = {"cpus": cpus, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 300}
        track = Track.objects.create(id="small", snapshot_interval_s=1, **sizes)
        entry = launching.launch_entry(
            owner=owner.user, agent=agent, versions=[apples], seeds=seeds, track=track
        )
        return entry.runs.first()

    yield launch
    stop_sandboxes()


@pytest.fixture
def until(work):
    def until(run, condition):
        def turn():
            send_heartbeat()
            place_runs()
            work()
            return condition(Run.objects.get(pk=run.pk))

        wait_for(turn, "the run to move on")
        return Run.objects.get(pk=run.pk)

    return until


def let_go(executor, run):
    name = run.attempts.get().sandbox_name
    if isinstance(executor, FakeExecutor):
        (executor.agents[name].home / "go").touch()
    else:
        executor.client.containers.get(name).exec_run("touch /home/go", detach=True)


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
        ("head -c 90000000 /dev/zero >/home/big; sleep 600", "out-of-disk", None, "no file"),
        ("echo x >/home/submission/submission.csv", "exited", None, "`id`"),
    ],
)
@on_both
def test_whatever_the_agent_does_its_run_is_finished(launch, until, script, code, score, problem):
    run = until(launch(script), ended)
    assert (run.state, run.reason_code, run.grade.score) == ("finished", code, score)
    assert problem in " ".join(run.grade.problems)
    assert run.attempts.count() == 1


@on_both
def test_a_sweeps_settings_reach_the_agent(launch, until):
    run = launch('echo "$* $COLOUR $SIZE"', arguments="--depth 3", variables={"SIZE": "small"})
    Entry.objects.update(overrides={"depth": "4", "COLOUR": "red"})
    assert until(run, ended).log.read() == b"--depth 4 red small\n"


@on_docker
def test_an_agent_that_runs_out_of_memory_keeps_its_file(launch, until):
    run = until(launch(f"{HAND_IN}; {GREEDY}"), ended)
    assert (run.state, run.reason_code, run.grade.score) == ("finished", "out-of-memory", 9)
    assert run.attempts.count() == 1


def test_a_job_in_a_schedulers_queue_says_why_and_its_clock_is_not_running(executor, launch, until):
    executor.queue_reason = "Waiting in the cluster's queue: Priority."
    run = until(launch(HAND_IN), lambda run: run.reason == executor.queue_reason)
    assert run.attempts.get().started_at is None
    executor.queue_reason = ""
    assert until(run, ended).grade.score == 9
    assert run.attempts.count() == 1


def test_runs_wait_for_room(executor, launch):
    launch("sleep 600", seeds=(1, 2), cpus=executor.capacity().cpus)
    place_runs()
    assert list(Run.objects.values_list("state", "reason_code")) == [
        ("running", ""),
        ("queued", "waiting-for-room"),
    ]


def test_a_track_too_large_for_the_machine_says_so(launch):
    launch("true", cpus=9999)
    place_runs()
    assert "a worker that has 9999 CPUs" in Run.objects.get().reason


@on_both
def test_the_log_is_live_and_cancelling_stops_the_sandbox(executor, owner, launch, until):
    run = until(launch(f"{HAND_IN}; echo working; sleep 600"), has_printed)
    assert owner.get(f"/api/v1/runs/{run.pk}/log/").text == "working\n"
    name = run.attempts.get().sandbox_name
    owner.post(f"/runs/{run.pk}/cancel/")
    run = until(run, ended)
    assert (run.state, run.grade) == ("cancelled", None)
    assert name not in executor.sandbox_names()
    assert owner.get(f"/api/v1/runs/{run.pk}/log/").text == "working\n"


def test_an_agent_that_vanishes_is_our_fault_and_gets_a_new_attempt(executor, launch, until):
    run = until(launch("echo working; sleep 600"), has_printed)
    executor.destroy(run.attempts.get().sandbox_name)
    run = until(run, lambda run: run.attempts.filter(number=2, state="running").exists())
    assert (run.state, run.attempts.first().state) == ("running", "lost")


@pytest.mark.parametrize("fault", ["disk-full", "error"])
def test_no_attempt_is_placed_on_a_report_from_before_the_fault(
    executor, apples, launch, until, work, monkeypatch, caplog, fault
):
    run = launch("echo working; sleep 600")
    if fault == "disk-full":
        until(run, has_printed)
        full = SandboxFault("The engine's disk filled up.", Fault.DISK_FULL)
        monkeypatch.setattr(FakeSandbox, "has_ended", Mock(side_effect=full))
    else:
        place_runs()
        shutil.rmtree(apples.data.public_dir)
    executor.free_disk_bytes = 0

    # Unlike `until`, this sends no heartbeat.
    wait_for(
        lambda: work() or not Attempt.objects.allocated().exists(), "the attempt to be cleared"
    )
    place_runs()
    assert list(run.attempts.values_list("fault", flat=True)) == [fault]
    assert Run.objects.get().reason_code == "waiting-for-disk"
    assert f"Attempt 1 at run {run.pk} is lost ({fault}). The " in caplog.text


def test_a_heartbeat_reads_the_host_only_once_the_one_before_is_written(monkeypatch):
    order = []

    def second_reading():
        order.append("second read")
        raise NameTaken  # its thread must stay out of the test's database

    def first_reading():
        monkeypatch.setattr(worker, "_executor_facts", second_reading)
        second.start()
        second.join(0.5)
        order.append("first read")
        return {"free_disk_mb": 7}

    second = threading.Thread(target=run_logging_errors, args=[send_heartbeat])
    monkeypatch.setattr(worker, "_executor_facts", first_reading)
    send_heartbeat()
    second.join()
    assert (order, Worker.objects.get().free_disk_mb) == (["first read", "second read"], 7)


def test_when_attempts_run_out_the_run_fails_until_it_is_retried(operator, apples, launch, until):
    public = apples.data.public_dir
    shutil.move(public, public.with_name("away"))
    run = until(launch(HAND_IN), ended)
    assert (run.state, run.attempts.count()) == ("failed", 3)

    shutil.move(public.with_name("away"), public)
    operator.post(f"/runs/{run.pk}/retry/")
    assert until(run, ended).grade.score == 9


def test_a_shutdown_keeps_a_result_that_was_not_yet_collected(executor, launch, until):
    run = until(launch(f"echo working; {AWAIT_GO}; {HAND_IN}"), has_printed)
    let_go(executor, run)
    wait_for(executor.sandbox(run.attempts.get().sandbox_name).stop_if_late, "the agent to end")
    assert stop_sandboxes() == 0
    assert until(run, ended).grade.score == 9
    assert Attempt.objects.count() == 1


def test_a_lost_message_is_sent_again_and_a_repeated_one_changes_nothing(
    launch, monkeypatch, django_capture_on_commit_callbacks
):
    run = launch(f"echo once; {HAND_IN}")
    sent, tasks = [], {"advance_attempt": advance_attempt, "grade_run": grade_run}
    monkeypatch.setattr("webapp.core.tasks.steps.RESEND_SECONDS", 0)
    monkeypatch.setattr("webapp.celery.app.send_task", lambda *message, **_: sent.append(message))

    def turn():
        with django_capture_on_commit_callbacks(execute=False):  # so these are lost
            place_runs()
        with django_capture_on_commit_callbacks(execute=True):
            schedule_overdue(Attempt)
            schedule_overdue(Run)
        for name, arguments in sent[-2:] * 2:
            tasks[name](*arguments)
        return ended(Run.objects.get())

    wait_for(turn, "the run to end")
    for name, arguments in sent:
        tasks[name](*arguments)
    run = Run.objects.get()
    assert (run.attempts.count(), run.grades.count(), run.log.read()) == (1, 1, b"once\n")


def test_snapshots_give_a_curve_that_falls_and_the_final_file_decides(
    executor, owner, launch, until
):
    gold = "id,y\na,0\nb,0\n"
    best_first = f"printf '{gold}' >/home/submission/submission.csv; echo working"
    run = until(
        launch(f"{best_first}; {AWAIT_GO}; rm /home/go; {HAND_IN}; {AWAIT_GO}"), has_printed
    )
    [agent] = executor.agents.values()

    def await_snapshot(text):
        wait_for(lambda: text in [each.file.read_text() for each in agent.snapshots], "a snapshot")

    await_snapshot(gold)
    let_go(executor, run)
    await_snapshot((agent.home / "data/sample.csv").read_text())
    until(run, lambda run: run.attempts.get().samples.count() >= 2)  # the fewest for a chart
    timeline = f"/api/v1/entries/{run.entry_id}/timeline/"
    assert (run.snapshots.count(), owner.get(timeline).json()["results"]) == (0, [])
    let_go(executor, run)
    run = until(run, lambda run: ended(run) and run.due_at is None)
    assert (run.grade.score, run.grade.medal) == (9, "")
    assert [corner["value"] for corner in owner.get(timeline).json()["results"]] == [0, 100, 0]
    assert "Over time" in owner.get(run.entry.get_absolute_url()).text
    assert "CPUs in use" in owner.get(f"/runs/{run.pk}/load/").text


@on_both
def test_a_secret_reaches_the_agent_but_not_its_log(executor, owner, launch, until):
    script = f'echo "$COLOUR $TOKEN"; echo -n "$TOKEN" | wc -c; {AWAIT_GO}'
    run = launch(script, variables={"COLOUR": "teal"}, secrets={"TOKEN": "open-sesame-42"})
    for moment in (has_printed, ended):
        until(run, moment)
        log = owner.get(f"/api/v1/runs/{run.pk}/log/").text
        assert log.startswith("teal ")
        assert "sesame" not in log
        if moment is has_printed:
            let_go(executor, run)
    assert log.endswith("\n14\n")


def test_a_cancelled_run_keeps_its_code(owner, launch, until):
    run = until(launch("echo pass >/home/code/a.py; echo working; sleep 600"), has_printed)
    owner.post(f"/runs/{run.pk}/cancel/")
    until(run, ended)
    assert (
        owner.get(f"/runs/{run.pk}/files/browse/?name=code/a.py&download").getvalue() == b"pass\n"
    )


@on_both
def test_an_old_image_is_evicted_and_comes_back_for_a_run(executor, owner, apples, launch, until):
    first = until(launch(f"echo evict me; {HAND_IN}"), ended)
    digest = first.entry.agent.digest
    worker.evict_images(executor)
    assert executor.find_image(digest)

    long_ago = timezone.now() - timedelta(days=15)
    Agent.objects.update(created_at=long_ago)
    Attempt.objects.update(ended_at=long_ago)
    worker.evict_images(executor)
    assert not executor.find_image(digest)

    again = {"agent": first.entry.agent, "versions": [apples], "track": first.entry.track}
    second = launching.launch_entry(owner=owner.user, seeds=[1], **again).runs.get()
    assert until(second, ended).grade.score == 9


def test_a_sandbox_that_no_attempt_holds_is_removed(executor, launch, until):
    name = until(launch("echo working; sleep 600"), has_printed).attempts.get().sandbox_name
    worker.remove_orphaned_sandboxes(executor)
    assert name in executor.sandbox_names()
    Attempt.objects.all().delete()
    worker.remove_orphaned_sandboxes(executor)
    assert name not in executor.sandbox_names()


def test_an_agent_reads_its_versions_description_in_a_folder_that_another_shares(
    launch, until, apples
):
    (apples.data.public_dir / "description.md").write_text("The older words.")
    apples.changes, apples.description = "Clearer.", "The newer words."
    apples.save()
    run = until(launch("cat /home/data/description.md"), lambda run: run.has_ended)
    assert run.log.read().decode().strip() == "The newer words."


def test_no_agent_starts_on_changed_answers_and_its_worker_does_not_rest(apples, launch, until):
    apples.answers_md5 = "0" * 32
    apples.save()
    launch("true", seeds=(1, 2))
    for run in Run.objects.all():
        assert until(run, ended).state == "failed"
    assert set(Attempt.objects.values_list("fault", "started_at")) == {("answers-changed", None)}
    assert Worker.objects.get().resting_until is None


def test_offsets_hold_from_the_live_tail_to_the_stored_log(executor, owner, launch, until):
    script = f"seq 1 600; echo $TOKEN | fold -w 8; {AWAIT_GO}; echo end"
    run = launch(script, secrets={"TOKEN": "open-sesame-42"})

    def read(offset):
        reply = owner.get(f"/api/v1/runs/{run.pk}/log/", {"offset": offset})
        return reply["X-Log-Attempt"], int(reply["X-Log-Offset"]), reply.text

    until(run, lambda _: "secret" in read(0)[2])
    assert read(0)[:2] == ("1", 102)
    assert read(599) == ("1", 599, "600\n[secret]\n\n")
    assert read(700) == ("1", 602, "")
    let_go(executor, run)
    until(run, ended)
    assert read(602) == ("1", 602, "end\n")
    assert read(100)[2].startswith("101\n102\n103\n")
    assert owner.get(f"/api/v1/runs/{run.pk}/log/?offset=-1").status_code == 400


@pytest.mark.parametrize(
    ("imported", "text", "source", "shown"),
    [
        ([], "You are working on", "medalboard", "Medalboard&#x27;s"),
        (["First.", "Second."], "Second.", "upstream", "MLE-bench&#x27;s"),
    ],
)
def test_an_entry_keeps_the_instructions_of_its_launch_and_says_whose_they_are(
    launch, until, owner, imported, text, source, shown
):
    for each in imported:
        UpstreamInstructions.objects.create(text=each, is_obfuscated=False)
    UpstreamInstructions.objects.create(text="Obfuscated.", is_obfuscated=True)
    run = launch("cat /home/instructions.txt")
    UpstreamInstructions.objects.create(text="Imported later.", is_obfuscated=False)
    until(run, ended)
    assert owner.get(f"/api/v1/runs/{run.pk}/log/").text.startswith(text)
    assert owner.get(f"/api/v1/entries/{run.entry_id}/").json()["instructions_source"] == source
    assert f"<dt>Instructions</dt><dd>{shown}" in owner.get(run.entry.get_absolute_url()).text


@on_docker
@pytest.mark.parametrize(("before", "after"), [("", "image"), ("medalboard", "medalboard")])
def test_an_image_keeps_its_instructions_unless_its_entry_began_with_ours(
    launch, until, owner, monkeypatch, before, after
):
    own = partial(
        images.build_script_agent, dockerfile_lines="RUN echo own >/home/instructions.txt"
    )
    monkeypatch.setattr(images, "build_script_agent", own)
    run = launch("cat /home/instructions.txt")
    Entry.objects.update(instructions_source=before)
    assert until(run, ended).entry.instructions_source == after
    assert (owner.get(f"/api/v1/runs/{run.pk}/log/").text == "own\n") == (after == "image")
