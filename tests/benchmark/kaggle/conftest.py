import os
import socket

import pytest

from benchmark.kaggle import api
from tests.kaggle_server import KaggleServer


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A developer's own credentials are never found."""
    home = tmp_path / "home"
    home.mkdir()
    for name in list(os.environ):
        if name.upper().startswith(("KAGGLE_", "XDG_CONFIG")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture(autouse=True)
def reachable(monkeypatch):
    """The addresses that a test may connect to. Any other fails it, before a name is looked up."""
    addresses = set()
    look_up = socket.getaddrinfo

    def guarded(host, port, *arguments, **options):
        if (host, port) not in addresses:
            pytest.fail(f"A test tried to reach {host}:{port}, which is not the stand-in.")
        return look_up(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    return addresses


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(api, "sleep", waits.append)
    return waits


@pytest.fixture
def kaggle(home, reachable, waits, monkeypatch):
    with KaggleServer() as server:
        reachable.update(("127.0.0.1", port) for port in server.ports)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
