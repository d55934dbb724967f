"""Clients that stall hold up no one else, under `serve` and behind the Compose stack's proxy."""

import socket
import sys
from contextlib import ExitStack, closing

import pytest
import requests

from tests import services
from tests.site import Site, wait_for
from tests.uploaders import PausedUpload, connect

WINE = "starter-wine"
STALLED = 40  # several times the requests that are served at once
PATIENCE_SECONDS = 120  # only keeps a broken test from hanging

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def site(tmp_path_factory, first_started_home):
    home = tmp_path_factory.mktemp("slow") / "home"
    few = {"MEDALBOARD_WEB_PROCESSES": "1", "MEDALBOARD_WEB_THREADS": "2"}
    with Site(home, copy_of=first_started_home, **few).running("--no-worker") as site:
        sample = f"{site.url}/competitions/{WINE}/data/sample_submission.csv"
        site.sample = requests.get(sample).content
        yield site


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield stack


def assert_others_are_served(site, port):
    for path in ("/healthz", "/suites/starter/", "/api/v1/suites/starter/leaderboard/"):
        assert requests.get(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE_SECONDS).ok
    assert site.ended(site.submit(WINE, site.sample))["score"] is not None


def database_connections(site):
    _, process = site.processes("web server")
    to_sqlite = [each for each in process.open_files() if each.path.endswith("site.sqlite3-wal")]
    to_postgresql = [each for each in process.net_connections() if each.laddr.port != site.port]
    return len(to_sqlite + to_postgresql)


@pytest.mark.parametrize("is_proxied", [False, True], ids=["directly", "behind Caddy"])
def test_stalled_uploads_hold_up_no_one_and_then_succeed(site, opened, is_proxied):
    port = opened.enter_context(services.Caddy(site.port)).port if is_proxied else site.port
    uploads = [
        PausedUpload(opened.enter_context(closing(connect(port))), site.token, WINE, site.sample)
        for _ in range(STALLED)
    ]
    assert_others_are_served(site, port)
    assert 0 < database_connections(site) <= 3

    replies = [each.finish() for each in uploads]
    assert {status for status, _ in replies} == {201}
    scores = {site.ended(run["id"])["score"] for _, run in replies}
    assert scores == {site.get(f"competitions/{WINE}/")["sample_score"]}


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost: 127.0",
        b"POST /api/v1/entries/ HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer TOKEN\r\n"
        b"Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{",
        b"GET /static/plotly.min.js HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" * 3,
    ],
    ids=["before a request", "in its headers", "in its JSON", "in a download"],
)
def test_no_other_stall_holds_anyone_up(site, opened, sent):
    assert requests.head(f"{site.url}/static/plotly.min.js").ok
    for _ in range(STALLED):
        client = opened.enter_context(socket.create_connection(("127.0.0.1", site.port)))
        client.sendall(sent.replace(b"TOKEN", site.token.encode()))
    assert_others_are_served(site, site.port)


def test_an_upload_is_refused_before_it_has_been_sent(site):
    with closing(connect(site.port)) as connection:
        assert PausedUpload(connection, "wrong", WINE, site.sample).reply()[0] == 401


def test_a_body_that_breaks_off_is_refused_and_makes_nothing(site):
    runs = site.get("runs/")["count"]
    with closing(connect(site.port)) as connection:
        upload = PausedUpload(connection, site.token, WINE, site.sample)
        connection.sock.shutdown(socket.SHUT_WR)
        status, reply = upload.reply()
    assert (status, reply["detail"]) == (400, "The request's body was cut short. Send it again.")
    assert site.get("runs/")["count"] == runs
    assert " ERROR " not in site.output


def test_a_client_that_stays_silent_is_let_go(site, tmp_path, opened):
    (tmp_path / "gunicorn.conf.py").write_text(
        "from webapp.operations import web_server\nweb_server.SILENCE_SECONDS = 1\n"
    )
    port = services.free_port()
    environment = site.environment | {"GUNICORN_CMD_ARGS": f"-c {tmp_path}/gunicorn.conf.py"}
    command = [sys.executable, "-m", "medalboard", "service", "web", "--bind", f"127.0.0.1:{port}"]
    web = opened.enter_context(services.Program(tmp_path / "web", command, environment))
    wait_for(lambda: services.is_listening(port), "the web server")

    client = opened.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS))
    client.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0")
    upload = PausedUpload(
        opened.enter_context(closing(connect(port))), site.token, WINE, site.sample
    )
    assert (upload.reply()[0], client.recv(1)) == (400, b"")
    assert " ERROR " not in web.output
