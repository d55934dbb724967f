"""Which runs are checked, and what becomes of a verdict."""

from pathlib import Path
from unittest import mock

import pytest
from django.core.files.base import ContentFile

from benchmark.sandbox.usage import HostUsage, Usage
from tests.inspections import add_attempt, check_of, ended_run, entry_of, inspect, launched_by
from webapp.entries.models import Entry, Run
from webapp.review import inspector
from webapp.review.detectors import duplicate
from webapp.review.inspections import backfill_inspections, request_inspections, rerun_checks
from webapp.review.inspector import CHECK_FUNCTIONS
from webapp.review.models import Check, Flag, Inspection
from webapp.review.tasks import inspect_run

PERFECT = "id,y\na,0\nb,0\n"
PLAIN = "id,y\na,4\nb,5\n"


def run_in(state, entry, version, **fields):
    return entry.runs.create(version=version, seed=entry.runs.count() + 1, state=state, **fields)


def test_only_original_runs_that_an_entrant_saw_to_an_end_are_inspected(apples):
    entry = launched_by("owner")
    finished, cancelled, *_ = (
        run_in(state, entry, apples)
        for state in ("finished", "cancelled", "cancelled", "failed", "queued", "grading")
    )
    add_attempt(cancelled, state="stopped")
    run_in("finished", entry, apples, original=finished)
    uploaded = run_in("finished", entry_of("owner"), apples)
    imported, sealed = (
        entry_of("owner", provenance="imported"),
        launched_by("owner", is_sealed=True),
    )
    for other in (entry_of(None), imported, sealed):
        run_in("finished", other, apples)
        assert request_inspections(other.pk) == 0

    assert [request_inspections(entry.pk), request_inspections(entry.pk)] == [2, 0]
    assert [backfill_inspections(), backfill_inspections()] == [1, 0]
    assert {each.run for each in Inspection.objects.all()} == {finished, cancelled, uploaded}
    kinds = [set(run.checks.values_list("kind", flat=True)) for run in (finished, uploaded)]
    assert kinds[1] == {"duplicate", "too-good", "plagiarism", "rules"}
    assert kinds[0] == kinds[1] | {"network", "validator"}


def test_a_large_entry_takes_few_queries(apples, django_assert_max_num_queries):
    entry = entry_of("owner")
    Run.objects.bulk_create(
        Run(entry=entry, version=apples, seed=seed, state="finished") for seed in range(225)
    )
    with django_assert_max_num_queries(20):
        assert request_inspections(entry.pk) == 225


def test_a_run_that_left_nothing_is_never_called_clean(apples):
    run = ended_run(launched_by("owner"), apples)
    inspect(run)
    assert [(check.outcome, bool(check.note)) for check in run.checks.all()] == [
        ("unchecked", True)
    ] * 6
    assert Inspection.objects.get().due_at is None


def test_a_detector_that_fails_is_not_checked_and_stops_no_other(apples):
    run = ended_run(launched_by("owner"), apples, PERFECT)
    attempt = add_attempt(run)
    attempt.usage_json = "{damaged"
    attempt.save()
    Path(apples.data.answers_path).unlink()
    inspect(run)
    outcomes = dict(run.checks.values_list("kind", "outcome"))
    assert outcomes.pop("too-good") == "flagged"
    assert set(outcomes.values()) == {"unchecked"}
    assert "on our side" in check_of(run, "network").note
    assert "only its bytes" in check_of(run, "duplicate").note


def test_a_flag_changes_no_result_and_is_not_raised_again_once_judged(apples):
    run = ended_run(entry_of("owner"), apples, PERFECT)
    inspect(run)
    assert rerun_checks(run.checks.all()) == 4
    inspect()
    assert Flag.objects.get().state == "open"
    assert Run.objects.get().grade.medal == "gold"

    Flag.objects.update(state="cleared")
    rerun_checks(run.checks.all())
    inspect()
    assert Flag.objects.get().state == "cleared"
    assert check_of(run, "too-good").outcome == "flagged"


def test_new_evidence_raises_a_new_flag_beside_the_judged_one(apples):
    first, second, third = (ended_run(entry_of(name), apples, PLAIN) for name in "abc")
    Entry.objects.filter(runs=second).update(is_sealed=True)
    inspect(first, third)
    third.flags.update(state="cleared")
    Entry.objects.update(is_sealed=False)
    inspect(second)
    inspect()
    flags = [(flag.state, flag.evidence["runs"]) for flag in third.flags.all()]
    assert flags == [("cleared", [first.pk]), ("open", [first.pk, second.pk])]


def test_a_request_that_comes_while_its_check_is_under_way_is_not_lost(apples):
    run = ended_run(entry_of("owner"), apples, PLAIN)

    def interrupted(run):
        verdict = duplicate.check(run)
        rerun_checks(run.checks.all())
        return verdict

    request_inspections(run.entry_id)
    with mock.patch.dict(CHECK_FUNCTIONS, duplicate=interrupted):
        inspect_run(run.pk)
    assert {check_of(run, kind).outcome for kind in ("too-good", "duplicate")} == {"pending"}
    inspect()
    assert {check_of(run, kind).outcome for kind in ("too-good", "duplicate")} == {"clean"}


def test_a_request_that_comes_as_the_last_step_returns_is_not_lost(apples, monkeypatch):
    run, step = ended_run(entry_of("owner"), apples), inspector.run_pending_checks

    def step_then_ask(inspection):
        wait = step(inspection)
        rerun_checks(Check.objects.all())
        return wait

    request_inspections(run.entry_id)
    with monkeypatch.context() as patch:
        patch.setattr(inspector, "run_pending_checks", step_then_ask)
        inspect_run(run.pk)
    assert Check.objects.filter(outcome="pending").count() == 4
    inspect()
    assert not Check.objects.filter(outcome="pending").exists()


@pytest.mark.parametrize("state", ["running", "stopped"])
def test_a_cancelled_run_waits_for_its_worker_to_store_what_it_left(apples, state):
    run = run_in("cancelled", launched_by("owner"), apples)
    attempt = add_attempt(run, state=state, due_at=run.created_at)
    inspect(run)
    assert set(run.checks.values_list("outcome", flat=True)) == {"pending"}

    run.log.save("logs/file", ContentFile(b"text"))
    usage = Usage(hosts={"example.org": HostUsage(refused=1)})
    attempt.state, attempt.due_at, attempt.usage_json = "stopped", None, usage.to_json()
    attempt.save()
    inspect_run(run.pk)
    assert check_of(run, "network").outcome == "flagged"
