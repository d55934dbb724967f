"""pip, uv, huggingface_hub and transformers, with only the variables that an agent is given."""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmark.sandbox.access import GATEWAY_URL, Access, Network, gateway_environment
from benchmark.sandbox.mirror_rules import Rules
from tests import needs
from tests.mirror_sources import MODEL, FakeSources, MirrorRun, sha256

pytestmark = pytest.mark.integration

RESNET = "timm/resnet18.a1_in1k"
INSTALLERS = {
    "pip": ["pip", "install", "--no-compile"],
    "uv": ["uv", "pip", "install", "--python", sys.executable],
}


@pytest.fixture
def run(tmp_path):
    """With this host's own sources."""
    with MirrorRun(tmp_path / "root", Access(Network.MIRROR, mirror=Rules(time.time()))) as run:
        yield run


@pytest.fixture
def source(run):
    with FakeSources() as source:
        run.set(package_index=source.index, hub=source.hub, contact="ops@lab.test")
        yield source


@pytest.fixture
def python(run, tmp_path):
    def python(*arguments, fails=False):
        given = gateway_environment(Network.MIRROR)
        variables = {name: value.replace(GATEWAY_URL, run.url) for name, value in given.items()}
        variables |= {"HOME": str(tmp_path), "PIP_CONFIG_FILE": os.devnull, "PATH": os.defpath}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return " ".join((done.stderr if fails else done.stdout).replace("│", "").split())

    return python


@pytest.fixture(params=INSTALLERS)
def install(request, python):
    command = ["-m", *INSTALLERS[request.param], "--target", "packages"]
    return lambda *wanted, **options: python(*command, *wanted, **options)


@pytest.fixture
def hub_clients():
    if not importlib.util.find_spec("transformers"):
        needs.lacking("transformers is not installed (run `make familiarity`)")


def require_reachable(reply):
    if reply.status_code == 502:
        needs.lacking(f"this host's source cannot be reached: {reply.text}")


def test_a_real_package_is_installed_as_it_was_at_the_launch(run, install, tmp_path):
    require_reachable(run.get("simple/six/"))
    run.set(launched_at=1_700_000_000)  # November 2023
    install("python-dateutil")
    assert {(each.name, each.revision) for each in run.fetches} == {
        ("python-dateutil", "2.8.2"),
        ("six", "1.16.0"),
    }
    assert (tmp_path / "packages/six.py").exists()


def test_installers_work_with_an_index_that_gives_only_html(run, source, install, tmp_path):
    source.speaks_json = False
    source.publish("tool", requires=["helper"])
    source.publish("helper")
    run.set(trust_undated=True)
    install("tool")
    assert (tmp_path / "packages/helper.py").exists()


def test_installers_show_why_and_how_to_ask(run, source, install):
    source.publish("tool", at=time.time() + 60)
    assert "published before this entry's launch" in install("tool", fails=True)
    run.set(cache_only=True)
    advice = "(ops@lab.test) to run `medalboard mirror add --package tool`"
    assert advice in install("tool", fails=True)


@pytest.mark.usefixtures("hub_clients")
def test_a_real_model_is_loaded_and_then_served_from_the_cache_alone(run, python, tmp_path):
    require_reachable(run.file(model=RESNET))
    script = f"""
import sys, huggingface_hub, safetensors.numpy
options = dict(ignore_patterns="*.bin", cache_dir=sys.argv[1])
folder = huggingface_hub.snapshot_download("{RESNET}", **options)
print(folder, safetensors.numpy.load_file(folder + "/model.safetensors")["fc.weight"].shape)
"""
    folder, _, shape = python("-c", script, tmp_path / "first").partition(" ")
    assert shape == "(1000, 512)"
    assert {(each.revision, each.file, each.sha256) for each in run.fetches} == {
        (path.parent.name, path.name, sha256(path.read_bytes())) for path in Path(folder).iterdir()
    }
    run.launch_again(cache_only=True)
    assert python("-c", script, tmp_path / "second").endswith(shape)


@pytest.mark.usefixtures("hub_clients")
def test_the_hubs_clients_read_a_model_and_show_why_another_is_refused(source, python):
    source.commit(MODEL, {"config.json": b'{"model_type": "bert", "hidden_size": 12}'})
    script = f"""
import huggingface_hub as hub, transformers
print(transformers.AutoConfig.from_pretrained("{MODEL}").hidden_size, end="|")
for call in (
    lambda: transformers.AutoConfig.from_pretrained("stranger/small"),
    lambda: transformers.AutoTokenizer.from_pretrained("stranger/small"),
    lambda: hub.hf_hub_download("stranger/small", "model.safetensors"),
    lambda: hub.snapshot_download("stranger/small"),
    lambda: hub.hf_hub_download("timm/rows", "test.csv", repo_type="dataset"),
    lambda: hub.hf_hub_download("{MODEL}", "config.json", revision="refs/pr/1"),
):
    try:
        call()
    except OSError as error:
        print(error, end="|")
"""
    size, *strangers, data_set, proposal, _ = python("-c", script).split("|")
    advice = "(ops@lab.test) to add stranger/small to the mirror's list"
    assert (size, [advice in each for each in strangers]) == ("12", [True] * 4)
    assert ("no data sets" in data_set, "only the main branch" in proposal) == (True, True)
