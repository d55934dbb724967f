import fcntl
import gc
import importlib
import os
import sys
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import pytest
from _pytest import runner
from django.core.management.commands import migrate

from graders.lazy import pl
from tests import needs, services
from tests.child_work import call_in_this_process
from tests.site import Site
from tests.upgrades import kept
from tests.vocabularies import provide_vocabularies

INTEGRATION_FIXTURES = {
    "browser",
    "distilgpt2",
    "engine",
    "own_engine",
    "postgresql",
    "redis",
    "s3",
}
# Files are handed out in order, and a slow one at the end would leave the other processes idle.
SLOW_FOLDERS = ("system", "browser", "upgrades", "medalboard", "graders", "deploy", "webapp")


def pytest_configure():
    """Some tests remove images, so processes that run side by side have an engine each."""
    worker = os.environ.get("PYTEST_XDIST_WORKER", "gw0")
    if engines := os.environ.get("MEDALBOARD_TEST_ENGINES", "").split():
        os.environ["DOCKER_HOST"] = engines[int(worker.removeprefix("gw"))]
    # Other tests keep every CPU busy, and the threads of torch and OpenBLAS spin as they wait.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if "PYTEST_XDIST_WORKER" in os.environ:
        # So do polars'. It splits files alike with one, and child processes still have all.
        with mock.patch.dict(os.environ, POLARS_MAX_THREADS="1"):
            pl.thread_pool_size()
    gc.set_threshold(50_000)  # the default of 700 spends a twentieth of the time on collecting


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected stays, so searching it for garbage would only cost time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_xdist_auto_num_workers():
    """One more than there are CPUs, since some tests wait for a deadline to pass."""
    return os.cpu_count() + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    def rank(item):
        folder = item.nodeid.split("/")[1]
        return (*SLOW_FOLDERS, folder).index(folder)

    for item in items:
        if INTEGRATION_FIXTURES.intersection(item.fixturenames):
            item.add_marker("integration")
    yield
    if "PYTEST_XDIST_WORKER" in os.environ:
        items.sort(key=rank)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    return runner.pytest_runtest_protocol(item, nextitem)


# CPython keeps frames in chunks of 16 KiB, and maps and unmaps one whenever a call crosses their
# edge: thousands of times a second under pytest and Django. A frame this large gets a chunk of
# 1 MiB, whose rest holds all of a test's frames.
pytest_runtest_protocol.__code__ = pytest_runtest_protocol.__code__.replace(co_stacksize=2**16)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs.is_quick_test = not item.get_closest_marker("integration")


def pytest_terminal_summary(terminalreporter, config):
    if config.option.durations:
        seconds = Counter()
        for reports in terminalreporter.stats.values():
            for report in reports:
                if isinstance(report, pytest.TestReport):
                    seconds[report.fspath] += report.duration
        terminalreporter.section(f"slowest files, of {seconds.total():.0f} s in all")
        for path, total in seconds.most_common(config.option.durations):
            terminalreporter.line(f"{total:.1f}s {path}")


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
def django_db_use_migrations():
    """The tests' database gets its tables as a new site's does, which is ten times as quick."""
    from webapp.core import schema

    run_migrations = migrate.Command.handle

    def handle(*arguments, **options):
        if not schema.applied_migrations():
            schema.create_tables(schema.known_migrations())
        return run_migrations(*arguments, **options)

    with mock.patch.object(migrate.Command, "handle", handle):
        yield True


@pytest.fixture(scope="session")
def engine():
    client = needs.engine()
    yield client
    client.close()


@pytest.fixture(scope="session")
def postgresql():
    with services.PostgreSQL(fsync="off") as server:
        yield server


@pytest.fixture(scope="module")  # it takes less CPU to start than to leave idle for a minute
def s3():
    with services.S3() as server:
        yield server


@pytest.fixture
def redis():
    with services.Redis() as server:
        yield server


@contextmanager
def shared_home(tmp_path_factory, name):
    """A home for all of pytest's processes, and whether this one must make it. Others wait."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    made = shared / f"{name}.made"
    with (shared / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (shared / name).mkdir(exist_ok=True)
        yield shared / name / "home", not made.exists()
        made.touch()


@pytest.fixture(scope="session")
def first_started_home(tmp_path_factory):
    """A home as the first start leaves it. Copying it saves training the baselines again."""
    with shared_home(tmp_path_factory, "first") as (home, is_new):
        if is_new:
            Site(home).command("setup")
            (home / "site-key").unlink()  # each copy needs container names of its own
    return home


@pytest.fixture(scope="session")
def upgraded_home(tmp_path_factory):
    """The last release's home, opened once. Copying it saves running the migrations again."""
    with shared_home(tmp_path_factory, "upgraded") as (home, is_new):
        if is_new:
            kept.unpack(kept.RELEASES[-1], home.parent)
            Site(home).command("token", "tester", "--staff")
    return home


@pytest.fixture(scope="session", autouse=True)
def _tiktoken_vocabularies(tmp_path_factory):
    provide_vocabularies(tmp_path_factory.mktemp("tiktoken"))


@pytest.fixture
def without_a_site(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MEDALBOARD_HOME", str(tmp_path_factory.mktemp("no-site")))
    monkeypatch.delenv("MEDALBOARD_DATABASE_URL", raising=False)


@pytest.fixture
def in_this_process(monkeypatch):
    """`prepare` starts no child, which would import pandas anew and miss a test's checksums."""
    monkeypatch.setattr("benchmark.preparing.mlebench.batch.call_in_child", call_in_this_process)
