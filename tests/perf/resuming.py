"""A large upload that is cut and resumed: python -m tests.perf.resuming local|s3"""

import argparse
import hashlib
import http.client
import random
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import requests

from tests import services
from tests.cluster import Program
from tests.perf import ledger
from tests.perf.report import report
from tests.site import Site, wait_for

MIB = 1024**2
CHUNK_BYTES = 64 * MIB
# By how far the upload has come. The kill is early, since a restart would hide a leak before it.
CUTS = {0.1: "server killed", 0.4: "connection cut", 0.6: "reply lost", 0.8: "connection cut"}
WARM_AT = 0.25


class Source:
    """Bytes that cannot be compressed, and that differ in every MiB, with no file behind them."""

    def __init__(self, size):
        self.size, self._noise = size, random.Random(0).randbytes(MIB)

    def blocks(self, start, end):
        for offset in range(start, min(end, self.size), MIB):
            yield offset.to_bytes(8) + self._noise[8:]

    def sha256(self):
        digest = hashlib.sha256()
        for block in self.blocks(0, self.size):
            digest.update(block)
        return digest.hexdigest()


class Upload:
    def __init__(self, site, web, source):
        self.site, self.web, self.source = site, web, source
        self.token = site.command("token", "entrant").stdout.strip()
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.start_server()
        begun = self._ask("POST", "", json={"size": source.size})
        self.pk, self.offset, self.sent, self.cuts = begun["id"], 0, 0, []

    def start_server(self):
        def answers():
            with suppress(requests.ConnectionError):
                return requests.get(f"{self.site.url}/healthz", timeout=120).ok

        self.web.start()
        wait_for(answers, "the web server")

    def send_all(self):
        cuts = dict(CUTS)
        while self.offset < self.source.size:
            due = [share for share in cuts if share * self.source.size <= self.offset]
            cut = cuts.pop(due[0]) if due else None
            self._send_chunk(cut)
            self.cuts += [cut] if cut else []
            self.offset = self._ask("GET", f"{self.pk}/")["offset"]

    def _send_chunk(self, cut):
        length = min(CHUNK_BYTES, self.source.size - self.offset)
        sent = length // 2 if cut in ("server killed", "connection cut") else length
        path = f"/api/v1/uploads/{self.pk}/?offset={self.offset}"
        body = self.source.blocks(self.offset, self.offset + sent)
        with closing(http.client.HTTPConnection("127.0.0.1", self.site.port, 600)) as connection:
            self.sent += sent
            # A chunk whose reply was lost may land meanwhile, and this one is then refused.
            with suppress(ConnectionError):
                headers = {**self.headers, "Content-Length": str(length)}
                connection.request("PATCH", path, body, headers)
                if cut == "server killed":
                    self.web.kill()
                    self.start_server()
                elif not cut:
                    response = connection.getresponse()
                    assert response.status in (200, 409), response.read()
        assert self.sent <= self.source.size + 10 * CHUNK_BYTES, "the upload is getting nowhere"

    def _ask(self, method, path, **options):
        url = f"{self.site.url}/api/v1/uploads/{path}"
        response = requests.request(method, url, headers=self.headers, timeout=600, **options)
        assert response.ok, response.text
        return response.json()


def resident_mib(program):
    with suppress(psutil.NoSuchProcess):
        main = psutil.Process(program.process.pid)
        return sum(each.memory_info().rss for each in (main, *main.children())) / MIB
    return 0


def measure(upload):
    done, samples, size = threading.Event(), [], upload.source.size

    def watch():
        while not done.wait(0.05):
            samples.append((upload.offset / size, resident_mib(upload.web)))

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    upload.send_all()
    seconds = time.perf_counter() - started
    done.set()
    early = max(mib for share, mib in samples if share <= WARM_AT)
    peak = max(mib for _, mib in samples)
    yield "Size, and time to send it", f"{size / 1024**3:g} GiB, {seconds:.0f} s"
    yield "Cuts", ", ".join(upload.cuts), len(CUTS), len(upload.cuts) == len(CUTS)
    yield "Sent again", f"{(upload.sent - size) // MIB} MiB"
    yield "The web server's peak memory in the first quarter", f"{early:.0f} MiB"
    is_flat = peak - early < CHUNK_BYTES / MIB
    yield "Its peak over the whole upload", f"{peak:.0f} MiB", "< 64 MiB more", is_flat
    is_same = ledger.ask(upload.site, ledger.sha256_of_upload, upload.pk) == upload.source.sha256()
    yield "The stored bytes' SHA-256", "equal" if is_same else "different", "equal", is_same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("storage", choices=("local", "s3"))
    parser.add_argument("--mib", type=int, default=5 * 1024, help="at least 512")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bucket = stack.enter_context(services.S3()).new_bucket() if options.storage == "s3" else {}
        site = Site(folder / "home", **bucket)
        site.port = services.free_port()
        site.url = f"http://127.0.0.1:{site.port}"
        command = [*site.program, "service", "web", "--bind", f"127.0.0.1:{site.port}"]
        web = Program(folder / "web", command, site.environment)
        stack.callback(web.kill)
        return report(list(measure(Upload(site, web, Source(options.mib * MIB)))))


if __name__ == "__main__":
    raise SystemExit(main())
