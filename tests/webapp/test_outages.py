"""Steps and the sweep under a backlog, and while a service is down."""

from contextlib import contextmanager
from datetime import timedelta
from unittest import mock
from unittest.mock import Mock

import kombu.exceptions
import pytest
import redis
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone

from medalboard import worker
from tests.webapp.test_queue import add_worker
from webapp.accounts.models import OutgoingEmail
from webapp.celery import app
from webapp.core.errors import StorageOutage, is_outage
from webapp.core.tasks import broker, steps
from webapp.entries.models import Agent, Grade, Run, RunState, Track
from webapp.entries.tracks import load_tracks
from webapp.execution.placement import HostMonitor, place_runs
from webapp.submissions import grading, launching, lifecycle
from webapp.submissions.lifecycle import move_run
from webapp.workers.models import Attempt, Worker

QUEUE = "celery"


@pytest.fixture
def run(upload, apples):
    return upload(apples, 1, graded=False)


@pytest.fixture
def later(monkeypatch):
    def later(seconds):
        moment = timezone.now() + timedelta(seconds=seconds)
        monkeypatch.setattr(timezone, "now", lambda: moment)

    return later


@pytest.fixture
def queue():
    broker.prepare_broker()
    with app.connection_for_read() as connected, connected.SimpleQueue(QUEUE) as queue:
        queue.clear()
        yield queue
        queue.clear()


@pytest.fixture
def sweep(queue, django_capture_on_commit_callbacks):
    def sweep():
        for model in (Run, OutgoingEmail) * 2:
            with django_capture_on_commit_callbacks(execute=True):
                steps.schedule_overdue(model)
        return broker.queue_depth(QUEUE)

    return sweep


def add_backlog(run, count):
    copies = {"entry": run.entry, "version": run.version, "state": run.state}
    Run.objects.update(due_at=None)
    Run.objects.bulk_create(
        Run(seed=seed + 2, due_at=timezone.now(), **copies) for seed in range(count)
    )


def take(queue, count):
    received = [queue.get_nowait() for _ in range(count)]
    for message in received:
        message.ack()
    return [(message.headers["task"], *message.payload[0]) for message in received]


@contextmanager
def database_down():
    def refuse(*_):
        raise OperationalError("the connection is lost")

    with connection.execute_wrapper(refuse):
        yield


def wrapped(cause):
    error = RuntimeError("the step failed")
    error.__cause__ = cause
    return error


def test_a_backlog_is_sent_once_however_long_it_waits(run, sweep, later, monkeypatch):
    monkeypatch.setattr(steps, "SWEEP_BATCH", 20)
    add_backlog(run, 30)
    for _ in range(4):
        assert sweep() == 30
        later(steps.RESEND_SECONDS + 1)


def test_a_flushed_backlog_is_sent_again_although_new_work_has_come(run, queue, sweep, later):
    add_backlog(run, 10)
    sweep()
    lost = sorted(take(queue, 10))
    later(steps.RESEND_SECONDS / 2)
    OutgoingEmail.objects.bulk_create(OutgoingEmail(due_at=timezone.now()) for _ in range(15))
    assert sweep() == 15
    later(steps.RESEND_SECONDS)
    assert sweep() == 25
    assert sorted(take(queue, 25)[15:]) == lost


def test_of_a_backlog_only_what_a_dead_worker_had_fetched_is_sent_again(run, queue, sweep, later):
    add_backlog(run, 3)
    sweep()
    fetched = sorted(take(queue, 3))
    later(1)
    Run.objects.bulk_create(
        Run(entry=run.entry, version=run.version, seed=seed, due_at=timezone.now())
        for seed in range(100, 110)
    )
    sweep()
    later(steps.RESEND_SECONDS + 1)
    assert sweep() == 13
    assert sorted(take(queue, 13)[10:]) == fetched


def test_a_rows_next_step_is_sent_behind_a_backlog(run, queue, sweep):
    add_backlog(run, 10)
    sweep()
    [(_, pk)] = take(queue, 1)
    steps.run_step(Run, pk, lambda _: 0, Mock())
    assert sweep() == 10
    assert take(queue, 10)[-1] == ("grade_run", pk)


def test_an_upload_outlives_a_dead_broker(
    upload, apples, queue, sweep, later, django_capture_on_commit_callbacks
):
    with pytest.MonkeyPatch.context() as outage:
        outage.setattr(broker, "BACKOFF_SECONDS", 0)
        for target in ("webapp.celery.app.send_task", "webapp.core.tasks.broker.queue_depth"):
            outage.setattr(target, Mock(side_effect=kombu.exceptions.OperationalError))
        with django_capture_on_commit_callbacks(execute=True):
            run = upload(apples, 1, graded=False)
        later(steps.RESEND_SECONDS + 1)
        steps.schedule_overdue(Run)
    assert sweep() == 1
    assert take(queue, 1) == [("grade_run", run.pk)]


@pytest.mark.parametrize(
    "outage",
    [
        OperationalError("the connection is lost"),
        InterfaceError("the connection is closed"),
        kombu.exceptions.OperationalError(),
        redis.ConnectionError(),
        redis.TimeoutError(),
        StorageOutage(),
        wrapped(StorageOutage()),
    ],
    ids=repr,
)
def test_an_outage_uses_up_no_tries_and_forgives_none(run, outage):
    give_up = Mock(return_value=None)
    step = Mock(side_effect=[OSError, *[outage] * 10, OSError, OSError])
    for _ in range(12):
        steps.run_step(Run, run.pk, step, give_up)
    give_up.assert_not_called()
    assert Run.objects.get().due_at is not None
    steps.run_step(Run, run.pk, step, give_up)
    give_up.assert_called_once()


def test_a_statement_that_can_never_work_is_no_outage():
    with pytest.raises(DatabaseError) as raised, transaction.atomic():
        connection.cursor().execute("SELECT * FROM no_such_table")
    assert not is_outage(raised.value)


def test_a_message_that_meets_a_dead_database_leaves_its_row_due(run, work):
    with transaction.atomic(), database_down():  # the savepoint spares the test's transaction
        steps.run_step(Run, run.pk, Mock(), Mock())
    work()
    assert Run.objects.get().grade.score == 1


def test_a_step_whose_lease_lapsed_writes_no_second_grade(run, later):
    def slow_step(row):
        later(steps.LEASE_SECONDS + 1)
        with pytest.MonkeyPatch.context() as another_process:
            another_process.setattr(steps, "_running_steps", {})
            steps.run_step(Run, run.pk, grading.grade_run, grading.fail_grading)
        return grading.grade_run(row)

    Run.objects.update(faults=steps.MAX_TRIES - 1)
    steps.run_step(Run, run.pk, slow_step, grading.fail_grading)
    assert list(Run.objects.values_list("state", "faults", "due_at")) == [("finished", 0, None)]
    assert Grade.objects.get().score == 1


def test_a_step_is_not_begun_beside_itself_when_an_outage_lapses_its_lease(run, later):
    second = Mock()

    def slow_step(row):
        later(steps.LEASE_SECONDS + 1)
        steps.run_step(Run, run.pk, second, second)

    steps.run_step(Run, run.pk, slow_step, Mock())
    second.assert_not_called()


def test_a_retry_that_comes_before_the_failed_step_has_ended_is_kept(run, work):
    def failing_step(row):
        move_run(row, RunState.FAILED)
        lifecycle.retry_run(row)

    Run.objects.update(due_at=F("due_at") - timedelta(seconds=1))
    steps.run_step(Run, run.pk, failing_step, Mock())
    work()
    assert Run.objects.get().state == "finished"


@pytest.mark.parametrize("how", ["refusing", "hanging"])
def test_no_worker_is_lost_because_the_database_was_down(
    owner, agent, apples, later, settings, how
):
    load_tracks()
    Agent.objects.update(state="ready", architecture="amd64")
    add_worker("slow")
    track = Track.objects.get(pk="paper-a10")
    launching.launch_entry(owner=owner.user, agent=agent, seeds=[1], versions=[apples], track=track)
    place_runs()
    add_worker("quick")
    watch, looks = HostMonitor(), settings.WORKER_GONE_SECONDS // 10 + 1

    def quick_reports():
        Worker.objects.filter(name="quick").update(seen_at=timezone.now())

    for _ in range(looks):
        later(10)
        if how == "refusing":
            with database_down(), pytest.raises(OperationalError):
                watch.check()
    quick_reports()
    watch.check()
    assert Attempt.objects.get().state == "starting"

    for _ in range(looks):
        later(10)
        quick_reports()
        watch.check()
    assert Attempt.objects.get().fault == "host-gone"


def test_a_worker_waits_for_a_database_that_goes_away_as_it_starts(monkeypatch):
    monkeypatch.setattr(worker, "RETRY_SECONDS", 0)
    monkeypatch.setattr(worker, "connection", mock.Mock())
    heartbeats = mock.Mock(side_effect=[OperationalError("gone"), mock.sentinel.worker])
    monkeypatch.setattr(worker, "send_heartbeat", heartbeats)
    assert worker.start_worker(mock.Mock(stopping=False)) is mock.sentinel.worker
