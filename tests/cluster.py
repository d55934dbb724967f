"""The full stack on loopback, from the real commands: a site's services, and hosts that join it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import docker
import requests

from tests import images, needs, services
from tests.services import Program
from tests.site import Site, wait_for

SERVICES = ("web", "grader", "inspector", "beat")
CHUNK_BYTES = 256 * 1024
# Covers each folder before `--` with an empty one, and becomes the command after it.
HIDING = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'


class Host:
    """A worker and its engine. Neither can see the folders in `hidden`."""

    def __init__(self, folder, hidden):
        self.name, self.folder, self.home = folder.name, folder, folder / "home"
        self.apart = [needs.program("unshare"), "--mount", "sh", "-c", HIDING, "sh", *hidden, "--"]
        self.address = f"unix://{folder}/engine/d.sock"

    def __enter__(self):
        self._control_engine("start")
        self.engine = docker.DockerClient(self.address)
        return self

    def __exit__(self, *_):
        with suppress(docker.errors.DockerException, OSError):  # or each would get 10 s to end
            for container in self.engine.containers.list(ignore_removed=True):
                container.kill()
        self.engine.close()
        self._control_engine("stop")

    def _control_engine(self, action):
        script = needs.REPOSITORY / ".ci" / "engine"
        subprocess.run([*self.apart, script, action, self.folder / "engine"], check=True)


class Cluster(Site):
    """`parts` has everything that can be killed and started, by name."""

    def __init__(self, folder, *, hosts, **variables):
        super().__init__(folder / "site" / "home", **variables)
        self.folder, self.parts, self.hosts = folder, {}, {}
        self._names = hosts
        self.environment.pop("DOCKER_HOST", None)
        self.port = services.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        for name in ("site", *hosts):
            (folder / name).mkdir()

    def bring_up(self, stack):
        outside = dict(self.environment)
        postgresql = self.parts["postgresql"] = stack.enter_context(services.PostgreSQL())
        redis = self.parts["redis"] = stack.enter_context(services.Redis())
        self.s3 = stack.enter_context(services.S3())
        self.environment |= self.s3.new_bucket()
        self.environment["MEDALBOARD_DATABASE_URL"] = postgresql.new_database()
        self.environment["MEDALBOARD_REDIS_URL"] = redis.url()
        self.command("setup")
        for name in SERVICES:
            command = [*self.program, "service", name, "--bind", f"127.0.0.1:{self.port}"]
            self._run(stack, name, command, self.environment)
        for name in self._names:
            self._join(stack, name, outside)
        self.wait_until_ready()

    def _join(self, stack, name, environment):
        others = [self.folder / other for other in ("site", *self._names) if other != name]
        host = self.hosts[name] = stack.enter_context(Host(self.folder / name, others))
        secrets = host.folder / "worker.env"
        secrets.touch(mode=0o600)
        secrets.write_text(self.command("worker-env").stdout)
        command = [*host.apart, *self.program, "worker", "--name", name, "--env-file", secrets]
        own = {"MEDALBOARD_HOME": str(host.home), "DOCKER_HOST": host.address}
        self._run(stack, name, command, environment | own)

    def _run(self, stack, name, command, environment):
        program = Program(self.folder / "logs" / name, command, environment)
        self.parts[name] = stack.enter_context(program)

    def wait_until_ready(self):
        def is_ready():
            for name, part in self.parts.items():
                assert part.process.poll() is None, f"{name} has stopped"
            with suppress(requests.ConnectionError):
                if requests.get(f"{self.url}/readyz", timeout=120).ok:
                    workers = self.get("workers/")["results"]
                    return [each["status"] for each in workers] == ["ready"] * len(self.hosts)
            return False

        wait_for(is_ready, "the site and its workers")

    def flush_redis(self):
        with self.parts["redis"].client() as client:
            client.flushall()

    def push_agent(self, script):
        """Built on the first host, then taken off it, and sent in chunks."""
        engine = next(iter(self.hosts.values())).engine
        image = images.build_script_agent(engine, script)
        archive = images.save(image, self.folder / "agent.tar").read_bytes()
        engine.images.remove(image.id)
        upload = self.api("POST", "uploads/", json={"size": len(archive)})["id"]
        for offset in range(0, len(archive), CHUNK_BYTES):
            chunk = archive[offset : offset + CHUNK_BYTES]
            self.api("PATCH", f"uploads/{upload}/?offset={offset}", data=chunk)
        agent = self.api("POST", "agents/", json={"name": "agent", "upload": upload})["id"]
        wait_for(lambda: self.get(f"agents/{agent}/")["state"] != "checking", "the image's check")
        checked = self.get(f"agents/{agent}/")
        assert checked["state"] == "ready", checked["reason"]
        return agent

    @property
    def output(self):
        programs = {name: part for name, part in self.parts.items() if isinstance(part, Program)}
        return "".join(f"--- {name}\n{part.output}" for name, part in programs.items())


@contextmanager
def running_cluster(*, hosts=(), log=None, **variables):
    """At the end, all that its programs printed is written to the file `log`, or else printed."""
    if hosts and os.geteuid() != 0:
        needs.lacking("only root can start an engine")
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="mb."))  # short, since it holds Unix sockets
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        cluster = Cluster(folder, hosts=hosts, **variables)
        stack.callback(
            lambda: Path(log).write_text(cluster.output) if log else print(cluster.output)
        )
        cluster.bring_up(stack)
        yield cluster
