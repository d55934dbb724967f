"""Stand-ins for Kaggle and GitHub that offer a few of the recipes' tiny downloads."""

import hashlib
import tarfile
from contextlib import contextmanager

from benchmark import catalog
from benchmark.kaggle import api
from benchmark.preparing.mlebench import preparation
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.upstream import fetching
from tests import needs
from tests.corrected import FIXTURES, PIZZA
from tests.github_server import GitHubServer
from tests.kaggle_server import Competition, KaggleServer

APTOS, TWEET = "aptos2019-blindness-detection", "tweet-sentiment-extraction"
OFFERED = (APTOS, PIZZA, TWEET)


def md5(content):
    return hashlib.md5(content).hexdigest()


def upstream_files(competitions):
    files = dict.fromkeys(fetching.PROMPTS, b"Solve the task in /home/data.")
    for competition in competitions:
        plain, obfuscated, leaderboard = fetching.competition_files(competition)
        files[plain], files[obfuscated] = f"All about {competition}.".encode(), b"A task."
        files[leaderboard] = needs.shared(f"mlebench/checkout/{leaderboard}").read_bytes()
    return files


def take_fixture_as_real(competition, monkeypatch):
    """Expect the md5s of what upstream's tool made of the fixture."""
    expected = checksums()[competition]
    with tarfile.open(FIXTURES / competition / "prepared.tar.xz") as made:
        files = {each.name.removeprefix("./"): each for each in made}
        tables = {name: md5(made.extractfile(files[name]).read()) for name in expected.tables}
    download = md5((FIXTURES / competition / "raw.zip").read_bytes())
    monkeypatch.setattr(expected, "download", download)
    monkeypatch.setattr(expected, "tables", tables)
    assert catalog.competitions()[competition].answers in tables


@contextmanager
def sources(monkeypatch, competitions=OFFERED):
    offered = {
        each: Competition(archive=(FIXTURES / each / "raw.zip").read_bytes())
        for each in competitions
    }
    with (
        KaggleServer(offered) as kaggle,
        GitHubServer(fetching.COMMIT, upstream_files(competitions)) as github,
    ):
        for name, value in (kaggle.environment | {"MEDALBOARD_UPSTREAM": github.url}).items():
            monkeypatch.setenv(name, value)
        for module in (api, fetching, preparation):
            monkeypatch.setattr(module, "sleep", lambda _: None)
        for competition in competitions:
            take_fixture_as_real(competition, monkeypatch)
        yield kaggle, github
