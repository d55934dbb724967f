import importlib
import os
import subprocess
import sys
from unittest import mock

import pytest

from tests import needs, services
from tests.site import Site


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def settings_with(monkeypatch):
    """The settings as a process that starts with these MEDALBOARD_ variables would read them."""

    def settings_with(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MEDALBOARD_{name}", value)
        with mock.patch.dict(sys.modules), mock.patch("webapp.settings"):
            for name in [name for name in sys.modules if name.startswith("webapp.settings")]:
                del sys.modules[name]
            return vars(importlib.import_module("webapp.settings"))

    return settings_with


@pytest.fixture(scope="session")
def engine():
    client = needs.engine()
    yield client
    client.close()


@pytest.fixture(scope="session")
def postgresql():
    with services.PostgreSQL(fsync="off") as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with services.S3() as server:
        yield server


@pytest.fixture
def redis():
    with services.Redis() as server:
        yield server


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
