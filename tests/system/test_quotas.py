"""Quotas on a running site, under requests that arrive together."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest
import requests

from tests.archives import image_archive
from tests.site import Site, wait_for

WINE = "starter-wine"
AT_ONCE = 16  # as many as the web server has threads
GB = 1024**3
TEAM_ID = 1
MAKE_ENTRANTS = f"""
import json
from webapp.accounts.services import issue_token

names = ["launcher", "hoarder", "checker", "member1", "member2", "member3", "member4"]
users = [User.objects.create(username=name) for name in names]
Team.objects.create(id={TEAM_ID}, name="Cellar").members.set(users[3:])
print(json.dumps({{user.username: issue_token(user=user, name="test") for user in users}}))
"""

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def site(tmp_path_factory, first_started_home):
    folder = tmp_path_factory.mktemp("quotas")
    variables = {"DOCKER_HOST": f"unix://{folder}/none", "MEDALBOARD_STORAGE_GB": "1"}
    site = Site(folder / "home", copy_of=first_started_home, **variables)
    with site.running("--no-worker"):
        yield site


@pytest.fixture(scope="module")
def sample(site):
    return requests.get(f"{site.url}/competitions/{WINE}/data/sample_submission.csv").content


@pytest.fixture(scope="module")
def entrants(site):
    """By name. One process makes them all, since each command takes seconds to start."""
    tokens = json.loads(site.shell(MAKE_ENTRANTS).splitlines()[-1])
    return {name: Entrant(site, token) for name, token in tokens.items()}


@pytest.fixture
def members(entrants):
    return [entrant for name, entrant in entrants.items() if name.startswith("member")]


class Entrant:
    def __init__(self, site, token):
        self._url = f"{site.url}/api/v1/"
        self._headers = {"Authorization": f"Bearer {token}"}

    def get(self, path):
        return requests.get(self._url + path, headers=self._headers, timeout=120).json()

    def post(self, path, **options):
        return requests.post(self._url + path, headers=self._headers, timeout=120, **options)

    def submit(self, content, name, **fields):
        data = {"name": name, "competition": WINE, **fields}
        return self.post("submissions/", data=data, files={"file": content})

    def new_agent(self, **fields):
        files = {"image": image_archive()}
        return self.post("agents/", data={"name": "bot", **fields}, files=files).json()["id"]

    def launch(self, agent):
        """For 48 GPU-hours."""
        body = {"agent": agent, "competitions": [WINE], "seeds": 2, "track": "paper-a10"}
        return self.post("entries/", json=body)


def at_once(requests_):
    """Counts the statuses."""
    gate = Barrier(len(requests_))

    def send(request):
        gate.wait()
        return request().status_code

    with ThreadPoolExecutor(len(requests_)) as pool:
        return Counter(pool.map(send, requests_))


def test_five_of_a_users_uploads_pass(site, sample):
    user = Entrant(site, site.command("token", "uploader").stdout.strip())
    sent = [partial(user.submit, sample, f"entry {number}") for number in range(AT_ONCE)]
    assert at_once(sent) == {201: 5, 429: 11}
    assert user.get("quotas/")["own"]["uploads_today"][WINE]["used"] == 5


def test_five_of_a_teams_uploads_pass(members, sample):
    sent = [
        partial(member.submit, sample, f"entry {number}", team=TEAM_ID)
        for number, member in enumerate(members * 4)
    ]
    assert at_once(sent) == {201: 5, 429: 11}


def test_a_users_launches_spend_no_more_than_was_granted(site, entrants):
    user = entrants["launcher"]
    said = site.command("grant", "launcher", "--gpu-hours", 150).stdout
    assert said == "The user launcher was granted 150 GPU-hours, and now has 150 GPU-hours left.\n"
    # An agent for each, since launches of one agent take turns anyway.
    sent = [partial(user.launch, user.new_agent()) for _ in range(AT_ONCE)]
    assert at_once(sent) == {201: 3, 400: 13}
    assert user.get("quotas/")["own"]["gpu_hours"]["left"] == 6


def test_a_teams_launches_spend_no_more_than_was_granted(site, members):
    site.command("grant", "Cellar", "--team", "--gpu-hours", 96)
    sent = [partial(each.launch, each.new_agent(team=TEAM_ID)) for each in members * 4]
    assert at_once(sent) == {201: 2, 400: 14}


def test_uploads_fill_no_more_than_the_storage(entrants, sample):
    user = entrants["hoarder"]
    assert user.post("uploads/", json={"size": GB - 2 * len(sample)}).status_code == 201
    sent = [partial(user.submit, sample, f"entry {number}") for number in range(AT_ONCE)]
    assert at_once(sent) == {201: 2, 400: 14}
    assert user.get("quotas/")["storage_bytes"]["left"] == 0


def test_the_grader_checks_a_format_and_deletes_the_file(site, entrants, sample):
    user = entrants["checker"]
    sent = user.post("format-checks/", data={"competition": WINE}, files={"file": sample})
    path = f"format-checks/{sent.json()['id']}/"
    wait_for(lambda: not any((site.home / "files" / "format-checks").iterdir()), "the file to go")
    assert user.get(path)["state"] == "valid"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["operator", "--gpu-hours", "nan"], "10,000,000 hours at most"),
        (["n\udcffbody", "--cpu-hours", "1"], "no user"),
    ],
)
def test_the_command_refuses_a_bad_grant(site, arguments, cause):
    done = site.command("grant", *arguments, check=False)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)
