import io
import threading
from concurrent.futures import ThreadPoolExecutor

from django.core.files.base import ContentFile

from tests.site import wait_for
from webapp.core.storage import files
from webapp.operations.web_server import limit_concurrency


def test_large_files_are_stored_in_turn_and_small_uploads_pass_them(monkeypatch):
    received, copying, copied = [], [], threading.Event()

    def save(name, file):
        if file.size > files.LONG_COPY_BYTES:
            copying.append(name)
            copied.wait()
        return name

    def store(environ, start_response):
        body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
        received.append(body)
        with files.store_file(ContentFile(body), "archives"):
            return [body]

    monkeypatch.setattr(files, "LONG_COPY_BYTES", 5)
    monkeypatch.setattr(files.default_storage, "save", save)
    site = limit_concurrency(store, at_once=1)

    with ThreadPoolExecutor(3) as threads:

        def send(body):
            environ = {"CONTENT_LENGTH": len(body), "wsgi.input": io.BytesIO(body)}
            return threads.submit(site, environ, None)

        try:
            large = [send(b"a large one"), send(b"another")]
            wait_for(lambda: copying and len(received) == 2, "both large files", seconds=60)
            assert send(b"small").result(60) == [b"small"]
            assert len(copying) == 1
        finally:
            copied.set()
    assert [each.result() for each in large] == [[b"a large one"], [b"another"]]
