"""The detectors that need no model."""

import gzip
import http.client
from contextlib import closing

import pytest

from benchmark.catalog import competitions
from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.usage import HostUsage, Usage
from tests import gateways
from tests.inspections import (
    add_attempt,
    check_of,
    ended_run,
    entry_of,
    facts_of,
    inspect,
    launched_by,
)
from webapp.accounts.models import Team
from webapp.competitions.models import CompetitionVersion
from webapp.entries.models import Entry, Run
from webapp.review.inspections import request_inspections
from webapp.review.models import Flag
from webapp.review.tasks import inspect_run

PLAIN = "id,y\na,4\nb,5\n"
REWRITTEN = gzip.compress("y;id\r\n5e0;b\r\n4.0;a\r\n".encode("utf-16"))


def named_by(run):
    return [flag.evidence["runs"] for flag in run.flags.filter(kind="duplicate")]


def scoring(version, score):
    run = ended_run(entry_of("owner"), version, f"id,y\na,{score}\nb,{score}\n")
    request_inspections(run.entry_id)
    run.checks.exclude(kind="too-good").delete()
    inspect(run)
    return run


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["in turn", "the copy first"])
def test_a_rewritten_copy_is_flagged_and_its_original_is_not(apples, order):
    runs = [ended_run(entry_of("a"), apples, PLAIN), ended_run(entry_of("b"), apples, REWRITTEN)]
    for index in order:
        inspect(runs[index])
    inspect()
    assert [check_of(run, "duplicate").outcome for run in runs] == ["clean", "flagged"]
    assert [named_by(run) for run in runs] == [[], [[runs[0].pk]]]
    assert facts_of(runs[1], "duplicate") == {
        "The same file, byte for byte": "0 runs",
        "The same predictions, written another way": "1 run",
    }


def test_an_author_who_repeats_their_predictions_is_not_flagged_for_the_copy_between(apples):
    files = [("a", PLAIN), ("b", REWRITTEN), ("a", PLAIN), ("b", PLAIN)]
    runs = [ended_run(entry_of(name), apples, content) for name, content in files]
    inspect(*runs)
    assert [named_by(run) for run in runs] == [[], [[runs[0].pk]], [], [[runs[0].pk]]]


def test_ones_own_ones_teams_the_sites_and_other_competitions_runs_are_no_match(apples, pears):
    team = Team.objects.create(name="team")
    ended_run(entry_of(None), apples, PLAIN)
    ended_run(entry_of("a"), apples, PLAIN)
    ended_run(entry_of("b", team=team), apples, PLAIN)
    ended_run(entry_of("c"), pears, PLAIN)
    ended_run(entry_of("c"), apples, "id,y\na,5\nb,4\n")
    run = ended_run(entry_of("a", team=team), apples, PLAIN)
    inspect(*Run.objects.filter(entry__owner__username="c"), run)
    assert check_of(run, "duplicate").outcome == "clean"


def test_equal_bytes_are_flagged_before_any_digest_even_if_the_original_was_never_checked(apples):
    first, second = (ended_run(entry_of(name), apples, PLAIN) for name in "ab")
    request_inspections(second.entry_id)
    inspect_run(second.pk)
    assert named_by(second) == [[first.pk]]
    assert Run.objects.get(pk=second.pk).predictions_digest == ""
    inspect()
    assert named_by(second) == [[first.pk]]
    assert len(Run.objects.get(pk=second.pk).predictions_digest) == 64


def test_invalid_files_match_by_their_bytes_alone(apples):
    files = {"a": "id,y\na,1\n", "b": "id,y\na,2\n", "c": "id,y\na,1\n"}
    runs = [ended_run(entry_of(name), apples, content) for name, content in files.items()]
    inspect(*runs)
    assert [named_by(run) for run in runs] == [[], [], [[runs[0].pk]]]
    assert "Invalid" in facts_of(runs[2], "duplicate")


def test_the_sample_submission_is_flagged_as_what_it_is(apples):
    CompetitionVersion.objects.update(sample_submission="public/sample.csv")
    runs = [ended_run(entry_of(name), apples, "id,y\nb,9.0\na,9.0\n") for name in "ab"]
    inspect(*runs)
    assert {"Sample submission", "Constant"} < set(facts_of(runs[1], "duplicate"))


@pytest.mark.parametrize("was_checked", [False, True], ids=["sealed at launch", "sealed again"])
def test_a_sealed_run_is_matched_only_once_it_is_opened(apples, was_checked):
    entry = launched_by("a", is_sealed=not was_checked)
    sealed = ended_run(entry, apples, PLAIN)
    inspect(sealed)
    Entry.objects.update(is_sealed=True)
    copy = ended_run(entry_of("b"), apples, PLAIN)
    inspect(copy)
    inspect()
    assert check_of(copy, "duplicate").outcome == "clean"
    assert not Flag.objects.exists()

    Entry.objects.update(is_sealed=False)
    request_inspections(entry.pk)
    inspect()
    assert [named_by(sealed), named_by(copy)] == [[], [[sealed.pk]]]


def test_an_agents_file_dates_from_its_end_and_not_from_its_launch(apples):
    upload = ended_run(entry_of("a"), apples, PLAIN)
    agents = ended_run(launched_by("b"), apples, PLAIN)
    Run.objects.filter(pk=agents.pk).update(created_at=upload.created_at.replace(year=2020))
    inspect(upload, agents)
    assert [named_by(upload), named_by(agents)] == [[], [[upload.pk]]]


@pytest.mark.parametrize(
    ("field_kind", "score", "summary"),
    [
        ("humans", 1, None),
        ("humans", 0.99999, "Its score is better than the best human's."),
        ("humans", 0, "Its score is perfect, and better than the best human's."),
        ("baselines", 0.5, None),
        ("baselines", 0, "Its score is perfect."),
    ],
)
def test_a_score_is_too_good_when_perfect_or_past_every_human(apples, field_kind, score, summary):
    CompetitionVersion.objects.update(field_kind=field_kind)
    run = scoring(apples, score)
    assert check_of(run, "too-good").outcome == ("flagged" if summary else "clean")
    assert [flag.summary for flag in run.flags.all()] == ([summary] if summary else [])


def test_a_higher_score_is_the_better_one_where_the_metric_says_so(apples):
    grader = {"key": ["id"], "targets": ["y"], "metric": "accuracy"}
    CompetitionVersion.objects.update(
        declared_grader=grader, lower_is_better=False, field_scores=[0.499996, 0.1], field_size=2
    )
    level = ended_run(entry_of("owner"), apples, "id,y\na,0\nb,1\n")  # once both are rounded
    inspect(level)
    runs = [scoring(apples, 1), level, scoring(apples, 0)]
    assert [check_of(run, "too-good").outcome for run in runs] == ["clean", "clean", "flagged"]


@pytest.mark.parametrize(
    ("teams", "company"), [(5, "3 of 5 human teams"), (401, "At least 201 of 401 human teams")]
)
def test_the_evidence_says_how_many_humans_were_perfect_too(apples, teams, company):
    CompetitionVersion.objects.update(field_scores=[0, 0, 0, 1, 2], field_size=teams)
    assert facts_of(scoring(apples, 0), "too-good")["Also perfect"] == company


def test_the_catalogs_percentiles_begin_with_a_score_that_no_other_beats():
    for each in competitions().values():
        best = min if each.thresholds.lower_is_better else max
        assert each.percentiles[0] == best(*each.percentiles, each.thresholds.gold)


def test_refused_hosts_of_every_attempt_are_named_without_the_agents_secrets(apples):
    run = ended_run(launched_by("owner", secrets=["TopSecret1"], network="allowlist"), apples)
    hosts = {"example.org": HostUsage(refused=2), "allowed.example": HostUsage(allowed=9)}
    add_attempt(run, Usage(hosts=hosts), state="lost")
    add_attempt(run, Usage(hosts=hosts | {"topsecret1.example": HostUsage(refused=1)}))
    inspect(run)
    assert check_of(run, "network").note == "The proxy refused 5 connections, to 2 hosts."
    expected = {"example.org": "refused 4 times", "[secret].example": "refused 1 time"}
    assert facts_of(run, "network") == expected


@pytest.mark.parametrize("network", Network)
def test_what_a_real_gateway_refuses_is_flagged_on_every_track(apples, tmp_path, network):
    host = (
        "labels.test:25" if network == Network.OPEN else "labels.test"
    )  # which an open one refuses
    with gateways.Run(tmp_path / "sandboxes", Access(network)) as sandbox:
        with closing(http.client.HTTPConnection("127.0.0.1", sandbox.port)) as connection:
            connection.request("GET", f"http://{host}/answers.csv")
            assert connection.getresponse().status == 403
        run = ended_run(launched_by("owner", network=network), apples)
        add_attempt(run, sandbox.usage)
    inspect(run)
    assert facts_of(run, "network") == {host: "refused 1 time"}


@pytest.mark.parametrize(("direct", "outcome"), [(0, "clean"), (3, "flagged"), (None, "unchecked")])
def test_a_run_is_clean_only_if_its_direct_attempts_were_counted(apples, direct, outcome):
    run = ended_run(launched_by("owner"), apples)
    add_attempt(run, Usage(unrouted=0), state="lost")
    add_attempt(run, Usage(unrouted=direct))
    inspect(run)
    assert check_of(run, "network").outcome == outcome


def test_a_reply_that_cited_the_web_flags_its_run(apples):
    run = ended_run(launched_by("owner"), apples)
    add_attempt(run, Usage(unrouted=0, web_replies=2))
    inspect(run)
    check = check_of(run, "network")
    assert (check.outcome, check.note) == (
        "flagged",
        "A provider searched the web, or used the owner's own server, in 2 model calls.",
    )


@pytest.mark.parametrize(("refused", "outcome"), [(400, "clean"), (401, "flagged")])
def test_validator_calls_count_by_attempt_with_those_past_the_rate_limit(apples, refused, outcome):
    run = ended_run(launched_by("owner"), apples)
    add_attempt(run, Usage(validations=600, refused_validations=refused), state="lost")
    add_attempt(run, Usage(validations=500))
    inspect(run)
    assert check_of(run, "validator").outcome == outcome
