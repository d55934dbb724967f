"""All of Schemathesis's phases against `medalboard serve`, on each database and as each role."""

import os
import subprocess
import sys

import pytest

from tests.archives import image_archive
from tests.schemas import CHECKS
from tests.site import Site

SECONDS = os.environ.get("MEDALBOARD_TEST_SECONDS", "300")  # for each role
ROLES = {"visitor": None, "entrant": ["--no-quotas"], "operator": ["--staff"]}
# Or the first revocation that names a real token would end the run.
SPARED = "--exclude-operation-id=tokens_destroy"


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzing")
    variables = {"MEDALBOARD_API_VISITOR_RATE": "0", "DOCKER_HOST": f"unix://{folder}/none"}
    if request.param == "postgresql":
        variables["MEDALBOARD_DATABASE_URL"] = request.getfixturevalue("postgresql").new_database()
    site = Site(folder / "home", **variables)
    site.command("setup")
    with site.running("--no-worker"):
        site.submit("starter-wine", b"id,target\n")
        agent = site.api("POST", "agents/", data={"name": "a"}, files={"image": image_archive()})
        site.api("POST", "entries/", json={"agent": agent["id"], "suite": "starter"})
        yield site


@pytest.mark.parametrize("role", ROLES)
def test_schemathesis_finds_nothing(site, role, tmp_path):
    options = [f"--checks={','.join(CHECKS)}", f"--max-time={SECONDS}", "--max-redirects=0", SPARED]
    options += ["--suppress-health-check=all", "--no-shrink", "--continue-on-failure"]
    if ROLES[role]:
        token = site.command("token", f"fuzzing-{role}", *ROLES[role]).stdout.strip()
        options.append(f"--header=Authorization: Bearer {token}")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/api/v1/schema/"]
    assert subprocess.run([*command, *options], cwd=tmp_path).returncode == 0
    assert "Traceback" not in site.output
