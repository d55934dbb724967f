"""A real `medalboard serve`, driven from outside as a user would."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import requests

from tests import needs
from tests.site_databases import database_variables

FINAL_STATES = ("finished", "failed", "cancelled")
# As `python -m django`, which spends a fifth of an import or a migration on collecting garbage.
DJANGO = "import gc, runpy; gc.set_threshold(50_000); runpy.run_module('django', None, '__main__')"


def wait_for(condition, what, seconds=180, longest_pause=0.5):
    """The limit only keeps a broken test from hanging; it measures nothing."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Gave up waiting for {what}"
        time.sleep(min(0.05 + waited / 10, longest_pause))  # asking slows what is awaited
    return value


def alive(processes):
    found = []
    for process in processes:
        try:
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except psutil.NoSuchProcess:
            continue
    return found


class Site:
    def __init__(self, home, *, copy_of=None, program=None, **variables):
        if copy_of:
            shutil.copytree(copy_of, home, ignore=shutil.ignore_patterns("*.sock"))
        self.home = Path(home)
        self.program = program or [sys.executable, "-m", "medalboard"]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("MEDALBOARD_", "DJANGO_"))
        }
        database = database_variables(home, copy_of)
        self.environment = {**inherited, "MEDALBOARD_HOME": str(home), **database, **variables}
        self.process = None
        self._token = None

    def command(self, *arguments, check=True):
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            env=self.environment,
            cwd=self.home.parent,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def create(self, model, **fields):
        """A row that an operator would add at /admin/."""
        self.shell(f"{model}.objects.create(**{fields!r})")

    def shell(self, code):
        shell = [sys.executable, "-P", "-c", DJANGO, "shell", "--settings=webapp.settings"]
        # Celery imports from the working directory, which could hold another release.
        options = {"env": self.environment, "cwd": self.home.parent, "text": True}
        return subprocess.check_output([*shell, "-c", code], **options)

    def offer_model(self, url, name, *, api="openai", key="sk-the-owners-own-key"):
        base_url = f"{url}/v1" if api == "openai" else url
        lab = f"lab-{api}"
        self.create("Provider", id=lab, title=lab.title(), api=api, base_url=base_url)
        self.create("OfferedModel", provider_id=lab, name=name, input_price=2, output_price=10)
        self.api("PUT", f"providers/{lab}/key/", json={"key": key})

    @contextmanager
    def worker(self, name):
        command = [*self.program, "worker", "--name", name, "--stop-runs"]
        with subprocess.Popen(command, env=self.environment, cwd=self.home.parent) as process:
            try:
                yield process
            finally:
                process.terminate()

    def import_real_data(self):
        checkout, data = needs.shared("mlebench/checkout"), needs.shared("mlebench/data")
        return self.command("import", checkout, "--data-dir", data)

    def start(self, *arguments):
        needs.integration("a served site")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._output = self.home.with_suffix(".log")
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*self.program, "serve", "--port", str(self.port), *arguments],
                env=self.environment,
                cwd=self.home.parent,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        wait_for(lambda: "Ctrl-C" in self.output or self.process.poll() is not None, "the site")
        assert self.process.poll() is None, self.output

    def processes(self, name):
        family = psutil.Process(self.process.pid).children(recursive=True)
        return [each for each in family if each.name() == name]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(120)

    @contextmanager
    def running(self, *arguments, stop_runs=True):
        """By default a test leaves no container behind."""
        try:
            self.start(*arguments, *["--stop-runs"] * stop_runs)
            yield self
        finally:
            if self.process:
                self.stop()
                print(self.output)  # shown when the test fails

    @property
    def output(self):
        return self._output.read_text()

    @property
    def token(self):
        self._token = self._token or self.command("token", "tester", "--staff").stdout.strip()
        return self._token

    def api(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}/api/v1/{path}"
        response = requests.request(method, url, headers=headers, timeout=120, **options)
        assert response.ok, response.text
        is_json = response.headers.get("Content-Type") == "application/json"
        return response.json() if is_json else response.text

    def get(self, path):
        return self.api("GET", path)

    def submit(self, competition, content):
        data = {"name": "files", "competition": competition}
        return self.api("POST", "submissions/", data=data, files={"file": content})["id"]

    def launch(self, archive, *, settings=(), **entry):
        with Path(archive).open("rb") as image:
            data = {"name": "agent", **dict(settings)}
            agent = self.api("POST", "agents/", data=data, files={"image": image})
        return self.api("POST", "entries/", json={"agent": agent["id"], **entry})

    def ended(self, run_id):
        wait_for(lambda: self.get(f"runs/{run_id}/")["state"] in FINAL_STATES, f"run {run_id}")
        return self.get(f"runs/{run_id}/")

    def attempts(self, run_id):
        return self.get(f"runs/{run_id}/attempts/")["results"]

    def running_attempt(self, run_id, number):
        def started():
            return [each for each in self.attempts(run_id)[number - 1 :] if each["started_at"]]

        return wait_for(started, f"attempt {number} to start")[0]

    def leftovers(self, engine):
        ours = {"name": f"medalboard-{(self.home / 'site-key').read_text()}-"}
        containers = engine.api.containers(all=True, filters=ours)
        return [each["Names"] for each in containers] + engine.volumes.list(filters=ours)
