"""An operator fills a cache, and runs then get it with no source at all."""

import shutil
import time

import pytest

from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.gateway.mirror.cache import Cache
from benchmark.sandbox.mirror_rules import Rules
from tests.entrant import Entrant
from tests.mirror_sources import MODEL, FakeSources, MirrorRun, sha256

pytestmark = pytest.mark.integration

WEIGHTS = b"weights" * 10_000


@pytest.fixture
def source():
    with FakeSources() as source:
        yield source


@pytest.fixture
def operator(tmp_path, first_started_home, source):
    shutil.copytree(first_started_home, home := tmp_path / "site")
    sources = {"PIP_INDEX_URL": source.index, "HF_ENDPOINT": source.hub}
    return Entrant(tmp_path, MEDALBOARD_HOME=str(home), **sources)


def test_what_was_added_is_served_offline_and_never_evicted(operator, source, tmp_path):
    rules = Rules(time.time(), package_index=source.index, hub=source.hub, cache_only=True)
    source.speaks_json = False  # so there are no dates
    tool, helper = source.publish("tool", requires=["helper"]), source.publish("helper")
    source.publish("tool", "2.0")
    source.commit(MODEL, {"config.json": b"{}", "model.safetensors": WEIGHTS, "tf.h5": b"h5"})
    for name in ("timm/twin", "timm/unadded"):
        source.commit(name, {"config.json": b"{}", "other.bin": name.encode() * 9000})
    models = ("--model", MODEL, "--model", "timm/twin", "--exclude", "*.h5")
    operator("mirror", "add", *models, "--package", "tool==1.0")
    listed = [line.split()[0] for line in operator("mirror", "list").stdout.splitlines()[2:]]
    assert listed == ["helper", MODEL, "timm/twin", "tool"]
    operator("mirror", "remove", "timm/twin")
    assert "was not added" in operator("mirror", "remove", "timm/twin", status=1).stderr

    shutil.copytree(tmp_path / "site/mirror", tmp_path / "elsewhere")
    cache = Cache(tmp_path / "elsewhere", limit_bytes=130_000)
    with MirrorRun(tmp_path / "root", Access(Network.MIRROR, mirror=rules), cache=cache) as run:
        run.set(cache_only=False)
        assert run.file("other.bin", model="timm/unadded").ok  # with 108,000 bytes
        run.set(cache_only=True)
        source.seen.clear()
        assert (run.file().content, run.file("model.safetensors").content) == (b"{}", WEIGHTS)
        assert (run.file("tf.h5").status_code, run.file(model="timm/twin").status_code) == (
            403,
            403,
        )
        assert (run.offered("tool"), run.offered("helper")) == ([tool], [helper])
        assert (run.get(f"simple/tool/{tool}").content, source.seen) == (source.files[tool], [])


def test_a_checkpoint_is_checked_by_its_name_and_put_in_torch_home(operator, source, tmp_path):
    good, bad = f"net-{sha256(WEIGHTS)[:8]}.pth", "net-00000000.pth"
    source.files |= {good: WEIGHTS, bad: WEIGHTS}
    urls = [part for name in (good, bad) for part in ("--torch", f"{source.url}/files/{name}")]
    assert "differs from the hash" in operator("mirror", "add", *urls, status=1).stderr
    folder = tmp_path / "site/mirror/torch/hub/checkpoints"
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {good: WEIGHTS}


def test_a_model_that_runs_could_not_have_is_refused(operator):
    refused = operator("mirror", "add", "--model", "stranger/one", status=1)
    assert "to add stranger/one to the mirror's list" in refused.stderr
