"""The client against servers that misbehave: what it retries, prints, and sends its token to."""

import ipaddress
import os
import pty
import socket
import ssl
import subprocess
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from medalboard.client.connection import Connection, RequestFailed
from medalboard.client.logins import Login, normalize_address
from medalboard.client.uploads import FileSlice, MultipartBody
from medalboard.errors import Refused
from tests.entrant import Entrant
from tests.relay import LOSE_REPLY, Answer, Relay

TOKEN = "mb_of-the-first-site"
ME = Answer(200, {"username": "author", "teams": []})
ENDED = Answer(200, {"id": 7, "state": "finished"})


@pytest.fixture
def server():
    with Relay() as server:
        yield server


@pytest.fixture
def other():
    with Relay() as server:
        yield server


@pytest.fixture
def entrant(tmp_path, server):
    return Entrant(tmp_path, MEDALBOARD_URL=server.url, MEDALBOARD_TOKEN=TOKEN)


@pytest.fixture
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr("medalboard.client.connection.sleep", pauses.append)
    return pauses


def agents(*names, next=None):
    fields = {"state": "ready", "digest": "", "scaffold": "", "model": "", "created_at": ""}
    rows = [{"id": number, "name": name, **fields} for number, name in enumerate(names)]
    return Answer(200, {"results": rows, "next": next})


def tokens_sent_to(server):
    return {each.headers["Authorization"] for each in server.seen}


def test_passing_faults_are_retried_with_one_key_and_longer_pauses(server, pauses):
    throttled = Answer(429, {"detail": "Slow down.", "code": "throttled"}, {"Retry-After": "50"})
    faults = [LOSE_REPLY, *map(Answer, (502, 503, 504, 409)), throttled]
    server.plan("POST", "entries/", *faults, ENDED, ENDED)
    connection = Connection(Login(server.url))
    assert connection.post("entries/", json={})["id"] == 7
    assert len({each.headers["Idempotency-Key"] for each in server.seen}) == 1
    assert (len(pauses), pauses[-1]) == (6, 50)
    assert pauses == sorted(set(pauses))
    connection.post("entries/", json={})
    assert len({each.headers["Idempotency-Key"] for each in server.seen}) == 2


@pytest.mark.parametrize(
    "answer",
    [
        Answer(429, {"detail": "None left.", "code": "try_later"}, {"Retry-After": "3"}),
        Answer(429, b"", {"Retry-After": "7200"}),
        Answer(400, {"detail": "name: It is too long."}),
        Answer(500, b"<h1>Server Error</h1>"),
        Answer(200, b"<h1>Some other site</h1>"),
    ],
)
def test_a_refusal_or_a_quota_is_not_retried(server, pauses, answer):
    server.plan("POST", "entries/", answer, ENDED)
    with pytest.raises(RequestFailed):
        Connection(Login(server.url)).post("entries/", json={})
    assert pauses == []


def test_only_a_watch_waits_without_end_and_a_wrong_address_shows_soon(server, pauses):
    server.plan("GET", "runs/", *[Answer(503)] * 100, ENDED)
    connection = Connection(Login(server.url))
    with pytest.raises(RequestFailed, match="503"):
        connection.get("runs/7/")
    assert 280 < sum(pauses) <= 300
    connection.start_watching()
    assert connection.get("runs/7/")["id"] == 7

    pauses.clear()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        connection = Connection(Login(f"http://127.0.0.1:{unused.getsockname()[1]}"))
        connection.start_watching()
        with pytest.raises(RequestFailed, match=r"cannot be reached \(Connection refused\)"):
            connection.get("runs/7/")
    assert 0 < sum(pauses) <= 4


def test_the_token_follows_no_link_redirect_proxy_or_other_site(entrant, server, other):
    link = f"{other.url}/api/v1/agents/?page=2"
    server.plan("GET", "agents/", agents("first", next=link), agents("second"))
    listed = entrant.json("agent", "list", http_proxy=other.url, no_proxy="", NO_PROXY="")
    assert [each["name"] for each in listed] == ["first", "second"]
    server.plan("GET", "agents/", Answer(302, headers={"Location": link}))
    assert f"redirects to {other.url}." in entrant("agent", "list", status=1).stderr
    assert other.seen == []

    server.plan("GET", "/log/", Answer(302, headers={"Location": f"{other.url}/bucket/log"}))
    server.plan("GET", "runs/7/", ENDED)
    other.plan("GET", "/bucket/log", Answer(200, b"from the store\n"))
    assert entrant("logs", "run-7").stdout == "from the store\n"
    assert "is not used" in entrant("board", "--site", other.url, status=1).stderr
    assert "medalboard login" in entrant("status", "--site", other.url, status=1).stderr
    assert (tokens_sent_to(server), tokens_sent_to(other)) == ({f"Bearer {TOKEN}"}, {None})


def test_each_site_keeps_its_own_login(tmp_path, server, other):
    entrant = Entrant(tmp_path, XDG_CONFIG_HOME=str(tmp_path / "config"))
    for each, token in ((server, TOKEN), (other, "mb_second")):
        each.plan("GET", "me/", ME)
        each.plan("GET", "agents/", agents())
        entrant("login", each.url, stdin=token)
    entrant("agent", "list")
    entrant("agent", "list", "--site", server.url)
    assert [len(each.seen) for each in (server, other)] == [2, 2]
    assert tokens_sent_to(server) == {f"Bearer {TOKEN}"}
    assert tokens_sent_to(other) == {"Bearer mb_second"}

    (tmp_path / "config/medalboard/logins.json").write_text('{"logins": [7]}')
    assert "is damaged" in entrant("status", status=1).stderr


def test_advice_stays_on_the_site_that_was_named(entrant, server):
    server.plan("GET", "agents/", agents("first"), agents("first"))
    assert entrant("agent", "list").stderr.endswith("run agent-0 starter --watch\n")
    assert entrant("agent", "list", "--site", server.url).stderr.endswith(f"--site {server.url}\n")


def test_some_other_server_is_no_site_to_log_in_to(tmp_path, server):
    entrant = Entrant(tmp_path)
    server.plan("GET", "me/", Answer(200, {"status": "ok"}))
    assert "no Medalboard site" in entrant("login", server.url, stdin=TOKEN, status=1).stderr
    assert not entrant.home.exists()


def test_a_typed_token_is_not_echoed(tmp_path, server):
    entrant = Entrant(tmp_path)
    server.plan("GET", "me/", ME)
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    command = entrant.command("login", server.url)
    with subprocess.Popen(
        command, env=entrant.environment, start_new_session=True, **streams
    ) as login:
        os.close(theirs)
        shown = b""
        while b"Token: " not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, f"{TOKEN}\n".encode())
        while b"Logged in" not in shown:
            shown += os.read(ours, 1000)
    os.close(ours)
    assert (login.returncode, TOKEN.encode() in shown) == (0, False)
    assert tokens_sent_to(server) == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("site", "warns"),
    [
        ("http://board.example.org", True),
        ("https://board.example.org", False),
        ("http://[::1]", False),
    ],
)
def test_plain_http_beyond_loopback_is_warned_of_before_any_request(capsys, site, warns):
    Connection(Login(site, TOKEN))
    assert ("plain HTTP" in capsys.readouterr().err) == warns


def test_a_private_authority_is_trusted_only_when_named(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=site"), datetime.now(UTC)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")

    entrant = Entrant(tmp_path)
    with Relay(tls=tls) as server:
        server.plan("GET", "", ME, agents("first"))
        refused = entrant("login", server.url, stdin=TOKEN, status=1).stderr
        assert ("--ca-file" in refused, "again" in refused, server.seen) == (True, False, [])
        entrant("login", server.url, "--ca-file", "key.pem", stdin=TOKEN, status=1)
        entrant("login", server.url, "--ca-file", "ca.pem", stdin=TOKEN)
        assert "first" in entrant("agent", "list").stdout


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("Board.Example.org", "https://board.example.org"),
        ("https://board.example.org:443/api/v1/", "https://board.example.org"),
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("https://example.org/board/", "https://example.org/board"),
    ],
)
def test_an_address_has_one_spelling(typed, address):
    assert normalize_address(typed) == address


@pytest.mark.parametrize(
    "typed",
    ["", "ftp://example.org", "https://a:password@example.org", "a b", "x:99999", "http://["],
)
def test_what_is_no_address_is_refused_and_not_repeated(typed):
    with pytest.raises(Refused, match=r"^A site's address is like https://board\.example\.org\.$"):
        normalize_address(typed)


def test_the_sites_text_cannot_drive_the_terminal(entrant, server):
    text = "a\x1b]52;c;eA==\x07\x1b[2J\x9b\rb\u202e\x08\ud800é"
    server.plan(
        "GET", "agents/", agents(text + "\nagent-9"), Answer(403, {"detail": text}), agents(text)
    )
    listed, refused = entrant("agent", "list"), entrant("agent", "list", status=1)
    assert len(listed.stdout.splitlines()) == 3
    for shown in (listed.stdout, refused.stderr):
        assert shown.replace("\n", "").isprintable()
        assert r"a\x1b]52;c;eA==\x07\x9b" in shown
    assert entrant.json("agent", "list", PYTHONIOENCODING="ascii")[0]["name"] == text


def test_the_site_cannot_choose_where_a_download_goes(entrant, server):
    run = {"id": 7, "state": "finished", "competition": "../../../outside", "seed": 1}
    entry = {"run_counts": {}, "provenance": "uploaded"}
    offered = {"Content-Disposition": 'attachment; filename="../../submission.zip"'}
    server.plan("GET", "/submission/", Answer(200, b"PK", offered))
    server.plan("GET", "", Answer(200, entry), Answer(200, {"results": [run]}))
    entrant("download", "entry-4", "--only", "submission", "-o", "got")
    (file,) = (path for path in entrant.folder.rglob("*") if path.is_file())
    assert file == entrant.folder / "got/run-7-_________outside-seed-1/submission.zip"


def test_an_empty_log_is_no_file_to_save(entrant, server):
    server.plan("GET", "", ENDED, Answer(200, b""))
    assert "no such files" in entrant("download", "run-7", "--only", "log", status=1).stderr
    assert list(entrant.folder.iterdir()) == []


def test_a_list_whose_paths_are_all_wrong_is_not_entered(entrant, server):
    listed = '{"competition_id": "starter-wine", "submission_path": "elsewhere/submission.csv"}'
    (entrant.folder / "runs.jsonl").write_text(listed)
    server.plan("GET", "", ME, Answer(200, {"results": [{"id": "starter-wine"}]}), ME)
    assert "None of its runs" in entrant("submit", "runs.jsonl", status=1).stderr
    (entrant.folder / "empty").mkdir()
    assert "The folder empty has neither" in entrant("submit", "empty", status=1).stderr
    assert server.requests("POST") == []


def test_a_closed_pipe_is_quiet(entrant, server):
    server.plan("GET", "", ENDED, Answer(200, b"line\n" * 100_000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        entrant.command("logs", "run-7"), env=entrant.environment, **pipes
    ) as logs:
        logs.stdout.close()
        assert (logs.stderr.read(), logs.wait()) == (b"", 141)


def test_the_client_loads_no_django_and_makes_no_home(entrant, server):
    server.plan("GET", "agents/", agents("first"))
    for arguments, heavy in ((["agent", "list"], []), (["--help"], ["requests", "tabulate"])):
        report = entrant(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr
        loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
        assert "medalboard.cli" in loaded
        assert not loaded & {"django", "docker", "numpy", "polars", *heavy}
    assert list(entrant.folder.iterdir()) == []


def test_a_form_streams_in_flat_memory_and_knows_its_length(tmp_path):
    size = 256 * 1024**2
    with (tmp_path / 'large "one".csv').open("wb") as file:
        file.truncate(size)
    form = MultipartBody(
        {"name": "é", "team": None}, FileSlice(tmp_path / 'large "one".csv', 0, size)
    )
    tracemalloc.start()
    try:
        assert sum(map(len, form)) == len(form) > size
        assert tracemalloc.get_traced_memory()[1] < 2 * 1024**2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["cancel", "7"], 2, "run-7 or entry-7"),
        (["download", "7"], 2, "run-7 or entry-7"),
        (["logs", "agent-7"], 2, "write it as run-7"),
        (["stauts"], 2, "Did you mean `status`?"),
        (["submit", "file.csv"], 2, "needs its COMPETITION"),
        (["submit", "starter-wine", "file.csv"], 1, "The file comes first"),
        (["run", "solver", "starter", "--seeds", "few"], 2, "must be a count"),
        (["agent", "push", "image", "--secret", "KEY=hunter22"], 2, "the name alone"),
        (["agent", "push", "image", "--secret", "hunter22"], 1, "not in your environment"),
        (["agent", "push", "image", "-e", "OPENAI_API_KEY=hunter22"], 1, "never put in"),
        (["agent", "push", "image", "--config", "absent.yaml"], 1, "absent.yaml cannot be used"),
        (["agent", "push", "image", "--config", "file.csv"], 1, "--config: It lists no agent"),
        (["agent", "push", "image", "--secrets-file", "-"], 1, "gave no secrets"),
    ],
)
def test_a_mistake_is_explained_before_any_request(entrant, server, arguments, status, said):
    (entrant.folder / "file.csv").touch()
    done = entrant(*arguments, status=status)
    assert (said in done.stderr, "hunter22" in done.stderr) == (True, False)
    assert (done.stdout, server.seen) == ("", [])
