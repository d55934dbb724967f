"""`setup`, `service` and `worker` as processes, with PostgreSQL, Redis and a bucket."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import psycopg
import pytest
import requests

from tests import services
from tests.site import Site, wait_for

WINE = "starter-wine"

pytestmark = pytest.mark.integration


class Running:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_to_say(self, words):
        wait_for(lambda: words in self.log.read_text() or self.process.poll() is not None, words)
        assert words in self.log.read_text()


@contextmanager
def running(site, *arguments, **variables):
    log = site.home.with_name(f"{site.home.name}-{arguments[1]}.log")
    command, environment = [*site.program, *map(str, arguments)], site.environment | variables
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            yield Running(process, log)
        finally:
            process.terminate()
            print(log.read_text())  # shown when the test fails


@pytest.fixture(scope="module")
def broker():
    with services.Redis() as server:
        yield server


@pytest.fixture(scope="module")
def database():
    with services.PostgreSQL(fsync="off") as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, database, broker, s3):
    site = Site(
        tmp_path_factory.mktemp("site") / "home",
        MEDALBOARD_DATABASE_URL=database.new_database(),
        MEDALBOARD_REDIS_URL=broker.url(),
        **s3.new_bucket(),
    )
    site.welcome = site.command("setup").stdout
    site.worker_file = site.command("worker-env").stdout
    return site


@pytest.fixture
def gpu_host(site, tmp_path):
    def gpu_host(home="home", **changes):
        """The site and the arguments of a worker that was given the site's file."""
        lines = [f"MEDALBOARD_{name}={value}\n" for name, value in changes.items()]
        file = tmp_path / f"{home}.env"
        file.write_text(site.worker_file + "".join(lines))
        host = Site(tmp_path / home, DOCKER_HOST=f"unix://{tmp_path}/none")
        return host, "worker", "--name", "gpu-1", "--env-file", file

    return gpu_host


def sql(site, statement):
    with psycopg.connect(site.environment["MEDALBOARD_DATABASE_URL"]) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def refusal_of(host, *arguments):
    done = host.command(*arguments, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def test_setup_can_be_repeated_and_says_how_to_sign_in_and_to_add_a_worker(site):
    assert re.search(r"as operator, with the password \S+", site.welcome)
    assert "medalboard worker-env" in site.welcome
    assert site.command("setup").stdout.splitlines()[0] == site.welcome.splitlines()[0]
    sizes = sql(site, "SELECT cpus, memory_mb, disk_mb FROM entries_track WHERE id = 'local'")
    assert sizes == [(2, 4096, 10240)]


def test_uploads_are_graded_whatever_happens_to_redis(site, broker, tmp_path):
    address = f"127.0.0.1:{services.free_port()}"
    site.url = f"http://{address}"
    grading, sweeping = tmp_path / "grading", tmp_path / "sweeping"
    broker.kill()
    with (
        running(site, "service", "web", "--bind", address),
        running(site, "service", "grader", MEDALBOARD_HEALTH_FILE=str(grading)),
        running(site, "service", "beat", MEDALBOARD_HEALTH_FILE=str(sweeping)),
    ):
        wait_for(sweeping.exists, "the sweep to work without a broker")
        wait_for(lambda: _answers(site), "the web server")
        sample = requests.get(f"{site.url}/competitions/{WINE}/data/sample_submission.csv").content
        runs = [site.submit(WINE, sample)]
        assert not grading.exists()

        broker.start()
        wait_for(grading.exists, "the grader to connect")
        broker.process.send_signal(signal.SIGSTOP)
        runs.append(site.submit(WINE, sample))
        broker.kill()
        broker.start()
        site.ended(runs[-1])

        broker.client().flushall()
        runs.append(site.submit(WINE, sample))
        scores = [site.ended(run)["score"] for run in runs]
        assert scores == [site.get(f"competitions/{WINE}/")["sample_score"]] * 3


def test_beat_sends_periodic_tasks(site, broker):
    code = (
        "from django.core.management import call_command; from webapp.celery import app;"
        "app.conf.beat_schedule['tick'] = {'task': 'tick', 'schedule': 1}; call_command('beat')"
    )
    command = [sys.executable, "-m", "django", "shell", "--settings=webapp.settings", "-c", code]
    with subprocess.Popen(command, env=site.environment) as beat, broker.client() as client:
        try:
            wait_for(lambda: b'"task": "tick"' in b"".join(client.lrange("data", 0, -1)), "a tick")
        finally:
            beat.terminate()


def _answers(site):
    try:
        return requests.get(f"{site.url}/healthz").ok
    except requests.ConnectionError:
        return False


def test_a_worker_waits_for_the_services_and_changes_nothing_of_the_sites(
    site, gpu_host, database, broker
):
    sql(site, "DELETE FROM entries_track WHERE id = 'paper-100h'")
    database.kill()
    broker.kill()
    with running(*gpu_host()) as worker:
        worker.wait_to_say("Waiting for the database")
        database.start()
        worker.wait_to_say("Waiting for Redis")
        broker.start()
        worker.wait_to_say("Worker gpu-1")
        assert sql(site, "SELECT id FROM entries_track WHERE id = 'paper-100h'") == []

        assert "Another host is working as gpu-1" in refusal_of(*gpu_host("another"))

        database.kill()
        database.start()
        [(back,)] = sql(site, "SELECT now()")
        heard = f"SELECT 1 FROM workers_worker WHERE seen_at > '{back}'"
        wait_for(lambda: sql(site, heard), "a heartbeat after the restart")
    assert worker.process.returncode == 0

    with running(*gpu_host("another")) as successor:
        successor.wait_to_say("Worker gpu-1")
        sql(site, "INSERT INTO django_migrations VALUES (9999, 'workers', '9999_next', now())")
        try:
            assert successor.process.wait(120) == 1
            successor.wait_to_say("The site runs a later release")
        finally:
            sql(site, "DELETE FROM django_migrations WHERE id = 9999")


def test_a_worker_does_not_set_up_an_empty_database(gpu_host, database):
    url = database.new_database()
    with running(*gpu_host(DATABASE_URL=url)) as worker:
        worker.wait_to_say("not set up yet")
    with psycopg.connect(url) as connection:
        assert not connection.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount


def test_a_worker_of_a_later_release_is_refused(site, gpu_host):
    rename = "UPDATE django_migrations SET app = '{}' WHERE name = '0003_joining'"
    sql(site, rename.format("auth"))
    try:
        assert "lacks the migration workers.0003_joining" in refusal_of(*gpu_host())
    finally:
        sql(site, rename.format("workers"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ENCRYPTION_KEY": ""}, "MEDALBOARD_ENCRYPTION_KEY is not the site's"),
        ({"REDIS_URL": ""}, "needs the site's MEDALBOARD_REDIS_URL"),
        (
            dict.fromkeys(["S3_BUCKET", "S3_ENDPOINT", "S3_ACCESS_KEY", "S3_SECRET_KEY"], ""),
            "needs the site's MEDALBOARD_S3_BUCKET",
        ),
    ],
)
def test_a_worker_that_lacks_something_is_told_what(gpu_host, changes, words):
    assert words in refusal_of(*gpu_host(**changes))


def test_a_worker_on_the_sites_own_home_needs_no_redis(site, tmp_path):
    alone = {"MEDALBOARD_REDIS_URL": "", "DOCKER_HOST": f"unix://{tmp_path}/none"}
    with running(site, "worker", "--name", "beside", **alone) as worker:
        worker.wait_to_say("Worker beside")
