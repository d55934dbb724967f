"""Under the containerd store, images and containers' own layers can be on a disk of their own."""

import hashlib
import shutil
import subprocess
from contextlib import closing, suppress

import pytest

import graders
from benchmark.executors.docker import executor
from benchmark.executors.docker.executor import CONTAINERD_STORE, DockerExecutor
from benchmark.images.archive import inspect_archive
from benchmark.sandbox.errors import SandboxFault
from benchmark.sandbox.job import Job, Limits
from tests import images, needs
from tests.archives import image_archive, tar_of
from tests.site import wait_for

MIB = 1024**2


@pytest.fixture
def layers(own_engine):
    """The folder of a small disk that holds the engine's unpacked layers, and nothing else."""
    if CONTAINERD_STORE not in own_engine.client.info()["DriverStatus"]:
        needs.lacking("this engine has no containerd store")
    own_engine.stop()
    [usual] = own_engine.folder.glob("data/containerd/daemon/*.snapshotter.v1.overlayfs")
    (folder := own_engine.folder / "layers").mkdir()
    shutil.rmtree(usual)
    usual.symlink_to(folder)  # the engine would hide a mount under its own folder
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=150m", "tmpfs", folder], check=True)
    own_engine.start()
    with closing(own_engine.client):
        yield folder


def test_that_disk_is_the_one_reported_and_its_filling_is_our_fault(own_engine, layers, tmp_path):
    client = own_engine.client
    docker = DockerExecutor(client, tmp_path / "sandboxes")
    assert docker.capacity().disk_bytes == 150 * MIB

    layer = tar_of({"large": bytes(160 * MIB)})
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    (archive := tmp_path / "image").write_bytes(image_archive(layer=layer, rootfs=rootfs))
    digest = inspect_archive(archive, scratch=tmp_path).digest
    with pytest.raises(SandboxFault, match="disk is full"):
        docker.load_image(archive, digest, scratch=tmp_path)
    assert not docker.find_image(digest)

    limits = Limits(1, 64 * MIB, 512 * MIB, MIB, 64, 120)
    image = images.build_script_agent(client, "sleep 120")
    grader = graders.get_grader("spaceship-titanic")
    sandbox = docker.sandbox("medalboard-test")
    sandbox.launch(Job(image.id, (), "c", 1, limits, tmp_path, grader, tmp_path / "answers"))
    with suppress(OSError):
        (layers / "filler").write_bytes(bytes(150 * MIB))
    with pytest.raises(SandboxFault, match="disk filled up"):
        wait_for(lambda: sandbox.has_ended(limits), "the full disk to be seen")
    executor._layer_folders.clear()  # as in a worker that starts now
    assert docker.capacity().free_disk_bytes == 0
    (layers / "filler").unlink()
    sandbox.remove()
