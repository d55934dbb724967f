"""Corrected versions on a site: their numbers, their data, and what entrants are told."""

import json
import shutil
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from django.utils.html import escape

import graders
from benchmark import catalog
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.prepared import file_md5
from tests.corrected import PIZZA, make_data
from webapp.competitions.catalog import load_catalog
from webapp.competitions.corrections import install_corrected
from webapp.competitions.models import Competition, CompetitionVersion, InstalledData, Suite
from webapp.competitions.selectors import find_version
from webapp.entries.models import Run
from webapp.submissions import uploading
from webapp.vetting.regrading import pending_runs

SALT = "tgs-salt-identification-challenge"


@pytest.fixture(autouse=True)
def _catalog(_database):
    load_catalog()


@pytest.fixture
def folder(tmp_path):
    return make_data(tmp_path)


@pytest.fixture
def submit(owner, work):
    def submit(version):
        file = SimpleUploadedFile("s.csv", version.data.answers_path.read_bytes())
        run = uploading.submit_file(owner=owner.user, name="mine", version=version, file=file)
        work()
        return Run.objects.get(pk=run.pk)

    return submit


def copy_of(version, **changes):
    values = CompetitionVersion.objects.values().get(pk=version.pk)
    declared = {"id": None, "declared_grader": version.grader.to_dict(), "grader_version": None}
    return CompetitionVersion.objects.create(
        **values | declared | {"is_corrected": False} | changes
    )


def rows():
    return list(CompetitionVersion.objects.values()), list(
        Suite.objects.values_list("id", "versions")
    )


def test_installing_opens_it_and_can_be_repeated(folder, submit, tmp_path):
    CompetitionVersion.objects.filter(competition=PIZZA).update(description="Predict the pizzas.")
    assert not find_version(PIZZA, 2).is_open
    version = install_corrected(PIZZA, folder)
    assert (version.number, version.is_open, find_version(PIZZA).is_open) == (2, True, False)
    assert (folder / "public/description.md").read_text() == "Predict the pizzas."
    assert submit(version).grade.score == 1

    before = rows()
    (folder / "public/.DS_Store").touch()
    assert install_corrected(PIZZA, folder) == version
    again = make_data(tmp_path / "elsewhere")
    assert install_corrected(PIZZA, again).data.prepared_dir == again
    load_catalog()
    assert rows() == before


def test_no_run_on_the_leaking_files_is_regraded_onto_it(folder, submit, tmp_path, operator):
    published = make_data(tmp_path, corrected=False, verify=False)
    md5 = file_md5(published / "private/test.csv")
    CompetitionVersion.objects.filter(competition=PIZZA, number=1).update(answers_md5=md5)
    InstalledData.objects.create(version=find_version(PIZZA), location=published, checksums={})
    leaked, corrected = submit(find_version(PIZZA)), install_corrected(PIZZA, folder)
    assert corrected.answers_md5 == md5
    assert not pending_runs(corrected)
    reply = operator.post(f"/staff/versions/{corrected.pk}/regrade/", follow=True)
    assert "No earlier version with the same data" in reply.text

    honest = submit(corrected)
    assert list(pending_runs(copy_of(corrected, number=3))) == [honest]
    assert list(pending_runs(copy_of(find_version(PIZZA), number=4))) == [leaked]


def edit_record(folder, **changes):
    path = folder / "correction.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def flip_an_answer(folder):
    path = folder / "private/test.csv"
    path.write_text(path.read_text().replace(",0\n", ",1\n", 1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "has no correction.json"),
        (lambda folder: (folder / "correction.json").write_text("[1"), "has no correction.json"),
        (lambda folder: edit_record(folder, competition=SALT), "has no correction.json for random"),
        (lambda folder: (folder / "public/labels.csv").touch(), "added, removed or changed"),
        (lambda folder: (folder / "public/test.zip").unlink(), "added, removed or changed"),
        (flip_an_answer, "These have changed in .*: private/test.csv"),
        (lambda folder: edit_record(folder, digest="0" * 64), "a version never changes"),
    ],
)
def test_a_folder_that_has_changed_is_refused_and_closes_it(folder, spoil, message):
    derived = copy_of(install_corrected(PIZZA, folder), number=3)
    InstalledData.objects.create(version=derived, location=folder, checksums={})
    before = rows()
    spoil(folder)
    with pytest.raises(UpstreamError, match=message):
        install_corrected(PIZZA, folder)
    assert (rows(), InstalledData.objects.count()) == (before, 0)


def test_a_trial_or_the_published_data_is_never_installed_as_it(folder, tmp_path):
    install_corrected(PIZZA, folder)
    with pytest.raises(UpstreamError, match="was not verified"):
        install_corrected(PIZZA, make_data(tmp_path / "trial", verify=False))
    with pytest.raises(UpstreamError, match=r"has no correction\.json"):
        install_corrected(PIZZA, make_data(tmp_path, corrected=False, verify=False))
    with pytest.raises(UpstreamError, match="has no corrected version"):
        install_corrected("spaceship-titanic", folder)
    assert InstalledData.objects.get().prepared_dir == folder


def test_it_follows_a_corrected_grader_and_keeps_that_grader(tmp_path):
    version = install_corrected(SALT, make_data(tmp_path, SALT))
    assert version.number == 3
    assert version.grader == graders.get_grader(SALT, 2) != graders.get_grader(SALT, 1)
    in_suites = {
        suite: Suite.objects.get(pk=suite).versions.get(competition=SALT).number
        for suite in ("mlebench", "mlebench-clean", "mlebench-corrected")
    }
    assert list(in_suites.values()) == [1, 2, 3]


def test_a_later_catalogs_grader_takes_the_next_free_number(monkeypatch):
    copy_of(find_version(PIZZA), number=3)
    versions, members = rows()
    listed = catalog.competitions()
    monkeypatch.setitem(listed, PIZZA, replace(listed[PIZZA], versions=2))
    later = catalog.CatalogSuite("mlebench-later", "Later", "", {PIZZA: 2})
    monkeypatch.setitem(catalog.suites(), later.id, later)
    load_catalog()
    added = Suite.objects.get(pk=later.id).versions.get()
    assert (added.number, added.grader_version, added.is_corrected) == (4, 2, False)
    assert [each for each in rows()[0] if each["id"] != added.pk] == versions
    assert set(members) < set(rows()[1])


def test_it_is_nobodys_default_until_it_has_data(folder):
    CompetitionVersion.objects.filter(competition=PIZZA, number=1).update(retired_at=timezone.now())
    assert find_version(PIZZA).number == 1
    install_corrected(PIZZA, folder)
    assert Competition.objects.get(pk=PIZZA).default_version.number == 2


def test_the_pages_and_the_api_say_what_it_mends_and_what_is_left(client):
    leak, archives = catalog.defects()[PIZZA]
    first, second = (
        client.get(f"/api/v1/competitions/{PIZZA}/versions/{n}/").json() for n in (1, 2)
    )
    assert (first["corrected"], first["corrected_version"], first["known_issue"]) == (
        False,
        2,
        "leak",
    )
    assert [each["correction"] for each in first["defects"]] == [leak.correction, ""]
    assert (second["corrected"], second["corrected_version"], second["known_issue"]) == (
        True,
        None,
        "",
    )
    assert second["mended_defects"] + second["defects"] == first["defects"]
    assert second["changes"] == leak.correction

    assert client.get(f"/competitions/{PIZZA}/").text.count("Mended in version 2") == 1
    page = client.get(f"/competitions/{PIZZA}/?version=2").text
    for text in (leak.correction, "It mends 1 fault", archives.summary, f"{PIZZA} --corrected"):
        assert escape(text) in page


@pytest.mark.parametrize(
    ("suite", "corrected"),
    [
        ("mlebench-clean", "mlebench-corrected"),
        ("mlebench-lite", "mlebench-lite-corrected"),
        ("mlebench-corrected", None),
    ],
)
def test_a_suite_with_leaks_leads_to_the_corrected_one(client, suite, corrected):
    reply, page = (
        client.get(f"/api/v1/suites/{suite}/").json(),
        client.get(f"/suites/{suite}/").text,
    )
    assert reply["corrected_suite"] == corrected
    assert bool(reply["leak_warning"]) == ("have known leaks" in page) == bool(corrected)
    assert f'href="/suites/{corrected}/">See its board' in page or not corrected
