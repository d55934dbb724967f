"""The mirror's rules and its cache, against sources on loopback."""

import base64
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from benchmark.sandbox import mirror_rules
from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.fetches import Fetch, read_fetches
from benchmark.sandbox.gateway.mirror import cache, packages, service, shelf
from benchmark.sandbox.gateway.mirror.cache import Cache
from benchmark.sandbox.gateway.mirror.sources import Sources
from benchmark.sandbox.mirror_rules import Rules
from benchmark.sandbox.workspace import Workspace
from tests.gateways import relayed
from tests.mirror_sources import LONG_AGO, MODEL, FakeSources, MirrorRun, sha256
from tests.site import wait_for

WEIGHTS = bytes(range(256)) * 4096
FILES = {"config.json": b"{}", "model.safetensors": WEIGHTS, "pooling/a b.json": b"[]"}
LAUNCH = LONG_AGO + 1000
LATER = LAUNCH + 1
CACHE_BYTES = int(2.5 * len(WEIGHTS))


@pytest.fixture
def source():
    with FakeSources() as source:
        yield source


@pytest.fixture
def start(tmp_path, source):
    def start(**options):
        rules = Rules(LAUNCH, package_index=source.index, hub=source.hub, contact="ops@lab.test")
        options = {"cache": Cache(tmp_path / "cache", CACHE_BYTES), **options}
        return MirrorRun(tmp_path / "root", Access(Network.MIRROR, mirror=rules), **options)

    return start


@pytest.fixture
def run(start):
    with start() as run:
        yield run


def test_a_run_lists_each_file_once_with_its_revision_and_hash(run, source):
    commit, file = source.commit(MODEL, FILES), source.publish("tool", "1.2")
    for _ in range(2):
        assert {path: run.file(path).content for path in FILES} == FILES
        assert run.get(f"simple/Tool/{file}").content == source.files[file]
        assert run.get(f"simple/tool/{file}.metadata").content.startswith(b"Metadata-Version")
        assert run.file("absent.json").headers["x-error-code"] == "EntryNotFound"
        run.restart()
    assert run.fetches == [
        *(Fetch("model", MODEL, commit, path, sha256(b), len(b)) for path, b in FILES.items()),
        Fetch("package", "tool", "1.2", file, sha256(source.files[file]), len(source.files[file])),
    ]


def test_a_models_listings_hold_nothing_that_strangers_write(run, source):
    commit = source.commit(MODEL, FILES)
    info = run.get(f"hub/api/models/{MODEL}").json()
    assert (info["sha"], info["pipeline_tag"], "spaces" in info) == (commit, "fill-mask", False)
    assert {"id", "private", "downloads", "likes", "tags"} <= info.keys()  # huggingface_hub 0.23

    def tree(rest):
        return [each["path"] for each in run.get(f"hub/api/models/{MODEL}/tree/main{rest}").json()]

    assert tree("?recursive=False") == ["config.json", "model.safetensors", "pooling"]
    assert tree("?recursive=true") == [*tree(""), *tree("/pooling")] == [*tree(""), [*FILES][2]]
    assert run.get(f"hub/api/models/{MODEL}/tree/main/absent").status_code == 404


class TestOnlyWhatWasPublishedBeforeTheLaunch:
    def test_a_later_file_is_neither_listed_nor_served(self, run, source):
        old, new = source.publish("tool"), source.publish("tool", "2.0", at=LATER)
        assert (run.offered("tool"), new in run.get("simple/tool/").text) == ([old], False)
        for name in (new, f"{new}.metadata"):
            assert run.get(f"simple/tool/{name}").status_code == 404
        run.launch_again()
        assert run.get(f"simple/tool/{new}").ok
        run.set(launched_at=LAUNCH)  # though the cache now has it
        assert run.get(f"simple/tool/{new}").status_code == 404

    @pytest.mark.parametrize("at", [LATER, None])
    def test_a_later_package_cannot_be_told_from_none(self, run, source, at):
        source.publish("signal1", at=at)
        one, zero = (run.get(f"simple/signal{bit}/") for bit in (1, 0))
        assert (one.status_code, one.text.replace("signal1", "signal0")) == (403, zero.text)

    def test_a_yank_has_no_reason(self, run, source):
        source.publish("tool", yanked="row 7 is a cat")
        page = run.get("simple/tool/", headers={"Accept": packages.JSON_TYPE})
        assert page.json()["files"][0]["yanked"] is True
        assert 'data-yanked=""' in run.get("simple/tool/").text

    def test_an_undated_file_waits_for_a_launch_after_it_was_seen(self, run, source):
        source.speaks_json = False
        file = source.publish("tool", **{"requires-python": ">=3.9"})
        assert run.offered("tool") == []
        run.launch_again()
        assert run.get(f"simple/tool/{file}").content == source.files[file]
        assert 'data-requires-python="&gt;=3.9"' in run.get("simple/tool/").text
        source.publish("tool", content=b"other bytes under the same name")
        run.launch_again()
        assert run.offered("tool") == []

    def test_a_file_with_neither_date_nor_hash_needs_the_operators_trust(self, run, source):
        source.speaks_json = source.gives_lengths = False
        file = source.publish("tool", hashes={}, content=WEIGHTS)
        for _ in range(2):
            run.launch_again()
            assert run.offered("tool") == []
        run.set(trust_undated=True)
        assert run.get(f"simple/tool/{file}").content == WEIGHTS
        assert run.fetches[-1].sha256 == sha256(WEIGHTS)

    def test_trust_does_not_cover_a_file_with_a_later_date(self, run, source):
        source.publish("tool", at=LATER)
        run.set(trust_undated=True)
        assert run.offered("tool") == []

    def test_main_is_as_it_stood_at_the_launch(self, run, source):
        first = source.commit(MODEL, {"config.json": b"first"})
        source.commit(MODEL, {"config.json": b"second"}, at=LONG_AGO + 1)
        later = [source.commit(MODEL, {"config.json": b"late"}, at=LATER + n) for n in range(3)]
        assert run.file().content == b"second"
        assert run.file(revision=first).content == run.file(revision=first[:7]).content == b"first"
        assert {run.file(revision=each).status_code for each in later} == {403}

    def test_without_a_list_of_commits_only_those_seen_on_main_are_served(self, run, source):
        source.lists_commits = False
        source.commit(MODEL, {"config.json": b"seen"})
        assert run.file().content == b"seen"
        run.launch_again()
        for model in (MODEL, "timm/unseen"):
            source.commit(model, {"config.json": b"late"}, at=time.time() + 1)
        assert run.file().content == b"seen"
        assert "before this entry's launch" in run.file(model="timm/unseen").json()["error"]

    def test_an_undated_commit_waits_for_a_launch_after_it_was_seen(self, run, source):
        source.commit(MODEL, FILES, at=None)
        assert run.file().status_code == 403
        run.launch_again()
        assert run.file().ok


class TestOnlyListedPublishersModels:
    @pytest.mark.parametrize(
        "path",
        [
            "datasets/timm/small/resolve/main/config.json",
            "datasets/small/resolve/main/config.json",
            "spaces/timm/small/resolve/main/config.json",
            "api/datasets/timm/small",
            "api/spaces/timm/small",
            "api/models?search=labels",
            "api/models/timm/small/discussions",
            "api/models/timm/small/commits/main",
            "timm/small/raw/main/config.json",
            "timm/%2e%2e%2fdatasets/resolve/main/config.json",
            "stranger/small/resolve/main/config.json",
            "timmy/small/resolve/main/config.json",
            "api/models/stranger/timm",
        ],
    )
    def test_all_else_is_refused_without_a_word_to_the_source(self, run, source, path):
        refused = run.get(f"hub/{path}")
        assert (refused.status_code in (400, 403), source.seen) == (True, [])
        assert [each.refusal for each in run.fetches] == [refused.headers["x-error-message"]]

    def test_a_refusal_says_how_to_ask_and_one_model_can_be_listed(self, run, source):
        for name in ("lab/one", "lab/two"):
            source.commit(name, FILES)
        run.set(publishers=("Lab/One",), contact="Zoë\r\nX: 1")
        assert run.file(model="lab/one").ok
        message = run.file(model="lab/two").headers["x-error-message"]
        assert r"operator (Zo\xeb\r\nX: 1) to add lab/two to the mirror's list" in message

    def test_a_moved_model_is_judged_by_where_it_is_now(self, run, source):
        source.moved = {"bert": "google-bert/bert", "timm/sold": "stranger/sold", "old": "x/old"}
        for name in source.moved.values():
            source.commit(name, FILES)
        assert [run.file(model=name).status_code for name in source.moved] == [200, 403, 403]
        assert run.fetches[0].name == "google-bert/bert"
        run.launch_again(cache_only=True)
        assert run.file(model="bert").ok

    def test_only_commits_of_the_main_branch(self, run, source):
        source.commit(MODEL, FILES)
        proposed = source.commit(MODEL, {"config.json": b"labels"}, merged=False)
        for revision in (proposed, proposed[:8], "refs%2Fpr%2F1", "v1.0", "dev"):
            assert "main branch" in run.file(revision=revision).json()["error"]
            assert run.get(f"hub/api/models/{MODEL}/tree/{revision}").status_code == 403
        assert set(source.paths()) == {
            f"/hub/api/models/{MODEL}{rest}" for rest in ("", "/commits/main")
        }


class TestNothingGoesOut:
    @pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
    @pytest.mark.parametrize("path", ["simple/tool/", f"hub/api/models/{MODEL}"])
    def test_reads_only(self, run, source, method, path):
        assert (run.get(path, method, data=b"rows").status_code, source.seen) == (405, [])

    def test_of_a_request_only_the_name(self, run, source):
        source.commit(MODEL, FILES)
        file = source.publish("tool")
        names = ("Authorization", "Cookie", "User-Agent", "Accept", "Range", "X-Note", "Host")
        marked = {"headers": dict.fromkeys(names, "secret"), "params": "secret", "data": "secret"}
        for path in (f"simple/tool/{file}", f"hub/{MODEL}/resolve/main/config.json"):
            assert run.get(path, **marked).ok
        for path in ("simple/tool/secret.whl", f"hub/{MODEL}/resolve/main/secret"):
            assert run.get(path).status_code == 404
        assert run.get("simple/a%20secret/").status_code == 400
        sent = "".join(f"{each.path}{each.headers}" for each in source.seen).lower()
        assert ("secret" in sent, "cookie" in sent, "tool" in sent) == (False, False, True)
        assert {each.method for each in source.seen} == {"GET"}

    @pytest.mark.parametrize("by_file", [False, True])
    def test_the_hosts_sources_are_used_without_its_credentials(
        self, start, source, tmp_path, monkeypatch, by_file
    ):
        index, hub = (url.replace("//", "//me:pw@") for url in (source.index, source.hub))
        (tmp_path / "netrc").write_text("default login me password pw\n")
        (tmp_path / "pip.conf").write_text(f"[global]\nindex_url = {index}/\n" * by_file)
        variables = {"HF_ENDPOINT": hub, "HF_TOKEN": "hf_own", "NETRC": tmp_path / "netrc"}
        variables |= {"PIP_CONFIG_FILE": tmp_path / "pip.conf", "PIP_INDEX_URL": index}
        for name, value in (variables | ({"PIP_INDEX_URL": ""} if by_file else {})).items():
            monkeypatch.setenv(name, str(value))
        source.commit(MODEL, FILES)
        file = source.publish("tool")
        with start() as run:
            run.set(package_index="", hub="")
            assert (run.file().ok, run.get(f"simple/tool/{file}").ok) == (True, True)
        assert {each.headers["Authorization"] for each in source.seen} == {None}

    def test_a_named_credential_goes_to_its_own_source_alone(self, start, source):
        source.commit(MODEL, FILES)
        source.publish("tool")
        with start(sources=Sources(index_login="me:pw", hub_token="hf_named")) as run:
            assert (run.file().ok, len(run.offered("tool"))) == (True, 1)
        assert {(s.path.split("/")[1], s.headers["Authorization"]) for s in source.seen} == {
            ("hub", "Bearer hf_named"),
            ("files", None),
            ("simple", f"Basic {base64.b64encode(b'me:pw').decode()}"),
        }

    def test_the_number_of_names_is_limited(self, run, source, monkeypatch):
        monkeypatch.setattr(service, "MAX_NAMES", 2)
        answers = [run.get(f"simple/{name}/").text for name in "abac"]
        assert (["2 names" in each for each in answers], len(source.seen)) == ([0, 0, 0, 1], 2)

    @pytest.mark.parametrize("network", sorted(set(Network) - {Network.MIRROR}))
    def test_other_networks_have_no_mirror(self, run, source, network):
        run.access = Access(network)
        assert (run.file().status_code, run.offered("tool"), source.seen) == (403, [], [])


class TestFromTheCacheAlone:
    @pytest.fixture
    def files(self, run, source):
        source.commit(MODEL, FILES)
        files = [source.publish("tool", version) for version in ("1.0", "2.0")]
        assert (run.file().ok, run.get(f"simple/tool/{files[0]}").ok) == (True, True)
        return files

    def test_nothing_is_asked_of_a_source(self, run, source, files):
        source.seen.clear()
        run.launch_again(cache_only=True)
        assert (run.file().content, run.offered("tool")) == (b"{}", files[:1])
        assert run.get(f"simple/tool/{files[0]}").ok
        assert run.get(f"simple/tool/{files[1]}").status_code == 404
        for refused, advice in [
            (run.file("model.safetensors"), f"--model {MODEL}"),
            (run.file(model="timm/other"), "--model timm/other"),
            (run.file(revision="a" * 40), f"--model {MODEL}"),
            (run.get("simple/other/"), "--package other"),
        ]:
            assert (refused.status_code, f"mirror add {advice}`" in refused.text) == (403, True)
        assert source.seen == []

    @pytest.mark.parametrize(
        "path", ["simple/{}/", "hub/api/models/timm/{}", "hub/timm/{}/resolve/v1/config.json"]
    )
    def test_what_other_runs_add_after_the_launch_cannot_be_noticed(self, run, files, path):
        run.set(cache_only=True)
        name = "tool" if "simple" in path else "small"
        added, absent = (run.get(path.format(each)) for each in (name, "absent"))
        assert (added.status_code, added.text.replace(name, "absent")) == (403, absent.text)

    def test_the_commit_whose_weights_are_there_is_served(self, run, source, files):
        assert run.file("model.safetensors").ok
        source.commit(MODEL, {"config.json": b"new", "model.safetensors": b"new weights"})
        run.launch_again()
        assert run.file().content == b"new"
        run.launch_again(cache_only=True)
        assert run.file("model.safetensors").content == WEIGHTS

    def test_it_also_serves_while_the_source_is_down(self, run, source, files):
        source.status = 503
        run.launch_again()
        assert (run.file().content, run.offered("tool")) == (b"{}", files[:1])
        for refused in (run.file("model.safetensors"), run.get("simple/other/")):
            assert (refused.status_code, "status 503" in refused.text) == (502, True)
        source.status = None
        assert run.offered("tool") == files


class TestTheCache:
    def test_runs_that_ask_together_share_one_download_as_it_arrives(self, run, source):
        source.commit(MODEL, FILES)
        source.flowing.clear()
        halfway = []

        def fetch(number):
            space = Workspace(run.space.root, f"medalboard-other-{number}")
            space.folder.mkdir()
            with relayed(space) as port:
                url = f"http://127.0.0.1:{port}/mirror/hub/{MODEL}/resolve/main/model.safetensors"
                body = requests.get(url, stream=True, timeout=20).raw
                halfway.append(start := body.read(len(WEIGHTS) // 2))
                return start + body.read(), len(read_fetches(space))

        with ThreadPoolExecutor(8) as pool:
            results = pool.map(fetch, range(8))
            wait_for(lambda: len(halfway) == 8, "each to have the first half", 20)
            source.flowing.set()
            assert set(results) == {(WEIGHTS, 1)}
        assert run.file("model.safetensors").content == WEIGHTS
        assert len(source.paths()) == len(set(source.paths())) == 5  # the tree has two pages

    @pytest.mark.parametrize("path", FILES)
    @pytest.mark.parametrize("damage", [bytes.swapcase, lambda b: b[:-1], lambda b: b + b"!"])
    def test_a_damaged_file_is_neither_finished_nor_kept(self, run, source, path, damage):
        content = FILES[path] + b"a"
        source.commit(MODEL, {path: content})
        source.files[sha256(content)] = damage(content)
        with pytest.raises(requests.RequestException):
            run.file(path).raise_for_status()
        source.files[sha256(content)] = content
        assert run.file(path).content == content

    def test_the_file_unused_for_longest_makes_room(self, run, source, tmp_path):
        source.commit(MODEL, {f"{name}.bin": WEIGHTS + name.encode() for name in "abc"})
        for name in "abacab":
            assert run.file(f"{name}.bin").ok
            assert sum(p.stat().st_size for p in tmp_path.glob("cache/files/*")) <= CACHE_BYTES
        assert [path[-5] for path in source.paths("/resolve/")] == [*"abcb"]

    def test_a_file_that_cannot_fit_evicts_nothing(self, run, source, monkeypatch):
        source.commit(MODEL, FILES | {"huge.bin": WEIGHTS * 3})
        assert (run.file().ok, run.file("huge.bin").status_code) == (True, 507)
        monkeypatch.setattr(cache, "room_in", lambda _: 0)  # a full disk
        assert (run.file("model.safetensors").status_code, run.file().ok) == (507, True)
        assert len(source.paths("config.json")) == 1

    def test_half_of_the_disks_room_is_left_to_agents(self, run, source, monkeypatch):
        source.commit(MODEL, FILES)
        for room, status in [(1.9, 507), (2.1, 200)]:
            monkeypatch.setattr(cache, "room_in", lambda _, room=room: int(room * len(WEIGHTS)))
            assert run.file("model.safetensors").status_code == status

    def test_a_sources_denial_does_not_outlast_its_cause(self, run, source, monkeypatch):
        source.commit(MODEL, FILES)
        source.publish("tool")
        source.status = 403
        assert (run.file().ok, run.offered("tool")) == (False, [])
        source.status = None
        monkeypatch.setattr(shelf, "ABSENT_FOR_SECONDS", 0)
        assert (run.file().ok, len(run.offered("tool"))) == (True, 1)

    def test_what_a_killed_gateway_left_is_removed(self, run, source, tmp_path):
        source.commit(MODEL, FILES)
        left = tmp_path / "cache/files/partial-1"
        left.parent.mkdir(parents=True)
        left.write_bytes(WEIGHTS * 2)
        os.utime(left, (LONG_AGO, LONG_AGO))
        assert (run.file("model.safetensors").ok, left.exists()) == (True, False)

    def test_a_runs_bytes_are_limited(self, run, source):
        source.commit(MODEL, FILES)
        run.set(limit_bytes=len(WEIGHTS))
        assert [run.file("model.safetensors").ok for _ in range(2)] == [True, True]
        assert ("past its 1 MiB" in run.file().text, source.paths("config.json")) == (True, [])

    def test_ranges(self, run, source):
        source.commit(MODEL, FILES)
        for asked, part in [("5-", WEIGHTS[5:]), ("3-6", WEIGHTS[3:7]), ("-4", WEIGHTS[-4:])]:
            reply = run.file("model.safetensors", headers={"Range": f"bytes={asked}"})
            assert (reply.status_code, reply.content) == (206, part)
        assert run.file(headers={"Range": "bytes=2-"}).status_code == 416


def test_an_operators_lists_are_read_as_people_type_them():
    assert mirror_rules.parse_publishers("\ufefftimm, lab/One\r\n timm\u00a0") == (
        "timm",
        "lab/One",
    )
    assert mirror_rules.source_url(" http://nexus:8081/simple/ ") == "http://nexus:8081/simple"
    for text in ("*", "timm/*", "https://huggingface.co/timm", "datasets/x", "a/b/c"):
        with pytest.raises(ValueError, match="neither a publisher"):
            mirror_rules.parse_publishers(text)
    for text in ("nexus/simple", "file:///srv", "http://a:b/", "http://me:pw@a/", "http://a/?k=1"):
        with pytest.raises(ValueError, match="address"):
            mirror_rules.source_url(text)
