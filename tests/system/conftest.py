import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

from tests import needs
from tests.site import Site


@pytest.fixture
def site(tmp_path, first_started_home):
    return Site(tmp_path / "home", copy_of=first_started_home)


class OwnEngine:
    """One that a test may stop or fill. It accepts requests for GPUs, and attaches none."""

    def __init__(self, folder):
        self.folder = folder
        self.host = f"unix://{folder}/d.sock"
        hook = folder / "nvidia-container-runtime-hook"
        hook.write_text("#!/bin/sh\n")
        hook.chmod(0o755)

    def start(self):
        self._control("start")
        self.client = docker.DockerClient(self.host)

    def stop(self):
        self._control("stop")

    def _control(self, action):
        environment = {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"}
        script = needs.REPOSITORY / ".ci" / "engine"
        subprocess.run([script, action, self.folder], env=environment, check=True)


@pytest.fixture
def own_engine(site):
    """On a disk of its own, in memory, so that filling it harms nothing else."""
    needs.program("dockerd")
    if os.geteuid() != 0:
        needs.lacking("only root can start an engine")
    folder = Path(tempfile.mkdtemp(prefix="mb.", dir="/tmp"))
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=768m", "tmpfs", folder], check=True)
    engine = OwnEngine(folder)
    site.environment["DOCKER_HOST"] = engine.host
    try:
        engine.start()
        yield engine
    finally:
        engine.stop()
        subprocess.run(["umount", "--lazy", folder], check=True)
        shutil.rmtree(folder)
