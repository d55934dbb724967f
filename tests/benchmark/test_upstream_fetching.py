import pytest

from benchmark.upstream import fetching
from benchmark.upstream.checkout import Checkout
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.fetching import Unreachable, Upstream
from tests.github_server import GitHubServer, pointer_to
from tests.kaggle_server import Cut, Reply, error

NAMES = PLAIN, OBFUSCATED, BOARD = fetching.competition_files("pets")
FILES = {PLAIN: "Café".encode(), OBFUSCATED: b"A task", BOARD: b"teamId,score\n1,0.9\n2,0.8\n"}


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(fetching, "sleep", (waits := []).append)
    return waits


@pytest.fixture
def github(monkeypatch, waits):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with GitHubServer(fetching.COMMIT, dict(FILES)) as server:
        monkeypatch.setattr(fetching, "REPOSITORY", server.url)
        yield server


def saved(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_files_come_once_from_the_pinned_commit_and_from_lfs(github, tmp_path):
    for _ in range(2):
        assert Upstream().save(NAMES, tmp_path) == []
    assert github.calls == ["raw", "raw", "raw", "batch", "object"]
    assert Checkout(tmp_path).description("pets") == "Café"
    assert Checkout(tmp_path).leaderboard("pets") == [0.9, 0.8]


@pytest.mark.parametrize(
    ("call", "fault", "waited"),
    [
        ("raw", error(429, Retry_After=7), [7]),
        ("raw", Cut(after=2), [1]),
        ("batch", error(503), [1]),
        ("object", Reply(403, b"Request has expired"), [1]),
        ("object", Cut(after=5), [1]),
        ("object", Reply(200, b"something else"), [1]),
    ],
)
def test_a_passing_fault_changes_nothing(github, tmp_path, waits, call, fault, waited):
    github.fail(call, fault)
    assert Upstream().save(NAMES, tmp_path) == []
    assert (saved(tmp_path), waits) == (FILES, waited)


@pytest.mark.parametrize(
    ("call", "fault", "message"),
    [
        ("raw", error(429, Retry_After=3600), "answered 429"),
        ("raw", Reply(200, b"<html>", {"Content-Type": "text/html"}), "sign-in"),
        ("batch", Reply(200, {"objects": 7}), "not answer as a Git LFS server"),
        ("object", Reply(200, b"something else"), "wrong checksum"),
    ],
)
def test_a_lasting_fault_ends_the_fetch_and_saves_nothing(github, tmp_path, call, fault, message):
    github.fail(call, *[fault] * 9)
    with pytest.raises(Unreachable, match=message):
        Upstream().save([BOARD], tmp_path)
    assert saved(tmp_path) == {}


def test_a_missing_file_stops_no_other(github, tmp_path):
    del github.files[PLAIN]
    (problem,) = Upstream(f"{github.url}.git/").save(NAMES, tmp_path)
    assert problem.endswith("description.md answered 404.")
    assert saved(tmp_path) == github.files


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_clone_needs_the_network_only_for_its_pointers(github, tmp_path, newline):
    pointer = pointer_to(FILES[BOARD]).replace(b"\n", newline)
    for name, content in (FILES | {BOARD: pointer}).items():
        fetching.write_whole(tmp_path / "clone" / name, content)
    assert Upstream(str(tmp_path / "clone")).save(NAMES, tmp_path / "texts") == []
    assert (saved(tmp_path / "texts"), github.calls) == (FILES, ["batch", "object"])

    github.files.clear()
    (problem,) = Upstream(str(tmp_path / "clone")).save(NAMES, tmp_path / "again")
    assert "Object does not exist" in problem
    with pytest.raises(UpstreamError, match="neither a web address nor a clone"):
        Upstream(str(tmp_path))
