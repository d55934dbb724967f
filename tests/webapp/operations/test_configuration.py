"""Setting a site up from a file, and on the staff area's pages."""

import re

import pytest
import yaml

from medalboard.cli import main
from tests.needs import REPOSITORY
from webapp.accounts.models import AuditEvent
from webapp.entries.models import Track
from webapp.entries.tracks import get_default_track, load_tracks
from webapp.mirror.models import MirrorRules
from webapp.operations.configuration.file import export_setup
from webapp.operations.configuration.kinds import KINDS
from webapp.providers.models import AllowedHost, OfferedModel, Provider
from webapp.providers.services import save_key
from webapp.submissions import launching

KEY = "sk-never-in-a-file"
FILE = """
default_track: lab-l4
tracks:
  lab-l4: &l4
    title: Læb L4
    gpus: 1
    gpu_model: L4
    cpus: 8
    memory_mb: 30000
    disk_mb: 100000
    time_limit_s: 43200
  lab-open: {<<: *l4, title: "Open L4", network: open}
  local-mirror: {availability: closed}
providers:
  lab:
    title: no
    api: openai
    base_url: http://models.example.org:8000/v1
    needs_key: no
    model_patterns: [qwen-*, llama-*]
models:
  1.10: {provider: lab, input_price: 0.5, output_price: 2}
allowed_hosts: [Data.Example.org]
mirror:
  publishers: [timm, ourlab]
  allow_pytorch: false
"""


@pytest.fixture(autouse=True)
def _tracks():
    load_tracks()


@pytest.fixture
def apply(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("medalboard.commands.configuration.open_site", lambda: None)

    def apply(text, *options, status=0, encoding="utf-8"):
        (tmp_path / "site.yaml").write_text(text, encoding=encoding)
        assert main(["config", "apply", str(tmp_path / "site.yaml"), *options]) == status
        return "".join(capsys.readouterr())

    return apply


@pytest.fixture
def used(owner, agent, apples):
    track = Track.objects.get(pk="h100-24h")
    launching.launch_entry(owner=owner.user, agent=agent, versions=[apples], seeds=[1], track=track)
    return track


def form_on(client, url):
    """What a browser would send from the page, untouched."""
    form = client.get(url).context["form"]
    values = {each.name: each.value() for each in form if not each.field.disabled}
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }


def test_a_dry_run_shows_what_applying_does_once_and_for_all(apply):
    before = export_setup()
    shown = apply(FILE, "--dry-run")
    assert (export_setup(), AuditEvent.objects.count()) == (before, 0)
    for line in ("+ track lab-l4", "availability: listed → closed", "+ourlab", "-google"):
        assert line in shown

    assert apply(FILE).splitlines()[:-1] == shown.splitlines()[:-1]
    default = get_default_track()
    assert (default.pk, default.title, default.network) == ("lab-l4", "Læb L4", "mirror")
    assert Track.objects.get(network="open").hardware == default.hardware
    model = OfferedModel.objects.get(name="1.10")
    assert (model.price.input, model.provider.title, model.provider.needs_key) == (0.5, "no", False)
    assert model.provider.model_patterns == "qwen-* llama-*"
    assert AllowedHost.objects.get().pattern == "data.example.org"
    rules = MirrorRules.load()
    assert (rules.publishers.split(), rules.allow_pytorch) == (["timm", "ourlab"], False)
    trail = list(AuditEvent.objects.values_list("subject", "note"))
    assert ("track local-mirror", "availability: listed → closed") in trail
    assert len(trail) == 8

    for text, encoding in ((FILE, "utf-16"), (export_setup(), "utf-8-sig")):
        assert "already matches" in apply(text.replace("\n", "\r\n"), encoding=encoding)
    assert AuditEvent.objects.count() == 8


def test_an_export_has_every_field_and_no_secret_and_sets_up_another_site(apply, owner, operator):
    apply(FILE.replace("needs_key: no", "needs_key: yes"))
    save_key(owner=owner.user, provider=Provider.objects.get(pk="lab"), key=KEY)
    exported = operator.get("/staff/setup.yaml").text
    assert KEY not in exported
    assert set(yaml.safe_load(exported)["providers"]["lab"]) == set(KINDS["providers"].fields)

    for kind in KINDS.values():
        kind.model.objects.all().delete()
    apply(exported)
    assert export_setup() == exported

    Provider.objects.update(base_url=f"https://me:{KEY}@example.org/v1")  # as 0.1.0 allowed
    assert KEY not in export_setup()
    assert "already matches" in apply(export_setup())
    assert KEY not in apply(exported) + operator.get("/staff/audit/").text


def test_the_manuals_example_applies(apply):
    example = re.search(
        r"```yaml(.*?)```", (REPOSITORY / "docs/configuration.md").read_text(), re.S
    )
    assert "Made 8 changes." in apply(example[1])


def test_what_the_file_leaves_out_stays_except_a_host(apply):
    apply(FILE)
    said = apply("tracks: {lab-open: {remove: true}}\nmodels:\nallowed_hosts:\n")
    assert "kept: track lab-l4, model 1.10." in said
    assert (Track.objects.filter(network="open").count(), AllowedHost.objects.count()) == (0, 0)
    apply("models: {1.10: {input_price: null, output_price: null}}")
    assert OfferedModel.objects.get().price is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("- a", "`name: value` lines"),
        ("tracks: [", "malformed at line"),
        ("track: {}", "Did you mean `tracks`?"),
        ("tracks: {}\ntracks: {}", "Line 2 repeats"),
        ("tracks: {local: {cpu: 2}}", "tracks.local.cpu: It is not known. Did you mean `cpus`?"),
        ("tracks: {local: {memory_mb: 64GB}}", "tracks.local.memory_mb: Enter a whole number"),
        ("tracks: {local: {cpus: [1]}}", "single value"),
        ("tracks: {new: {title: New}}", "tracks.new.cpus: This field is required"),
        ("tracks: {a b: {}}", "tracks.a b.id: Enter a valid"),
        ('tracks: {"a\\0": {}}', "null character"),
        ("tracks: {h100-24h: {cpus: 2, network: open}}", "cpus, network cannot change"),
        ("tracks: {h100-24h: {remove: true}}", "availability to closed"),
        ("tracks: {local-mirror: {network: open}}", "default track cannot have an open"),
        ("tracks: {local-mirror: {availability: closed}}", "must be listed"),
        ("default_track: h200-12h\ntracks: {h200-12h: {network: open}}", "cannot have an open"),
        ("default_track: h100", "There is no track h100."),
        ("default_track: [a]", "single value"),
        (f"providers: {{lab: {{api_key: {KEY}}}}}", "Keys never go in this file"),
        (f"providers: {{lab: {{base_url: 'https://a:{KEY}@example.org'}}}}", "or a password"),
        ("providers: {lab: {base_url: 'https://example.com'}}", "have saved keys"),
        ("providers: {lab: {remove: true}}", "keys would be lost"),
        ("providers: {lab: {needs_key: nope}}", "true or false"),
        ("models: {m: {provider: none}}", "models.m.provider: Nothing has the id none."),
        ("tracks: {local: {network: Open}}", "Give one of: offline, models, allowlist, mirror"),
        ("models: {m: {provider: lab, input_price: .nan, output_price: 1}}", "Enter a number"),
        ("allowed_hosts: [a.example.org, 'https://b.example.org/']", "allowed_hosts"),
        ("mirror: {publishers: ['*']}", "mirror.publishers"),
        pytest.param("#" * 2**20 + "\n", "larger than 1 MiB", id="large"),
    ],
)
def test_a_file_with_a_mistake_changes_nothing(apply, used, owner, text, cause):
    provider = Provider.objects.create(
        id="lab", title="Lab", api="openai", base_url="https://a.org"
    )
    save_key(owner=owner.user, provider=provider, key=KEY)
    before = export_setup()
    if text.startswith(("tracks: {", "default", "providers", "models", "allowed")):
        text += "\nmirror: {contact: A change that is right}"
    said = apply(text, status=1)
    assert (cause in said, KEY in said) == (True, False), said
    assert (export_setup(), AuditEvent.objects.count()) == (before, 0)


def test_the_pages_add_change_and_remove_rows_and_say_who_did(operator, owner):
    lab = {"id": "lab", "title": "<b>Lab", "api": "openai", "base_url": "https://a.example.org/v1"}
    sizes = {"cpus": 1, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 9}
    rows = {
        "providers": lab,
        "models": {"name": "org/m", "provider": "lab", "input_price": 1, "output_price": 2},
        "tracks": {"id": "new", "title": "New", **sizes},
        "allowed_hosts": {"pattern": "A.example.org"},
        "mirror": {"publishers": "timm\r\nourlab"},
    }
    for section, fields in rows.items():
        url = f"/staff/setup/{section}/"
        assert operator.post(url, form_on(operator, url) | fields).status_code == 302
    again = operator.post("/staff/setup/providers/", lab | {"title": "Another"})
    assert "already exists" in again.text
    page = operator.get("/staff/setup/").text
    assert all(text in page for text in ("&lt;b&gt;Lab", "org/m", "a.example.org", "timm ourlab"))
    for url in set(re.findall(r'href="(/staff/setup/\w+/.+?)"', page)):
        assert operator.get(url).status_code == 200

    url = f"/staff/setup/models/{OfferedModel.objects.get().pk}/"
    first, second = form_on(operator, url), form_on(operator, url)
    operator.post(url, first | {"input_price": 3})
    operator.post(url, second | {"output_price": 4})
    assert OfferedModel.objects.values_list("input_price", "output_price").get() == (3, 4)
    assert "Someone has changed this" in operator.post(url, second | {"input_price": 5}).text

    operator.post("/staff/setup/tracks/new/", {"do": "make-default"})
    operator.post("/staff/setup/tracks/new/", {"do": "remove"})
    assert get_default_track().pk == "new"
    save_key(owner=owner.user, provider=Provider.objects.get(pk="lab"), key=KEY)
    url = "/staff/setup/providers/lab/"
    assert "Remove lab, with 1 model, with 1 saved key?" in operator.get(url).text
    operator.post(url, {"do": "remove"})
    assert not OfferedModel.objects.exists()
    assert [each.actor for each in AuditEvent.objects.all()] == [operator.user] * 9


def test_no_page_changes_the_limits_of_a_track_that_has_entries(operator, request):
    url, admin = "/staff/setup/tracks/h100-24h/", "/admin/entries/track/h100-24h/change/"
    from_before = form_on(operator, url)
    request.getfixturevalue("used")
    assert "cpus cannot change" in operator.post(url, from_before | {"cpus": 1}).text
    operator.post(admin, from_before | {"cpus": 1, "network": "open"})
    operator.post(url, {"do": "remove"})
    operator.post(url, form_on(operator, url) | {"availability": "closed"})
    stored = Track.objects.values_list("cpus", "network", "availability").get(pk="h100-24h")
    assert stored == (12, "mirror", "closed")


@pytest.mark.parametrize(
    "path", ["users/", "mirror/1/", "models/x/", f"models/{10**30}/", "tracks/x/"]
)
def test_there_is_no_page_for_other_rows(operator, path):
    assert operator.get(f"/staff/setup/{path}").status_code == 404
