"""Real servers on loopback, which can be killed and started again."""

import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

import psutil

from tests import needs
from tests.site import alive, wait_for
from tests.site_databases import create_database

NOBODY = 65534


def free_port():
    """Below the range that outgoing connections take, so that it stays free across a restart."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", random.randrange(12000, 32000))) as probe,
        ):
            return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Server:
    user = environment = None

    def __enter__(self):
        self.port, self.process = free_port(), None
        self.folder = Path(tempfile.mkdtemp(prefix=f"mb-{type(self).__name__.lower()}-"))
        with ExitStack() as undo:
            undo.callback(self.__exit__)
            self.create()
            self.start()
            undo.pop_all()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def create(self):
        """Whatever must be on disk before the first start."""

    def start(self):
        needs.integration("a server")
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                list(map(str, self.command())),
                cwd=self.folder,
                user=self.user,
                env=self.environment,
                start_new_session=True,  # as under `serve`: Ctrl-C reaches us, and we stop it
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        wait_for(lambda: self.process.poll() is not None or self.answers(), type(self).__name__)
        assert self.process.poll() is None, log.read_text()[-3000:]

    def kill(self):
        """As a power cut would."""
        if self.process is None or self.process.poll() is not None:
            return
        main = psutil.Process(self.process.pid)
        main.suspend()  # so that it starts no further child
        family = [*main.children(recursive=True), main]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_for(lambda: not alive(family), "a server's processes to end")


class Program(Server):
    """A command of ours, which can be killed with all of its children and started again."""

    def __init__(self, folder, command, environment):
        self.folder, self._command, self.environment = folder, command, environment
        self.process = None
        folder.mkdir(parents=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def command(self):
        return self._command

    def answers(self):
        return True

    @property
    def output(self):
        return (self.folder / "log").read_text()


class PostgreSQL(Server):
    user = NOBODY if os.geteuid() == 0 else None  # it refuses to run as root

    def __init__(self, **settings):
        self.settings = {"max_connections": 300, **settings}

    def create(self):
        if self.user:
            os.chown(self.folder, self.user, -1)
        initdb = [needs.program("initdb"), "-D", "data", "-U", "medalboard", "-A", "trust"]
        initdb += ["--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        address = ["-h", "127.0.0.1", "-p", self.port, "-k", ""]
        return [needs.program("postgres"), "-D", "data", *address, *options]

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def url(self, database="postgres"):
        return f"postgres://medalboard@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty one."""
        name = f"site_{uuid4().hex}"
        create_database(self.url(), name)
        return self.url(name)


class Redis(Server):
    def command(self):
        return [
            needs.program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--save",
            "",
        ]

    def client(self):
        import redis

        return redis.Redis.from_url(self.url())

    def answers(self):
        import redis

        with suppress(redis.ConnectionError), self.client() as client:
            return client.ping()
        return False

    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"


class S3(Server):
    """SeaweedFS, which checks signatures as S3 does."""

    access_key, secret_key = "medalboard", "the-secret-of-the-test-bucket"

    def create(self):
        keys = {"accessKey": self.access_key, "secretKey": self.secret_key}
        site = {
            "name": "site",
            "credentials": [keys],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [site]}))
        self.ports = {"s3.port": self.port, "s3.port.iceberg": 0, "s3.port.grpc": free_port()}
        for part in ("master", "volume", "filer"):
            self.ports |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}

    def command(self):
        return [
            *(needs.program("weed"), "server", f"-dir={self.folder}", "-ip=127.0.0.1"),
            *("-s3", "-s3.config=s3.json", "-master.telemetry=false"),
            *("-volume.max=1000", "-master.volumeSizeLimitMB=2048"),
            *(f"-{name}={port}" for name, port in self.ports.items()),
            *(f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")),
        ]

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            config=Config(retries={"total_max_attempts": 1}),
        )

    def answers(self):
        from botocore.exceptions import BotoCoreError, ClientError

        with suppress(BotoCoreError, ClientError):
            return is_listening(self.port) and bool(self.client().list_buckets())
        return False

    def new_bucket(self):
        """The variables of a site that stores its files in an empty one."""
        name = f"site-{uuid4().hex}"
        self.client().create_bucket(Bucket=name)
        return {
            "MEDALBOARD_S3_BUCKET": name,
            "MEDALBOARD_S3_ENDPOINT": self.endpoint,
            "MEDALBOARD_S3_ACCESS_KEY": self.access_key,
            "MEDALBOARD_S3_SECRET_KEY": self.secret_key,
        }


class Caddy(Server):
    """The proxy of the Compose stack, in front of a site on loopback, without TLS."""

    def __init__(self, site_port):
        self.site_port = site_port

    def create(self):
        text = (needs.REPOSITORY / "deploy/Caddyfile").read_text()
        text = text.replace("web:8000", f"127.0.0.1:{self.site_port}")
        text = text.replace("skip_install_trust", "admin off\n\tdefault_bind 127.0.0.1")
        (self.folder / "Caddyfile").write_text(text)
        address = f"http://127.0.0.1:{self.port}"
        self.environment = {"SITE_HOST": address, "SITE_AUTHORITY": "public", "HOME": self.folder}

    def command(self):
        return [needs.program("caddy"), "run"]

    def answers(self):
        return is_listening(self.port)
