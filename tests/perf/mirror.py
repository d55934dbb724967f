"""A cached 1 GB file through the relay, beside a plain file server: python -m tests.perf.mirror"""

import http.client
import multiprocessing
import os
import socketserver
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import graders
from benchmark.sandbox.access import HUB_PATH, Access, Network
from benchmark.sandbox.gateway.server import Gateway
from benchmark.sandbox.mirror_rules import Rules
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace, gateway_dir
from tests.gateways import relayed
from tests.mirror_sources import MODEL, FakeSources, sha256
from tests.perf.report import report

SIZE = 10**9
ROUNDS = 7
PATH = f"{HUB_PATH}/{MODEL}/resolve/main/model.safetensors"


def serve_mirror(ready, root, rules):
    with Gateway(root, graders.validate, lambda _: Access(Network.MIRROR, mirror=rules)) as gateway:
        ready.put(None)
        gateway.serve_forever()


def serve_plain(ready, root, file):
    """It does the least that a server can: one header, and sendfile."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline() != b"\r\n":
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % SIZE)
            with file.open("rb") as opened:
                self.connection.sendfile(opened)

    with socketserver.UnixStreamServer(str(gateway_dir(root) / protocol.SOCKET), Handler) as server:
        ready.put(None)
        server.serve_forever()


def serve_relay(ready, root):
    space = Workspace(root, "medalboard-benchmark")
    space.folder.mkdir()
    with relayed(space) as port:
        ready.put(port)
        threading.Event().wait()


@contextmanager
def process(target, *arguments):
    context = multiprocessing.get_context("spawn")
    ready = context.Queue()
    child = context.Process(target=target, args=(ready, *arguments))
    child.start()
    try:
        yield ready.get(timeout=120)
    finally:
        child.kill()
        child.join()


def megabytes_per_second(port):
    started, block, count = time.perf_counter(), bytearray(2**20), 0
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", PATH)
        response = connection.getresponse()
        while length := response.readinto(block):
            count += length
    assert (response.status, count) == (200, SIZE)
    return SIZE / 1e6 / (time.perf_counter() - started)


def measure():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        source = stack.enter_context(FakeSources())
        weights = os.urandom(SIZE)
        source.commit(MODEL, {"model.safetensors": weights})
        cached = folder / "mirror/mirror/files" / f"sha256-{sha256(weights)}"
        servers = {"mirror": (serve_mirror, Rules(time.time(), hub=source.hub))}
        servers["plain"] = (serve_plain, cached)
        ports = []
        for name, (serve, argument) in servers.items():
            stack.enter_context(process(serve, folder / name, argument))
            ports.append(stack.enter_context(process(serve_relay, folder / name)))
        megabytes_per_second(ports[0])
        # They take turns, so that a busy spell does not fall on one alone.
        rounds = [[*map(megabytes_per_second, ports)] for _ in range(ROUNDS)]
        assert len(source.paths("/files/")) == 1
    ours, plain = map(statistics.median, zip(*rounds, strict=True))
    speeds = f"{ours:,.0f} MB/s, against {plain:,.0f} ({ours / plain:.2f}×)"
    yield "A cached 1 GB file", speeds, "≥ 0.5× a plain file server", ours >= plain / 2


if __name__ == "__main__":
    sys.exit(report(measure()))
