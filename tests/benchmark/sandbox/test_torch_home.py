from dataclasses import replace

import pytest

from benchmark.sandbox import torch_home
from benchmark.sandbox.sidecar.home import add_link

OWN = "/home/.cache/torch/hub"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "torch"
    for path in ("checkpoints/a.pth", "checkpoints/b.pth", "owner_repo_main/hubconf.py", "list"):
        (folder / "hub" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "hub" / path).write_text("the operator's\n")
    (folder / "hub/checkpoints/closed.pth").touch(0o600)
    return folder


@pytest.mark.parametrize(
    ("variables", "start"),
    [
        ({}, ".cache/torch"),
        ({"HOME": "/home/nonroot"}, "nonroot/.cache/torch"),
        ({"XDG_CACHE_HOME": "/home/c/"}, "c/torch"),
        ({"TORCH_HOME": "~/weights"}, "weights"),
        ({"TORCH_HOME": "/home/../opt"}, None),
    ],
)
def test_links_go_where_torch_will_look(folder, variables, start):
    shared = ("checkpoints/a.pth", "checkpoints/b.pth", "owner_repo_main") if start else ()
    assert torch_home.links(folder, {"HOME": "/home"} | variables) == {
        f"{start}/hub/{each}": f"{torch_home.MOUNT}/hub/{each}" for each in shared
    }


def test_an_images_link_is_not_followed(tmp_path):
    for name in ("home", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "home/.cache").symlink_to(tmp_path / "outside")
    add_link(tmp_path / "home", ".cache/torch/a.pth", "/target")
    assert not any((tmp_path / "outside").iterdir())


@pytest.mark.integration
def test_an_agent_reads_it_and_adds_its_own_but_changes_nothing(folder, make_job, finish):
    script = f"""
        cd {OWN}/checkpoints; cat a.pth b.pth ../owner_repo_main/hubconf.py
        echo added > c.pth; cat c.pth; grep -c ' {torch_home.MOUNT} [^ ]* ro,' /proc/mounts
    """
    baked = f"RUN mkdir -p {OWN}/checkpoints && echo baked > {OWN}/checkpoints/b.pth"
    job = replace(make_job(script, dockerfile=baked), torch_home=folder)
    lines = finish(job).artifacts.log.text.splitlines()
    assert lines == ["the operator's", "baked", "the operator's", "added", "1"]
    assert not (folder / "hub/checkpoints/c.pth").exists()
