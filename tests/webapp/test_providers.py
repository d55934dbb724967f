import json

import pytest
from django.core.exceptions import ValidationError
from django.db import connection

from benchmark.sandbox.gateway.routes import routes_for
from benchmark.sandbox.workspace import Workspace
from tests.gateways import service_account_file
from webapp.entries.models import Agent, Track
from webapp.execution import gateway_access
from webapp.providers.models import AllowedHost, Provider, ProviderKey
from webapp.providers.services import get_entry_access
from webapp.providers.well_known import PROVIDERS, load_providers
from webapp.submissions import launching
from webapp.workers.models import Worker

KEY = "sk-the-owners-own-key"
KEY_URL = "/api/v1/providers/lab/key/"


@pytest.fixture(autouse=True)
def lab():
    lab = Provider.objects.create(id="lab", title="Lab", api="openai", base_url="https://lab.test")
    lab.offered.create(name="large", provider_name="large-2", input_price=2, output_price=8)
    AllowedHost.objects.create(pattern="weights.test")
    return lab


def save_key(client, key=KEY):
    return client.put(KEY_URL, {"key": key}, content_type="application/json")


def launch(client, agent, **fields):
    body = {"agent": agent.pk, "competitions": ["apples"], **fields}
    return client.post("/api/v1/entries/", body, content_type="application/json")


def test_a_key_is_encrypted_never_shown_and_removable(owner, operator):
    page = owner.post("/account/keys/lab/", {"key": f" {KEY} "}, follow=True).text
    listed = owner.get("/api/v1/providers/")
    assert ("was saved" in page, listed.json()["results"][0]["has_key"]) == (True, True)
    assert not operator.get("/api/v1/providers/").json()["results"][0]["has_key"]
    admin = operator.get("/admin/providers/provider/lab/change/").text
    assert KEY not in page + listed.text + admin + ProviderKey.objects.get().encrypted
    assert owner.get(KEY_URL).status_code == 405
    operator.delete(KEY_URL)
    assert ProviderKey.objects.exists()
    owner.delete(KEY_URL)
    assert not ProviderKey.objects.exists()


@pytest.mark.parametrize(
    "key", ["short", "two words-in-it", "line\nbreak-in-it", "k" * 5000], ids=len
)
def test_a_key_that_fits_no_header_is_refused_unquoted(owner, key):
    response = save_key(owner, key)
    assert (response.status_code, key in response.text) == (400, False)


def test_saved_keys_cannot_be_turned_to_another_address(owner, operator, lab):
    save_key(owner)
    rows = {"offered-TOTAL_FORMS": 0, "offered-INITIAL_FORMS": 0}
    fields = {"title": "Renamed", "base_url": "https://other.test", "needs_key": "on", **rows}
    operator.post("/admin/providers/provider/lab/change/", fields)
    lab.refresh_from_db()
    assert (lab.title, lab.base_url) == ("Renamed", "https://lab.test")


@pytest.mark.parametrize(
    ("network", "models", "hosts"),
    [
        ("offline", [], ()),
        ("models", ["large", "gpt-4o"], ()),
        ("allowlist", ["large", "gpt-4o"], ("weights.test",)),
    ],
)
def test_the_track_decides_what_is_reached(owner, stranger, agent, apples, network, models, hosts):
    save_key(owner)
    save_key(stranger, "sk-someone-elses-key")
    agent.model_aliases = {"gpt-4o": "large"}
    sizes = {"cpus": 1, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 9}
    track = Track.objects.create(id="t", network=network, **sizes)
    chosen = {"versions": [apples], "seeds": [1], "track": track}
    access = get_entry_access(launching.launch_entry(owner=owner.user, agent=agent, **chosen))
    assert (list(access.routes), access.allowed_hosts) == (models, hosts)
    assert all((route.model, route.key) == ("large-2", KEY) for route in access.routes.values())


@pytest.mark.usefixtures("apples")
def test_a_launch_that_could_only_fail_or_overspend_is_refused(owner, agent, lab):
    Agent.objects.update(model_aliases={"gpt-4o": "large"})
    assert "Save your key for Lab" in launch(owner, agent).json()["detail"]
    save_key(owner)
    lab.offered.create(name="new")
    assert "has no price" in launch(owner, agent, budget_usd=5).json()["detail"]
    assert launch(owner, agent, budget_usd=5, budget_tokens=10**6).status_code == 201
    assert "no obfuscated description" in launch(owner, agent, obfuscated=True).json()["detail"]


def test_an_operators_host_is_checked_and_normalised(operator):
    url = "/admin/providers/allowedhost/add/"
    assert "no host pattern" in operator.post(url, {"pattern": "https://hub.test/x"}).text
    operator.post(url, {"pattern": "*.Hub.test"})
    assert AllowedHost.objects.filter(pattern="*.hub.test").exists()


def test_a_call_asks_no_database_and_a_removed_key_goes_at_the_next_refresh(
    owner, agent, apples, settings, tmp_path, django_assert_num_queries, monkeypatch
):
    save_key(owner)
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    Track.objects.update(network="models")
    attempt = entry.runs.get().attempts.create(number=1, worker=Worker.objects.create(name="w"))
    settings.SANDBOX_ROOT, name = tmp_path, attempt.sandbox_name
    known = gateway_access.AccessCache()
    assert known.of(name).routes["large"].key == KEY
    Workspace(tmp_path, name).folder.mkdir(parents=True)
    known.refresh()
    owner.delete(KEY_URL)
    with django_assert_num_queries(0):
        assert known.of(name).routes["large"].key == KEY
    with monkeypatch.context() as later:
        later.setattr(gateway_access, "TRUSTED_SECONDS", 0)
        assert not known.of(name).routes
    known.refresh()
    assert not known.of(name).routes


def test_one_unreadable_key_does_not_keep_another_users_removed_key_in_use(
    owner, stranger, agent, apples, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(connection, "close", lambda: None)  # it holds the test's transaction
    settings.SANDBOX_ROOT, names = tmp_path, {}
    worker = Worker.objects.create(name="w")
    for client in (owner, stranger):
        save_key(client)
        entry = launching.launch_entry(owner=client.user, agent=agent, versions=[apples], seeds=[1])
        names[client] = entry.runs.get().attempts.create(number=1, worker=worker).sandbox_name
        Workspace(tmp_path, names[client]).folder.mkdir(parents=True)
    known = gateway_access.AccessCache()
    known.refresh()
    assert known.of(names[owner]).routes
    stranger.user.provider_keys.update(encrypted="damaged")
    owner.delete(KEY_URL)
    known.refresh()
    assert not known.of(names[owner]).routes


def access_of(owner, agent, apples):
    entry = launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1])
    return get_entry_access(entry)


def put_key(client, provider, key=KEY):
    url = f"/api/v1/providers/{provider}/key/"
    return client.put(url, {"key": key}, content_type="application/json")


def test_saving_a_key_for_a_well_known_provider_is_all_that_it_takes(owner, agent, apples):
    load_providers()
    for provider in Provider.objects.all():
        provider.full_clean()
    Agent.objects.update(model_aliases={"gpt-4o": "gemini-2.5-pro"})
    assert "Save your key for Google Gemini" in launch(owner, agent).json()["detail"]
    assert put_key(owner, "gemini").status_code == 204
    assert launch(owner, agent, budget_usd=5).status_code == 201  # the list has its price

    agent.refresh_from_db()
    routes = access_of(owner, agent, apples).routes
    assert (routes["gpt-4o"].model, routes["gpt-4o"].key) == ("gemini-2.5-pro", KEY)
    [route] = routes_for("gemini-2.5-flash", routes, may_search=False)
    assert route.base_url == "https://generativelanguage.googleapis.com"
    assert not list(routes_for("claude-opus-4-6", routes, may_search=False))
    found = owner.get("/api/v1/providers/?model=claude-opus-4-6").json()["results"]
    assert [(each["id"], each["model_patterns"]) for each in found] == [("anthropic", ["claude-*"])]


def test_what_an_operator_listed_changed_or_deleted_stays_so(lab):
    Provider.objects.create(id="ours", api="openai", base_url="https://api.openai.com/v1/")
    Provider.objects.create(id="anthropic", api="anthropic", base_url="https://proxy.test")
    load_providers()
    Provider.objects.filter(pk="xai").delete()
    Provider.objects.filter(pk="gemini").update(model_patterns="gemini-2.5-pro")
    load_providers()

    listed = {each.pk: each for each in Provider.objects.all()}
    assert listed.keys() == PROVIDERS.keys() - {"openai", "xai"} | {"lab", "ours"}
    assert listed["anthropic"].base_url == "https://proxy.test"
    assert (listed["ours"].model_patterns, listed["gemini"].model_patterns) == (
        "",
        "gemini-2.5-pro",
    )


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"model_patterns": "gpt-[45]"}, "no pattern"),
        ({"allowed_fields": "messages[0].partial"}, "no field"),
        ({"base_url": "https://lab.test/?api-version=1"}, "without a query"),
        ({"api_version": "2024-10-21"}, "Only Azure"),
        ({"platform": "azure", "api": "gemini"}, "does not serve"),
        ({"platform": "vertex", "needs_key": False}, "need a key"),
    ],
)
def test_a_providers_settings_are_checked(lab, fields, problem):
    vars(lab).update(fields)
    with pytest.raises(ValidationError, match=problem):
        lab.full_clean()


def test_no_way_of_editing_turns_saved_keys_to_another_address(owner, lab):
    save_key(owner)
    lab.allowed_fields = "top_a,\r\n tools.type=new_tool top_a"
    lab.full_clean()
    assert lab.route("large", KEY).allowed_fields == {"top_a", "tools.type=new_tool"}
    lab.base_url = "https://other.test"
    with pytest.raises(ValidationError, match="saved keys"):
        lab.full_clean()


def test_vertex_takes_a_service_accounts_file_as_it_is_pasted(owner, agent, apples):
    load_providers()
    file = service_account_file()
    for broken in (file[:-40], file.replace("BEGIN", "START"), '{"type": "authorized_user"}'):
        refused = put_key(owner, "vertex", broken)
        assert (refused.status_code, "PRIVATE KEY" in refused.text) == (400, False)
    assert put_key(owner, "vertex", "\ufeff" + file.replace("\n", "\r\n")).status_code == 204
    stored = json.loads(access_of(owner, agent, apples).routes["gemini-*"].key)
    assert stored["private_key"] == json.loads(file)["private_key"]
    assert "token_uri" not in stored


def test_the_keys_page_shows_the_lists_price_where_the_operator_gave_none(owner, lab):
    lab.offered.create(name="gpt-5.5")
    page = owner.get("/account/keys/").text
    assert all(price in page for price in ("$5.00", "$30.00", "$2.00", "$8.00"))
