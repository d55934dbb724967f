from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from webapp.core.models import Heartbeat
from webapp.core.tasks import monitoring
from webapp.core.tasks.steps import Stepped, schedule_overdue
from webapp.entries.models import Run
from webapp.submissions import image_uploads
from webapp.submissions.launching import launch_entry
from webapp.workers.models import Worker

GPU = {"uuid": "GPU-1", "name": "A10", "memory_mb": 24_000}


@pytest.fixture
def scrape(operator):
    def scrape():
        families = text_string_to_metric_families(operator.get("/metrics").text)
        return {
            " ".join(
                [sample.name.removeprefix("medalboard_"), *sample.labels.values()]
            ): sample.value
            for family in families
            for sample in family.samples
        }

    return scrape


def ago(**span):
    return timezone.now() - timedelta(**span)


@pytest.mark.parametrize(
    ("token", "header", "status"),
    [
        ("scraper", "Bearer scraper", 200),
        ("scraper", "Bearer scrape", 401),
        ("scraper", "Basic scraper", 401),
        ("scraper", "Bearer sçraper", 401),
        ("", "Bearer ", 401),
    ],
)
def test_the_metrics_token_opens_the_metrics_alone(settings, token, header, status):
    settings.METRICS_TOKEN = token
    client = Client(headers={"Authorization": header})
    assert client.get("/metrics").status_code == status
    assert client.get("/api/v1/me/").status_code == 401


def test_every_kind_of_work_has_a_queue_even_when_it_is_empty(scrape, owner):
    image_uploads.begin_upload(owner=owner.user, size=10)  # its expiry is no work yet
    kinds = {model.task_name for model in apps.get_models() if issubclass(model, Stepped)}
    figures = scrape()
    for kind in {*kinds, "place_run"}:
        assert figures[f"queue_depth {kind}"] == figures[f"queue_oldest_age_seconds {kind}"] == 0


def test_an_uploads_age_survives_the_resending_of_its_message(scrape, upload, apples, work):
    old, _ = upload(apples, 1, graded=False), upload(apples, 2, graded=False)
    Run.objects.filter(pk=old.pk).update(created_at=ago(hours=1), due_at=ago(seconds=1))
    schedule_overdue(Run)
    figures = scrape()
    assert figures["queue_depth grade_run"] == figures["runs grading"] == 2
    assert 3600 <= figures["queue_oldest_age_seconds grade_run"] < 7200
    work()
    figures = scrape()
    assert (figures["queue_depth grade_run"], figures["runs finished"]) == (0, 2)
    assert figures["grading_seconds_count"] == figures["queue_depth inspect_run"] == 2
    assert figures["grading_seconds_sum"] > 0


def test_the_histogram_adds_up_and_outlives_its_runs(scrape, upload, apples):
    for seconds in (0.1, 0.25, 7, 5000):
        monitoring.record_grading_time(seconds)
    figures = scrape()
    bounds = ("0.25", "5.0", "10.0", "900.0", "+Inf")
    assert [figures[f"grading_seconds_bucket {bound}"] for bound in bounds] == [2, 2, 3, 3, 4]
    assert figures["grading_seconds_sum"] == pytest.approx(5007.35)
    upload(apples, 1).entry.delete()
    assert scrape()["grading_seconds_count"] == 5


def test_workers_show_their_heartbeats_and_gpus(scrape, owner, agent, fruit):
    rack = Worker.objects.create(name="rack", seen_at=ago(hours=1), gpus=[GPU, GPU])
    Worker.objects.create(name="stopped")
    entry = launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[1])
    placed = entry.runs.first()
    placed.attempts.create(number=1, worker=rack, gpus=[GPU], due_at=timezone.now())
    Run.objects.filter(pk=placed.pk).update(state="running", needs_attempt=False)
    figures = scrape()
    assert 3600 <= figures["worker_heartbeat_age_seconds rack"] < 7200
    assert "worker_heartbeat_age_seconds stopped" not in figures
    assert (figures["worker_gpus rack"], figures["worker_gpus_in_use rack"]) == (2, 1)
    assert (figures["workers silent"], figures["workers ready"]) == (2, 0)
    assert figures["queue_depth place_run"] == figures["queue_depth advance_attempt"] == 1


def test_the_sweep_is_alive_only_while_it_leaves_a_pulse(scrape, monkeypatch):
    assert scrape()["sweep_alive"] == 0
    monkeypatch.setattr(monitoring, "_next_heartbeat", 0)
    monitoring.record_sweep_heartbeat()
    assert scrape()["sweep_alive"] == 1
    Heartbeat.objects.update(seen_at=ago(minutes=2))
    assert scrape()["sweep_alive"] == 0


def test_the_number_of_queries_does_not_grow(scrape, owner, agent, fruit):
    scrape()
    with CaptureQueriesContext(connection) as queries:
        scrape()
    few = len(queries)
    launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[1, 2, 3])
    Worker.objects.bulk_create(Worker(name=f"rack-{number}") for number in range(5))
    with CaptureQueriesContext(connection) as queries:
        scrape()
    assert len(queries) == few <= 25
