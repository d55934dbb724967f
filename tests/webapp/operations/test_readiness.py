import shutil
import socket
import threading

import pytest

from webapp.core import schema
from webapp.core.tasks import broker
from webapp.operations import readiness

READY = {"database": "ok", "broker": "ok", "storage": "ok"}


@pytest.fixture(autouse=True)
def _fresh_parts(monkeypatch):
    parts = [readiness.ServiceProbe(part.name, part._probe) for part in readiness.PROBES]
    monkeypatch.setattr(readiness, "PROBES", parts)
    monkeypatch.setattr(readiness, "TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(readiness, "FRESH_SECONDS", 0)


def test_a_working_site_is_ready_under_any_name(client):
    reply = client.get("/readyz", headers={"Host": "10.0.0.7:8000"})
    assert (reply.status_code, reply.json()) == (200, {"status": "ok", "parts": READY})
    assert "no-store" in reply["Cache-Control"]
    assert client.post("/readyz").status_code == 405


def test_a_dead_broker_is_named_without_its_address_until_it_is_back(client, settings, redis):
    settings.REDIS_URL = redis.url()
    redis.kill()
    reply = client.get("/readyz")
    assert reply.status_code == 503
    assert reply.json() == {"status": "unavailable", "parts": READY | {"broker": "failing"}}
    redis.start()
    assert client.get("/readyz").status_code == 200


def test_a_broker_that_takes_no_writes_is_not_ready(client, settings, redis):
    settings.REDIS_URL = redis.url()
    redis.client().config_set("maxmemory", 1)
    assert client.get("/readyz").json()["parts"]["broker"] == "failing"


def test_a_missing_folder_of_files_is_named(client, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    shutil.rmtree(tmp_path)
    assert client.get("/readyz").json()["parts"] == READY | {"storage": "failing"}


def test_a_release_that_is_ahead_of_its_database_is_not_ready(client, monkeypatch):
    newer = schema.known_migrations() | {("entries", "9999_next")}
    monkeypatch.setattr(schema, "known_migrations", lambda: newer)
    assert client.get("/readyz").json()["parts"] == READY | {"database": "not migrated"}


def test_a_hanging_service_holds_no_reply_and_gets_one_connection(client, settings, monkeypatch):
    monkeypatch.setattr(readiness, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(broker, "PROBE_TIMEOUT_SECONDS", 600)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        settings.REDIS_URL = f"redis://127.0.0.1:{mute.getsockname()[1]}"
        answers = {client.get("/readyz").json()["parts"]["broker"] for _ in range(20)}
        assert answers == {"not answering"}
        with mute.accept()[0]:
            mute.setblocking(False)
            with pytest.raises(BlockingIOError):
                mute.accept()


def test_hammering_asks_each_service_once(monkeypatch):
    asked = []
    monkeypatch.setattr(readiness, "FRESH_SECONDS", 600)
    monkeypatch.setattr(
        readiness, "PROBES", [readiness.ServiceProbe("any", lambda: asked.append(1))]
    )
    callers = [threading.Thread(target=readiness.service_states) for _ in range(50)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert asked == [1]
