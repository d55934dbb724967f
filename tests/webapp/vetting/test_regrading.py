"""Stored results under a later version. A file of x scores x under version 1's MAE."""

import pytest

from tests.drafts import file_of
from webapp.accounts.models import AuditEvent
from webapp.boards.models import CompetitionStanding, Standing
from webapp.boards.standings import rebuild_standings
from webapp.competitions.models import CompetitionVersion, InstalledData, Suite
from webapp.entries.models import Entry, Grade, Run
from webapp.review.moderation import set_disqualified
from webapp.submissions import launching, lifecycle, uploading
from webapp.vetting import regrading, suites
from webapp.vetting.models import Regrade

STRICTER = {"gold": 0.5, "silver": 1, "bronze": 1.5}
SQUARED = {"declared_grader": {"key": ["id"], "targets": ["y"], "metric": "rmse"}}


@pytest.fixture
def later(apples):
    def later(**changes):
        values = CompetitionVersion.objects.values().get(pk=apples.pk)
        number = apples.competition.versions.count() + 1
        version = CompetitionVersion.objects.create(
            **values | {"id": None, "number": number} | changes
        )
        InstalledData.objects.create(version=version, location=apples.data.location, checksums={})
        return version

    return later


@pytest.fixture
def regrade(operator, work):
    def finish():
        while Regrade.objects.exclude(due_at=None).exists():
            work()

    def regrade(version, *, apply=True, meanwhile=lambda: None):
        url = operator.post(f"/staff/versions/{version.pk}/regrade/").url
        finish()
        meanwhile()
        if apply:
            operator.post(url, {"do": "apply"})
            finish()
        return operator.get(url)

    return regrade


def results(version):
    runs = version.runs.order_by("entry_id", "seed")
    return [
        (run.seed, run.grade and run.grade.score, run.grade and run.grade.medal) for run in runs
    ]


def test_a_preview_says_which_medals_move_and_changes_nothing(apples, later, upload, regrade):
    for value in (0.5, 1, 3, 9):
        upload(apples, value)
    second = later(**STRICTER)
    preview = regrade(second, apply=False)
    moved = [(each.old_medal, each.medal) for each in preview.context["page"]]
    assert moved == [("gold", "silver"), ("bronze", "")]
    assert (preview.context["won"], preview.context["lost"]) == (0, 1)
    assert not second.runs.exists()
    assert not second.standings.exists()


def test_applying_adds_grades_and_the_old_ones_and_their_boards_stay(
    fruit, apples, pears, later, upload, regrade, operator, client
):
    run = upload(apples, 3)
    upload(pears, 1)
    second = later(**STRICTER)
    suites.build_suite(user=operator.user, id="new", title="New", versions=[second, pears])
    old_grades = list(Grade.objects.values())
    report = client.get(f"/entries/{run.entry_id}/report.json").json()["competition_reports"]
    regrade(second)

    assert list(Grade.objects.values())[:2] == old_grades
    assert results(second) == [(1, 3, "")]
    rates = dict(Standing.objects.values_list("suite", "any_medal"))
    assert rates == {"fruit": 100, "new": 50}
    rebuild_standings(Entry.objects.all())
    assert dict(Standing.objects.values_list("suite", "any_medal")) == rates
    assert "Version 2, regraded" in client.get(run.get_absolute_url()).text
    assert "the original · bronze" in client.get(second.runs.get().get_absolute_url()).text
    now = client.get(f"/entries/{run.entry_id}/report.json").json()["competition_reports"]
    assert now == report


def test_a_new_grader_reads_the_stored_files_again(apples, later, owner, work, regrade):
    for content in ("id,y\na,0\nb,4\n", "id,y\na,-1\nb,-1\n", "id,y\na,1\n"):
        file = file_of("s.csv", content)
        uploading.submit_file(owner=owner.user, name="mine", version=apples, file=file)
    work()
    Run.objects.update(is_counted=True)  # as the invalid one would in a run group
    grader = SQUARED["declared_grader"] | {"cells": {"name": "number", "minimum": 0}}
    second = later(declared_grader=grader)
    page = regrade(second)
    assert results(apples) == [(1, 2, "silver"), (2, 1, "gold"), (3, None, "")]
    assert results(second) == [(1, 2.82843, "bronze"), (2, None, ""), (3, None, "")]
    assert page.context["now_invalid"] == 1


def test_other_data_cannot_be_regraded(apples, later, upload, operator):
    upload(apples, 1)
    for second in (later(data_digest="other"), later(answers_md5="other")):
        page = operator.post(f"/staff/versions/{second.pk}/regrade/", follow=True)
        assert "same data" in page.text
    assert not Regrade.objects.exists()


def test_an_entry_moves_whole_with_its_cancelled_runs_or_not_at_all(
    apples, later, owner, agent, regrade
):
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[4, 7])
    first, other = entry.runs.all()
    lifecycle.cancel_run(first)
    second = later(**STRICTER)
    assert regrading.UNFINISHED in regrade(second).text
    assert not second.runs.exists()
    lifecycle.cancel_run(other)
    regrade(second)
    assert results(second) == [(4, None, None), (7, None, None)]
    for run in second.runs.all():
        for url in (run.get_absolute_url(), f"/runs/{run.pk}/load/", entry.get_absolute_url()):
            assert owner.get(url).status_code == 200
    assert CompetitionStanding.objects.get(version=second).runs == 2


def test_a_repeat_carries_only_new_runs_and_a_third_version_counts_each_once(
    apples, later, upload, regrade
):
    upload(apples, 1)
    second = later(**STRICTER)
    regrade(second)
    upload(apples, 2)
    regrade(second)
    assert results(second) == [(1, 1, "silver"), (2, 2, "")]
    upload(second, 0.5)
    third = later(gold=2)
    regrade(third)
    assert results(third) == [(1, 1, "gold"), (2, 2, "gold"), (3, 0.5, "gold")]


def test_an_entry_with_its_own_runs_on_the_version_is_left_alone(apples, later, upload, regrade):
    second = later(**STRICTER)
    for name in ("before", "meanwhile"):
        upload(apples, 1, name=name)
    upload(second, 9, name="before")
    page = regrade(second, meanwhile=lambda: upload(second, 9, name="meanwhile"))
    assert page.text.count(regrading.OWN_RUNS) == 2
    assert results(second) == [(1, 9, ""), (1, 9, "")]


def test_an_old_preview_carries_no_part_of_an_entry(apples, later, upload, regrade, operator):
    upload(apples, 1)
    second = later(**STRICTER)
    assert regrading.NEW_RUNS in regrade(second, meanwhile=lambda: upload(apples, 9)).text
    retire = {"do": "retire-2", "reason": "Wrong."}
    page = regrade(second, meanwhile=lambda: operator.post("/staff/competitions/apples/", retire))
    assert "has retired" in page.text
    assert not second.runs.exists()


def test_scores_without_files_follow_new_lines_but_not_a_new_grader(apples, later, upload, regrade):
    upload(apples, 1)
    Run.objects.update(submission="")
    second, third = later(**STRICTER), later(**SQUARED)
    regrade(second)
    assert regrading.NO_FILES in regrade(third).text
    assert (results(second), results(third)) == ([(1, 1, "silver")], [])


def test_a_grading_fault_leaves_that_entry_out_and_never_becomes_a_result(
    apples, later, upload, regrade, monkeypatch
):
    upload(apples, 1, name="unlucky")
    unlucky = upload(apples, 2, name="unlucky")
    upload(apples, 3, name="other")
    grade_file = regrading.grade_file

    def fail_on_one(file, *more):
        if file.name == unlucky.submission.name:
            raise OSError("The disk is gone.")
        return grade_file(file, *more)

    monkeypatch.setattr(regrading, "grade_file", fail_on_one)
    second = later(**SQUARED)
    assert "failed on our side" in regrade(second).text
    assert results(second) == [(1, 3, "bronze")]


def test_a_preview_shows_no_score_of_a_sealed_entry(
    apples, pears, later, owner, agent, finish, regrade
):
    versions = [apples, pears]
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=versions, seeds=[1])
    finish(entry.runs.get(version=apples), 0.73519)
    entry.runs.update(due_at=None)
    second = later(**STRICTER)
    page = regrade(second)
    assert regrading.UNFINISHED in page.text
    assert list(Regrade.objects.get().results.values_list("old_score", "score")) == [(None, None)]
    assert results(second) == []


def test_a_disqualification_holds_under_every_version(apples, later, upload, regrade, operator):
    before, after = upload(apples, 0.5), upload(apples, 0.25)
    judged = {"reviewer": operator.user, "reason": "Why."}
    set_disqualified(run=before, disqualified=True, **judged)
    second = later(**STRICTER)
    regrade(second)
    assert results(second) == [(1, None, ""), (2, 0.25, "gold")]
    set_disqualified(run=after.regraded.get(), disqualified=True, **judged)
    set_disqualified(run=before, disqualified=False, **judged)
    assert results(apples) == results(second) == [(1, 0.5, "gold"), (2, None, "")]


def test_a_discarded_preview_cannot_be_applied(apples, later, upload, regrade, operator, work):
    upload(apples, 1)
    second = later(**STRICTER)
    url = regrade(second, apply=False).request["PATH_INFO"]
    again = operator.post(f"/staff/versions/{second.pk}/regrade/", follow=True)
    assert "already under way" in again.text
    assert "1.0,gold,1.0,silver" in operator.get(f"{url}?format=csv").text
    operator.post(url, {"do": "discard"})
    assert "Only a finished preview" in operator.post(url, {"do": "apply"}, follow=True).text
    work()
    assert not second.runs.exists()


def test_an_operators_suite_moves_no_imported_entry_on_or_off_a_board(
    make_version, upload, operator, work
):
    versions = [make_version(name) for name in "abc"]
    Suite.objects.create(id="whole", title="Whole").versions.set(versions)
    upload(versions[0], 1)
    Entry.objects.update(provenance="imported")
    suites.build_suite(user=operator.user, id="part", title="Part", versions=versions[:2])
    wider = [versions[0], make_version("d")]
    suites.build_suite(user=operator.user, id="wider", title="Wider", versions=wider)
    work()
    assert set(Standing.objects.values_list("suite", flat=True)) == {"whole"}
    rebuild_standings(Entry.objects.all())
    assert set(Standing.objects.values_list("suite", flat=True)) == {"whole"}


def test_a_disqualified_run_moves_no_medal_and_is_one_disqualification(
    apples, later, upload, regrade, operator, client
):
    void, _ = upload(apples, 1), upload(apples, 3)
    set_disqualified(reviewer=operator.user, run=void, disqualified=True, reason="Copied.")
    page = regrade(later(**STRICTER))
    assert [(each.old_medal, each.medal) for each in page.context["page"]] == [("bronze", "")]
    exported = operator.get(page.request["PATH_INFO"], {"format": "csv"}).getvalue()
    assert (b"gold" in exported, b"silver" in exported, b"bronze" in exported) == (
        False,
        False,
        True,
    )
    assert "disqualified 1 of its runs" in client.get(void.entry.get_absolute_url()).text


def test_the_audit_trail_counts_the_runs_that_were_carried_over(apples, later, upload, regrade):
    upload(apples, 1)
    upload(apples, 1, name="busy")
    regrade(later(**STRICTER), meanwhile=lambda: upload(apples, 2, name="busy"))
    assert AuditEvent.objects.get(action="regraded").note == "1 run under version 2."
