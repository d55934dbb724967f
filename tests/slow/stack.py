"""compose.yaml on a server, and a GPU host beside it: two network namespaces and one cable.

Neither has a route to anywhere else, and each has an engine of its own.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests import needs
from tests.site import wait_for

HOST = "board.test"
SERVER, GPU_HOST = "10.77.0.1", "10.77.0.2"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


class Stack:
    def __enter__(self):
        for program in ("dockerd", "docker-compose", "ip", "iptables", "weed", "caddy", "busybox"):
            needs.program(program)
        if os.geteuid() != 0:
            needs.lacking("only root can make a network namespace")
        self.folder = Path(tempfile.mkdtemp(prefix="mb.", dir="/tmp"))
        self.checkout = self.folder / "checkout"
        self.server, self.gpu_host = f"{self.folder.name}-server", f"{self.folder.name}-gpu"
        self.gpu_engine = f"unix://{self.folder}/g/d.sock"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "DOCKER_HOST": f"unix://{self.folder}/s/d.sock",
            "DOCKER_BUILDKIT": "0",
        }
        with ExitStack() as self._undo:
            self._undo.callback(shutil.rmtree, self.folder)
            self._connect()
            self._start_engines()
            self._configure()
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, *_):
        with self._undo:
            print(self.compose("logs", "--tail=60"))  # shown when the test fails
            self.compose("down", "--timeout=1")

    def compose(self, *arguments, **options):
        return run("docker-compose", *arguments, cwd=self.checkout, env=self.environment, **options)

    def medalboard(self, *arguments):
        return self.compose("exec", "-T", "web", "medalboard", *arguments)

    @contextmanager
    def on_the_gpu_host(self):
        """This thread's sockets, and the processes that it starts, are there."""
        with (
            Path("/proc/thread-self/ns/net").open() as home,
            Path("/run/netns", self.gpu_host).open() as there,
        ):
            assert ctypes.CDLL(None).setns(there.fileno(), 0) == 0
            try:
                yield
            finally:
                ctypes.CDLL(None).setns(home.fileno(), 0)

    def _connect(self):
        for name in (self.server, self.gpu_host):
            run("ip", "netns", "add", name)
            self._undo.callback(run, "ip", "netns", "delete", name)
        other_end = ("peer", "name", "cable", "netns", self.gpu_host)
        run("ip", "-n", self.server, "link", "add", "cable", "type", "veth", *other_end)
        for name, address in ((self.server, SERVER), (self.gpu_host, GPU_HOST)):
            run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "cable")
            for link in ("lo", "cable"):
                run("ip", "-n", name, "link", "set", link, "up")

    def _start_engines(self):
        control, folder = needs.REPOSITORY / ".ci" / "engine", self.folder / "s"
        self._undo.callback(run, control, "stop", self.folder / "g")
        run("nsenter", f"--net=/run/netns/{self.gpu_host}", control, "start", self.folder / "g")

        # Unlike those of .ci/engine, this one makes networks.
        folder.mkdir()
        command = ["nsenter", f"--net=/run/netns/{self.server}", "dockerd"]
        command += [f"--host=unix://{folder}/d.sock", f"--pidfile={folder}/pid"]
        command += [f"--data-root={folder}/data", f"--exec-root={folder}/exec"]
        with (folder / "log").open("w") as log:
            engine = subprocess.Popen(command, stdout=log, stderr=log)
        self._undo.callback(engine.wait)
        self._undo.callback(engine.terminate)
        wait_for(lambda: (folder / "d.sock").exists() or engine.poll(), "the server's engine")
        run("docker", "version", env=self.environment)

    def _configure(self):
        self.copy_checkout()
        configure = self.checkout / "deploy" / "configure"
        run(configure, HOST, "--workers-address", SERVER, "--authority", "internal")
        engine = {"DOCKER_HOST": self.environment["DOCKER_HOST"]}
        images = run(Path(__file__).with_name("stack-images"), env=os.environ | engine)
        with (self.checkout / ".env").open("a") as variables:
            variables.write(f"{images}MLEBENCH_DIR={needs.shared('mlebench')}\n")

    def copy_checkout(self):
        names = run("git", "ls-files", "-co", "--exclude-standard", "-z", cwd=needs.REPOSITORY)
        for name in names.split("\0")[:-1]:
            if (needs.REPOSITORY / name).is_file():
                (self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(needs.REPOSITORY / name, self.checkout / name)
