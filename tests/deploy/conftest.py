import json
import shutil
import subprocess

import pytest

from tests import needs


class Checkout:
    """The files that an operator deploys from."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(needs.REPOSITORY / "deploy", folder / "deploy")
        shutil.copy(needs.REPOSITORY / "compose.yaml", folder)

    def configure(self, *arguments):
        command = [self.folder / "deploy/configure", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def compose_config(self):
        command = [needs.program("docker-compose"), "config", "--format=json"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def services(self):
        done = self.compose_config()
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["services"]

    def variables(self):
        lines = (self.folder / ".env").read_text().splitlines()
        return dict(line.split("=", 1) for line in lines if not line.startswith("#"))


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")
