"""What only real web processes can show of the API."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.site import Site

# The site, whose process is killed at the point that a request's header names.
MORTAL = """
import os, signal
from django.db import transaction
from django.db.models.signals import post_save
from webapp.wsgi import application as site

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def application(environ, start_response):
    def on_receipt(**_):
        transaction.on_commit(die) if environ["HTTP_DIE"] == "after-commit" else die()

    if environ.get("HTTP_DIE"):
        from webapp.api.models import Receipt
        post_save.connect(on_receipt, sender=Receipt)
    return site(environ, start_response)
"""

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def api(request, tmp_path_factory, first_started_home):
    folder = tmp_path_factory.mktemp("api")
    if request.param == "sqlite":
        site = Site(folder / "home", copy_of=first_started_home)
    else:
        database = request.getfixturevalue("postgresql").new_database()
        site = Site(folder / "home", MEDALBOARD_DATABASE_URL=database)
        original = Site(folder / "original", copy_of=first_started_home)
        original.command("backup", "first.tar")  # which is quicker than training the baselines
        site.command("restore", "first.tar")
        site.command("setup")
    token = site.command("token", "entrant", "--no-quotas").stdout.strip()
    (folder / "mortal.py").write_text(MORTAL)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/"
        options = [f"--bind=fd://{listener.fileno()}", "--workers=2", "--threads=4"]
        command = [sys.executable, "-m", "gunicorn", "mortal", "--no-control-socket", *options]
        web = subprocess.Popen(
            command, env=site.environment, cwd=folder, pass_fds=[listener.fileno()]
        )

    def api(method, path, headers=(), **sent):
        headers = {"Authorization": f"Bearer {token}", **dict(headers)}
        return requests.request(method, url + path, headers=headers, timeout=120, **sent)

    yield api
    web.terminate()
    web.wait()


def submit(api, key, **headers):
    sent = {"data": {"name": key, "competition": "starter-wine"}, "files": {"file": b"id,y\n"}}
    return api("POST", "submissions/", {"Idempotency-Key": key, **headers}, **sent)


def runs_named(api, name):
    entries = api("GET", "entries/").json()["results"]
    return [run for entry in entries if entry["name"] == name for run in entry["runs"]]


@pytest.mark.parametrize(("when", "replayed"), [("before-commit", None), ("after-commit", "true")])
def test_a_retry_after_a_killed_process_ends_with_one_run(api, when, replayed):
    with pytest.raises(requests.ConnectionError):
        submit(api, when, Die=when)
    retried = submit(api, when)
    assert (retried.status_code, retried.headers.get("Idempotent-Replayed")) == (201, replayed)
    assert runs_named(api, when) == [retried.json()["id"]]


def test_eight_twins_make_one_run(api):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: submit(api, "twins"), range(8)))
    assert {each.status_code for each in replies} <= {201, 409}
    [run] = runs_named(api, "twins")
    assert {each.json()["id"] for each in replies if each.ok} == {run}


@pytest.mark.parametrize(
    ("charset", "query", "code"),
    [
        ("hex", "a=b", "unsupported_media_type"),
        ("idna", "a=%ff", "unsupported_media_type"),
        ("utf-8", "a=&" * 1001, "bad_request"),
    ],
    ids=["hex", "idna", "utf-8"],
)
def test_a_charset_cannot_break_a_request_before_it_is_handled(api, charset, query, code):
    refused = api("GET", f"tracks/?{query}", {"Content-Type": f"text/plain; charset={charset}"})
    assert refused.json()["code"] == code
