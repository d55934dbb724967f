import os
import subprocess
import sys

import pytest

from tests import needs
from tests.site import Site


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def engine():
    client = needs.engine()
    yield client
    client.close()


@pytest.fixture(scope="session")
def first_started_home(tmp_path_factory):
    """A home as the first start leaves it. Copying it saves training the baselines again."""
    home = tmp_path_factory.mktemp("first-home")
    site = Site(home)
    site.command("token", "operator", "--staff")
    load = [sys.executable, "-m", "django", "load_starter", "--settings=webapp.settings"]
    subprocess.run(load, env=site.environment, check=True, capture_output=True)
    (home / "site-key").unlink()  # each copy needs container names of its own
    return home
