"""Which tracks a site has, which of them can run, and the mark of an open network."""

import csv
import io
import re

import pytest

from benchmark.sandbox.gpus import Gpu
from tests.webapp.test_queue import AN_HOUR_AGO, add_worker
from webapp.entries.models import Agent, Entry, Track
from webapp.entries.tracks import add_local_gpu_tracks, get_default_track, load_tracks
from webapp.submissions import launching

JSON = {"content_type": "application/json"}
SIZES = {"cpus": 1, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 60}


@pytest.fixture(autouse=True)
def _tracks():
    load_tracks()


def tracks_of(client):
    return {each["id"]: each for each in client.get("/api/v1/tracks/").json()["results"]}


def menu_of(page):
    """The ids in each group of the launch form's menu."""
    groups = re.findall(r'<optgroup label="(.*?)">(.*?)</optgroup>', page, re.DOTALL)
    return {title: re.findall(r'value="(.*?)"', options) for title, options in groups}


def test_every_listed_track_has_the_mirror_and_the_first_releases_have_none(client):
    tracks = tracks_of(client)
    earlier = {"local", "paper-a10", "paper-cpu", "paper-2xa10", "paper-100h"}
    for name, track in tracks.items():
        expected = ("models", "unlisted") if name in earlier else ("mirror", "listed")
        assert (track["network"], track["availability"]) == expected
    assert {f"{name}-mirror" for name in earlier} < set(tracks)
    assert [name for name, track in tracks.items() if track["is_default"]] == ["local-mirror"]
    shape = tracks["h200-12h"]
    assert (shape["gpus"], shape["gpu_model"], shape["time_limit_s"]) == (1, "H200", 12 * 3600)


def test_a_start_changes_no_track_that_exists():
    Track.objects.update(is_default=False)
    Track.objects.filter(pk="h100-24h").update(cpus=3, is_default=True)
    before = list(Track.objects.values())
    load_tracks()
    assert list(Track.objects.values()) == before


def test_each_gpu_of_this_machine_gets_a_track_that_fills_it(owner, agent, apples):
    gpus = [Gpu(f"GPU-{n}", "NVIDIA GeForce RTX 4090", 24564) for n in range(2)]
    add_local_gpu_tracks(gpus, cpus=32, memory_mb=128 * 1024, free_disk_mb=100 * 1024)
    track = Track.objects.get(pk="local-rtx-4090")
    assert track.hardware == "1 × RTX 4090, 12 CPUs, 48 GiB memory"
    assert (track.disk_mb, track.network) == (25 * 1024, "mirror")
    assert track.needs("amd64").usable(gpus) == gpus


@pytest.mark.parametrize(
    ("worker", "track", "why"),
    [
        ({}, "paper-a10-mirror", ""),
        ({}, "h100-24h", "No worker has 1 × H100, 12 CPUs, 74.5 GiB memory"),
        ({"free_disk_mb": 50_000}, "paper-a10-mirror", "has 500 GiB of free disk"),
        ({"is_paused": True}, "paper-a10-mirror", "that could run it is taking runs"),
        ({"seen_at": AN_HOUR_AGO}, "paper-a10-mirror", "that could run it is taking runs"),
    ],
)
def test_a_track_that_no_worker_can_serve_is_named_before_the_launch(
    owner, agent, apples, worker, track, why
):
    add_worker("rack", **worker)
    add_worker("plain", gpus=0, cpus=64, memory_mb=64 * 1024)
    chosen = {"agent": agent.pk, "competitions": ["apples"], "track": track, "seeds": 1}
    estimate = owner.post("/api/v1/entries/estimate/", chosen, **JSON).json()
    for said in (estimate["unserved"], tracks_of(owner)[track]["unserved"]):
        assert (why in said, bool(said)) == (True, bool(why))
    cost = owner.post(f"/agents/{agent.pk}/cost/", chosen).text
    assert (why in cost, "would wait" in cost) == (True, bool(why))
    served, unserved = menu_of(owner.get(agent.get_absolute_url()).text).values()
    assert track in (unserved if why else served)
    assert served[0] == "local-mirror"
    assert "local" not in served + unserved
    assert not Entry.objects.exists()


def test_a_worker_of_another_architecture_does_not_serve_an_agent(owner, agent):
    add_worker("rack")
    Agent.objects.update(architecture="arm64")
    page = owner.get(agent.get_absolute_url()).text
    assert list(menu_of(page)) == ["No worker can serve these now"]
    assert "memory on arm64" in page


def test_an_unlisted_track_is_launched_by_its_id_and_a_closed_one_is_not(owner, agent, apples):
    chosen = {"agent": agent.pk, "competitions": ["apples"], "track": "paper-a10", "seeds": 1}
    assert owner.post("/api/v1/entries/", chosen, **JSON).status_code == 201
    Track.objects.filter(pk="paper-a10").update(availability="closed")
    for path in ("entries/", "entries/estimate/"):
        assert "closed to new entries" in owner.post(f"/api/v1/{path}", chosen, **JSON).text
    assert owner.post(agent.get_absolute_url(), {**chosen, "name": "x"}).status_code == 200
    assert Entry.objects.count() == 1


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"competitions": ["apples"]}, "choose no suite"),
        ({"obfuscated": "on"}, "no obfuscated description"),
        ({"budget_usd": "-1"}, "greater than or equal to 0"),
    ],
)
def test_the_form_quotes_no_cost_for_a_launch_that_it_would_refuse(
    owner, agent, fruit, fields, why
):
    chosen = {"name": "x", "suite": "fruit", "seeds": 1, "track": "local-mirror", **fields}
    for url in (f"/agents/{agent.pk}/cost/", agent.get_absolute_url()):
        page = owner.post(url, chosen).text
        assert (why in page, "This costs" in page) == (True, False)


def test_an_entry_with_an_open_network_is_marked_wherever_it_is_shown(
    owner, client, agent, fruit, finish
):
    open_track = Track.objects.create(id="wide", title="Wide", network="open", **SIZES)
    entries = []
    for name, track in (("Roamer", open_track), ("Homebody", get_default_track())):
        entry = launching.launch_entry(
            owner=owner.user, agent=agent, suite=fruit, seeds=[1], track=track, name=name
        )
        entry.runs.update(state="running", needs_attempt=False)
        for run in entry.runs.all():
            finish(run, 1)
        entries.append(entry)
    marked, plain = entries
    both = f"entry={plain.pk}&entry={marked.pk}"

    for board in ("/suites/fruit/", "/competitions/apples/", f"/suites/fruit/compare/?{both}"):
        page = client.get(board).text
        bylines = dict(re.findall(r'>(Roamer|Homebody)</a><small class="byline">(.*?)</sm', page))
        assert {name: ">open network<" in text for name, text in bylines.items()} == {
            "Roamer": True,
            "Homebody": False,
        }
    charts = client.get("/suites/fruit/charts/").text
    assert not re.search(r"Roamer(?! \(open)|Homebody \(open", charts)
    for entry in entries:
        own = [entry.get_absolute_url(), entry.runs.first().get_absolute_url()]
        for url in (*own, f"/entries/{entry.pk}/badge.svg"):
            assert ("open network" in client.get(url).text) == (entry == marked), url

    exports = ["suites/fruit/?", "competitions/apples/?", "suites/fruit/charts/?"]
    exports += [f"suites/fruit/compare/?{both}&{table}" for table in ("", "table=differences&")]
    for path in exports:
        rows = list(
            csv.DictReader(io.StringIO(client.get(f"/{path}format=csv").text.lstrip("\ufeff")))
        )
        assert {row["name"] for row in rows if row["open_network"].lower() == "true"} == {"Roamer"}
    lists = ["entries/", "runs/", "suites/fruit/leaderboard/", "competitions/apples/leaderboard/"]
    lists += [
        f"suites/fruit/{part}/?{both}" for part in ("compare", "by-competition", "by-category")
    ]
    for path in (*lists, f"entries/{marked.pk}/standings/"):
        rows = client.get(f"/api/v1/{path}").json()["results"]
        assert {row.get("entry") or row["id"] for row in rows if row["open_network"]} == {marked.pk}
