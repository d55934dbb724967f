from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tests.webapp.access.test_routes import routes
from tests.webapp.conftest import client_for
from webapp.accounts.models import Team
from webapp.accounts.services import issue_token
from webapp.competitions.models import Competition, Suite
from webapp.core.api import MAX_TEXT_CHARACTERS, TextFilter
from webapp.entries.models import Agent, Archive, Entry, Run, Track
from webapp.providers.models import AllowedHost, Provider
from webapp.quotas.models import FormatCheck
from webapp.review.models import Flag
from webapp.submissions import image_uploads, launching
from webapp.vetting.candidates import propose
from webapp.workers.models import Worker

API = "/api/v1"
LISTS = """
    agents/ allowed-hosts/ archives/ competitions/ competitions/apples/leaderboard/ entries/
    entries/{entry}/history/ entries/{entry}/results/ format-checks/ grants/ invitations/
    moderation/ proposals/ providers/ queue/ queue/running/ runs/ runs/{run}/attempts/
    runs/{run}/samples/ runs/{run}/snapshots/ suites/ suites/fruit/leaderboard/ teams/ tokens/
    tracks/ uploads/ workers/
""".split()  # noqa: SIM905


def found(client, path, name="id"):
    reply = client.get(f"{API}/{path}")
    assert reply.status_code == 200, reply.content
    return [each[name] for each in reply.json()["results"]]


@pytest.fixture
def entries(owner, stranger, teammate, team, agent, fruit, apples, upload):
    launching.launch_entry(owner=owner.user, agent=agent, suite=fruit, seeds=[0], name="Bot 100%")
    upload(apples, 0.5, name="ours", by=teammate, team=team, private=True)
    upload(apples, 2, name="theirs", by=stranger)
    upload(apples, 0.5, name="secret", by=stranger, private=True)
    return {"agent": agent.pk, "team": team.pk, "secret": Entry.objects.get(name="secret").pk}


def test_each_filter_narrows_the_entries_that_the_reader_may_see(owner, entries):
    expected = {
        "": ["theirs", "ours", "Bot 100%"],
        "sort=id": ["Bot 100%", "ours", "theirs"],
        "mine=true": ["ours", "Bot 100%"],
        "mine=False": ["theirs"],
        "suite=fruit": ["Bot 100%"],
        "competition=pears": ["Bot 100%"],
        "provenance=uploaded&provenance=imported": ["theirs", "ours"],
        "agent={agent}": ["Bot 100%"],
        "owner=stranger": ["theirs"],
        "team={team}": ["ours"],
        "track=local-mirror": ["Bot 100%"],
        "private=1": ["ours"],
        "search=%25+bOT": ["Bot 100%"],
        "search=_": [],
        "search=secret": [],
    }
    got = {query: found(owner, f"entries/?{query.format(**entries)}", "name") for query in expected}
    assert got == expected


def test_each_filter_narrows_the_runs_that_the_reader_may_see(owner, entries):
    first, second, ours, theirs, _ = Run.objects.values_list("pk", flat=True)
    expected = {
        "": [first, second, ours, theirs],
        "mine=true&state=finished": [ours],
        "state=queued&state=running": [first, second],
        "seed=0&competition=pears": [second],
        "medal=gold": [ours],
        "sort=-ended_at": [theirs, ours, first, second],
        "sort=ended_at": [ours, theirs, first, second],
        "entry={secret}": [],
        "entry=987654321": [],
    }
    assert {q: found(owner, f"runs/?{q.format(**entries)}") for q in expected} == expected


def test_the_catalog_is_filtered(client, fruit, apples, make_version):
    make_version("plums").data.delete()
    Competition.objects.filter(pk="pears").update(category="Image", complexity="low", size_gb=2)
    expected = {
        "competitions/?suite=fruit": ["apples", "pears"],
        "competitions/?open=false": ["plums"],
        "competitions/?category=image&complexity=low": ["pears"],
        "competitions/?search=mae+APP": ["apples"],
        "competitions/?sort=-size_gb": ["pears", "apples", "plums"],
        "suites/?competition=pears&search=fru": ["fruit"],
        "suites/?competition=plums": [],
    }
    assert {path: found(client, path) for path in expected} == expected


def test_every_filter_refuses_a_bad_value_by_its_name(owner, upload, apples):
    run, tried = upload(apples, 1), 0
    for route, view in routes():
        filters = getattr(getattr(view, "cls", None), "filterset_class", None)
        if filters is None:
            continue
        url = "/" + route.replace("<int:pk>", str(run.pk if "runs/" in route else run.entry_id))
        for name, each in filters.base_filters.items():
            wrong = ["a\0b", "9" * (MAX_TEXT_CHARACTERS + 1)]
            for value in wrong if isinstance(each, TextFilter) else [*wrong, "maybe", "-1"]:
                reply = owner.get(url, {name: value})
                assert (reply.status_code, list(reply.json()["errors"])) == (400, [name]), url
            tried += 1
    assert tried > 50


def test_no_list_takes_more_queries_for_more_rows(
    owner, reviewer, agent, fruit, apples, pears, make_version, upload
):
    user, run = owner.user, upload(apples, 1, name="first")

    def add_one_of_each(n):
        name, other = f"number-{n}", client_for(f"user-{n}")
        team = Team.objects.create(name=name)
        team.memberships.create(user=user)
        team.memberships.create(user=other.user)
        team.grants.create(unit="gpu", seconds=1, operator=other.user)
        Team.objects.create(name=f"other-{n}").invitations.create(user=user)
        version = make_version(name)
        Suite.objects.create(id=name, title=name).versions.add(version)
        upload(version, 1, name="first", graded=False)
        for each in (apples, pears):
            upload(each, 1, name=name, by=other, team=team, graded=False)
        flag = Flag.objects.create(run=upload(version, 1, name=name), kind="plagiarism")
        run.entry.decisions.create(action="cleared", author=other.user).flags.add(flag)
        worker = Worker.objects.create(name=name, seen_at=timezone.now())
        attempt = run.attempts.create(number=n, worker=worker, state="lost", due_at=None)
        attempt.samples.create(at_s=n, cpu_seconds=1, cpus=1, memory_mb=1)
        run.snapshots.create(at_s=n, is_graded=True)
        entry = launching.launch_entry(owner=user, agent=agent, suite=fruit, seeds=[1])
        entry.runs.first().attempts.create(number=1, worker=worker, due_at=None)
        Agent.objects.create(owner=other.user, team=team, name=name, due_at=None)
        Archive.objects.create(owner=user, name=name, due_at=None)
        expires_at = timezone.now() + timedelta(days=1)
        FormatCheck.objects.create(sender=user, version=version, expires_at=expires_at)
        Provider.objects.create(id=name, title=name, api="openai").offered.create(name=name)
        AllowedHost.objects.create(pattern=f"{name}.example.org")
        Track.objects.create(id=name, title=name, cpus=1, memory_mb=1, disk_mb=1, time_limit_s=1)
        image_uploads.begin_upload(owner=user, size=10)
        issue_token(user=user, name=name)
        propose(user=user, address=f"proposed-{n}", title="", argument="It is hard.")

    def measure(path):
        with CaptureQueriesContext(connection) as queries:
            reply = owner.get(f"{API}/{path.format(entry=run.entry_id, run=run.pk)}")
        # Throttles count in the database, and their first count takes other queries.
        read = [each for each in queries if each["sql"].startswith("SELECT")]
        return len(reply.json()["results"]), len([q for q in read if '"api_' not in q["sql"]])

    Agent.objects.update(state="ready", due_at=None)
    add_one_of_each(1)
    before = {path: measure(path) for path in LISTS}
    add_one_of_each(2)
    after = {path: measure(path) for path in LISTS}
    assert [path for path in LISTS if after[path][0] <= before[path][0]] == []
    assert {path: n for path, (_, n) in after.items()} == {p: n for p, (_, n) in before.items()}
