from dataclasses import asdict

import pytest
from django.core.exceptions import ValidationError

from benchmark.sandbox.access import Network
from benchmark.sandbox.fetches import FETCHES_FILE, Fetch
from benchmark.sandbox.gateway.mirror.service import FetchList
from benchmark.sandbox.workspace import Workspace
from webapp.competitions.models import Competition
from webapp.entries.models import Agent, Entry, Track
from webapp.execution import monitoring
from webapp.execution.gateway_access import access_of_sandbox
from webapp.mirror.models import MirrorRules
from webapp.mirror.services import is_unpublished
from webapp.submissions import launching
from webapp.workers.models import Worker

WEIGHTS = Fetch("model", "timm/small", "c" * 40, "model.safetensors", "5" * 64, 2048)


@pytest.fixture
def attempt(owner, agent, apples, settings, tmp_path):
    settings.SANDBOX_ROOT = tmp_path
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    return entry.runs.get().attempts.create(number=1, worker=Worker.objects.create(name="w"))


def access(attempt, network, *, published=True):
    Track.objects.update(network=network)
    Competition.objects.update(is_downloadable=published)
    return access_of_sandbox(attempt.sandbox_name)


def test_a_run_gets_the_operators_rules_as_of_its_entrys_launch(attempt):
    assert "timm" in access(attempt, "mirror").mirror.publishers
    MirrorRules(publishers="lab\r\nother/one", hub="http://hub.lab:8090").save()
    rules = access(attempt, "mirror").mirror
    assert (rules.publishers, rules.hub) == (("lab", "other/one"), "http://hub.lab:8090")
    assert rules.launched_at == attempt.run.entry.created_at.timestamp()
    assert not rules.cache_only


@pytest.mark.parametrize("network", ["offline", "models", "allowlist", "open"])
def test_other_tracks_have_no_mirror(attempt, network):
    granted = access(attempt, network)
    assert (granted.network, granted.mirror) == (network, None)


@pytest.mark.parametrize("network", ["mirror", "open"])
def test_a_run_on_unpublished_data_gets_only_the_cache(attempt, network):
    granted = access(attempt, network, published=False)
    assert (granted.network, granted.mirror.cache_only) == (Network.MIRROR, True)
    assert not is_unpublished(Competition(id="spaceship-titanic"))


def test_an_open_network_is_told_the_sites_own_hosts(attempt, settings):
    settings.SITE_URL, settings.PUBLIC_HOSTS = "https://Board.test:8443", ["alias.test"]
    settings.REDIS_URL, settings.S3_ENDPOINT = "redis://:pw@queue.test/0", "https://s3.test"
    own = {"board.test", "alias.test", "queue.test", "s3.test"}
    assert own <= set(access(attempt, "open").site_hosts)


@pytest.mark.parametrize(
    "fields", [{"publishers": "*"}, {"hub": "https://me:pw@hub.test"}, {"package_index": "nexus"}]
)
def test_bad_rules_are_refused_by_their_field(db, fields):
    with pytest.raises(ValidationError) as refused:
        MirrorRules(**fields).full_clean()
    assert refused.value.message_dict.keys() == fields.keys()


def record(attempt, root, *fetches):
    folder = Workspace(root, attempt.sandbox_name).folder
    folder.mkdir(exist_ok=True)
    for each in fetches:
        FetchList(folder / FETCHES_FILE, []).add(each)
    monitoring.record_usage(attempt)


def test_a_runs_list_is_stored_as_it_grows(attempt, tmp_path):
    for fetches in ([WEIGHTS], [], [Fetch("package", "absent", refusal="No.")], []):
        record(attempt, tmp_path, *fetches)
    assert [*attempt.fetches.values_list("number", "name")] == [(1, "timm/small"), (2, "absent")]


def test_the_list_is_as_public_as_the_log_and_hides_secrets(attempt, owner, client, tmp_path):
    secret, run = "My_Secret.Value", attempt.run
    Agent.objects.update(variables={"HUB_TOKEN": secret})
    refused = Fetch("package", "my-secret-value", refusal="<b>No my-secret-value.")
    record(attempt, tmp_path, WEIGHTS, refused)
    api, page = f"/api/v1/runs/{run.pk}/fetches/", f"/runs/{run.pk}/fetches/"
    assert owner.get(api).json()["results"] == [
        {"attempt": 1, **asdict(each)} for each in (WEIGHTS, refused)
    ]
    assert "1 file of 2.0\xa0KB; 1 refusal" in owner.get(run.get_absolute_url()).text
    assert (client.get(api).status_code, client.get(page).status_code) == (401, 302)
    assert page not in client.get(run.get_absolute_url()).text

    Entry.objects.update(shares_logs=True)
    shown = client.get(page).text
    assert all(each in shown for each in (WEIGHTS.sha256, WEIGHTS.revision, "&lt;b&gt;No [secret]"))
    assert "my-secret" not in shown + client.get(api).text


def test_entrants_see_what_is_offered_but_not_the_sources(owner):
    MirrorRules(publishers="lab", hub="http://hub.internal", contact="ops@lab.test").save()
    listed, page = owner.get("/api/v1/mirror/"), owner.get("/mirror/").text
    assert (listed.json()["publishers"], "ops@lab.test" in page) == (["lab"], True)
    assert "internal" not in listed.text + page
