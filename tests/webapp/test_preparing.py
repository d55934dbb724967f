"""Preparing MLE-bench's data from the staff area."""

import shutil
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from benchmark import catalog
from benchmark.preparing.mlebench.checksums import checksums
from graders.units import GIB
from tests.corrected import PIZZA
from tests.preparing import TWEET, sources
from webapp.accounts.models import AuditEvent
from webapp.competitions.catalog import load_catalog
from webapp.competitions.models import CompetitionVersion, InstalledData, UpstreamInstructions
from webapp.vetting import preparations
from webapp.vetting.models import PreparationTask
from webapp.vetting.tasks import prepare_competitions

PAGE = "/staff/data/"


@pytest.fixture(autouse=True)
def kaggle(monkeypatch, settings, tmp_path, in_this_process):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5 * GIB))
    with sources(monkeypatch, [PIZZA, TWEET]) as (kaggle, github):
        settings.DATA_DIR, settings.UPSTREAM = tmp_path / "data", github.url
        spec = catalog.competitions()[TWEET]
        monkeypatch.setitem(vars(spec), "answers_md5", checksums()[TWEET].tables[spec.answers])
        load_catalog()
        yield kaggle


@pytest.fixture
def prepare(admin_client):
    def run(name, **more):
        assert admin_client.post(PAGE, {"name": name, **more}).status_code == 302
        assert "Waiting" in admin_client.get(PAGE).text
        prepare_competitions(PreparationTask.objects.last().pk)
        return admin_client.get(PAGE).text

    return run


def test_a_competition_opens_with_its_texts(prepare):
    page = prepare(TWEET)
    assert "Finished</span> · 1 of 1 open" in page
    version = CompetitionVersion.objects.get(competition=TWEET, number=1)
    assert version.is_open
    assert (version.description, len(version.field_scores)) == (
        f"All about {TWEET}.",
        version.field_size,
    )
    assert UpstreamInstructions.objects.count() == 2
    assert AuditEvent.objects.get().subject == TWEET


def test_the_corrected_version_alone_opens_on_corrected_data(prepare):
    prepare(PIZZA, corrected="on")
    assert InstalledData.objects.get().version.is_corrected


def test_unaccepted_rules_are_a_link(prepare, kaggle):
    kaggle.competitions[TWEET].rules_accepted = False
    page = prepare(TWEET)
    assert f'href="https://www.kaggle.com/competitions/{TWEET}/rules"' in page
    assert "Failed</span> · 0 of 1 open" in page
    assert not InstalledData.objects.exists()


def test_a_suite_that_cannot_fit_says_so(prepare, kaggle):
    for each in catalog.suites()["mlebench-lite"].versions:
        kaggle.competitions[each] = kaggle.competitions[TWEET]
    assert "of disk, and only 4 GiB can be spared" in prepare("mlebench-lite")


def test_the_work_outlasts_a_fault_of_the_database(prepare, monkeypatch):
    def fail_once(name, when):
        real, faults = getattr(preparations, name), [OperationalError()]

        def call(*arguments):
            if when(*arguments) and faults:
                raise faults.pop()
            return real(*arguments)

        monkeypatch.setattr(preparations, name, call)

    fail_once("_row", lambda item: item.state == "failed")
    fail_once("_install", lambda *_: True)
    assert "Prepare it again to install it" in prepare(TWEET)
    assert "1 of 1 open" in prepare(TWEET)


def test_one_runs_at_a_time_and_can_be_stopped(admin_client, monkeypatch):
    admin_client.post(PAGE, {"name": TWEET})
    assert "being prepared already" in admin_client.post(PAGE, {"name": PIZZA}).text
    monkeypatch.setattr(
        preparations, "default_jobs", lambda: admin_client.post(f"{PAGE}stop/") and 1
    )
    prepare_competitions(PreparationTask.objects.get().pk)
    assert "Cancelled</span> · 0 of 1 open" in admin_client.get(PAGE).text
    assert not InstalledData.objects.exists()
    page = admin_client.post(PAGE, {"name": "spaceship-titanic", "corrected": "on"}).text
    assert "has no corrected version" in page
