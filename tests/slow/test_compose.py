"""The Compose stack, brought up and used as docs/deploying.md says, on stand-ins for its images."""

import json
import os
import re
import socket
import subprocess

import docker
import pytest
import requests

from tests import images
from tests.site import Site, wait_for
from tests.slow.stack import HOST, SERVER, Stack

WINE = "starter-wine"
AGENT = """
cp /home/data/sample_submission.csv /home/submission/submission.csv
/home/validate_submission.sh /home/submission/submission.csv
"""
CADDYS_AUTHORITY = "/data/caddy/pki/authorities/local/root.crt"


@pytest.fixture(scope="module")
def stack():
    with Stack() as stack:
        stack.compose("up", "--build", "--wait")
        yield stack


@pytest.fixture
def site(stack, monkeypatch):
    """As the GPU host sees it. Its commands and its home are that host's."""
    authority = stack.folder / "caddy.pem"
    authority.write_text(stack.compose("exec", "-T", "caddy", "cat", CADDYS_AUTHORITY))
    site = Site(stack.folder / "w", DOCKER_HOST=stack.gpu_engine, PYTHONPATH=str(stack.checkout))
    site.url = f"https://{HOST}"
    site._token = stack.medalboard("token", "tester", "--staff").strip()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority))
    for variables in (os.environ, site.environment):
        for name in [name for name in variables if name.lower().endswith("_proxy")]:
            monkeypatch.delitem(variables, name)
    find = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: find(SERVER, *rest, **more))
    with stack.on_the_gpu_host():
        yield site


def signed_in(stack, site):
    password = re.search(r"with the password (\S+)", stack.compose("logs", "setup"))[1]
    browser = requests.Session()
    form = browser.get(f"{site.url}/account/").url
    fields = {"username": "operator", "password": password}
    fields["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
    page = browser.post(form, fields, headers={"Origin": site.url})
    assert "Sign out" in page.text
    return browser


def sample(site):
    return requests.get(f"{site.url}/competitions/{WINE}/data/sample_submission.csv").content


def test_the_operator_signs_in_over_tls_and_an_upload_is_graded(stack, site):
    assert requests.get(f"http://{HOST}/queue/").url == f"{site.url}/queue/"
    assert all(cookie.secure for cookie in signed_in(stack, site).cookies)
    stylesheet = re.search(r'href="(/static/[^"]+\.css)', requests.get(site.url).text)[1]
    assert requests.get(f"{site.url}{stylesheet}").ok

    graded = site.ended(site.submit(WINE, sample(site)))
    assert graded["score"] == site.get(f"competitions/{WINE}/")["sample_score"]

    lines = stack.compose("logs", "--no-log-prefix", "web", "grader", "inspector", "beat")
    assert any(json.loads(line).get("status") == 200 for line in lines.splitlines())
    assert [line for line in lines.splitlines() if not line.startswith("{")] == []


def test_the_metrics_are_not_public_and_djangos_checks_are_clean(stack, site):
    operator = {"Authorization": f"Bearer {site._token}"}
    assert requests.get(f"{site.url}/metrics", headers=operator).status_code == 404
    assert requests.get(f"{site.url}/readyz").status_code == 404
    check = ("python", "-m", "django", "check", "--deploy", "--fail-level=WARNING")
    assert "no issues" in stack.compose("exec", "-T", "web", *check)


def test_mle_bench_is_imported_from_a_folder_of_the_operators(stack):
    report = stack.medalboard("import", "/mlebench/checkout", "--data-dir", "/mlebench/data")
    assert re.search(r"checked and installed: [1-9]", report)


def test_a_gpu_host_joins_over_tls_and_runs_an_agent_that_is_large(stack, site):
    variables = stack.medalboard("worker-env")
    assert re.findall(r"=(\w+)://", variables) == ["postgres", "rediss", "https", "https"]
    file = stack.folder / "worker.env"
    file.write_text(variables)
    file.chmod(0o600)

    ballast = "RUN dd if=/dev/zero of=/ballast bs=1M count=200"
    engine = docker.DockerClient(stack.gpu_engine)
    image = images.build_script_agent(engine, AGENT, dockerfile_lines=ballast)
    archive = images.save(image, stack.folder / "agent.tar")
    image.remove(force=True)

    command = [*site.program, "worker", "--name", "gpu-1", "--env-file", file]
    with subprocess.Popen(command, env=site.environment, cwd=stack.folder) as worker:
        try:
            [run_id] = site.launch(archive, competitions=[WINE], seeds=1)["runs"]
            wait_for(lambda: site.get(f"runs/{run_id}/")["score"] is not None, "its score", 900)
        finally:
            worker.terminate()
    assert site.get(f"runs/{run_id}/log/") == '{"result": "Submission is valid."}\n'
    assert [attempt["worker"] for attempt in site.attempts(run_id)] == ["gpu-1"]


def test_the_services_refuse_a_stranger_and_a_worker_refuses_their_impostor(stack, site):
    import psycopg
    import redis

    lines = stack.medalboard("worker-env").splitlines()[1:]
    given = dict(line.removeprefix("MEDALBOARD_").split("=", 1) for line in lines)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(f"postgres://medalboard:guess@{SERVER}:15432/medalboard?sslmode=require")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(SERVER, 16379, ssl=True, ssl_cert_reqs="none").ping()
    with pytest.warns(match="Unverified"):
        assert requests.get(f"{given['S3_ENDPOINT']}/medalboard", verify=False).status_code == 403

    # Without the site's authority, its certificate is anyone's.
    site.environment["MEDALBOARD_REDIS_URL"] = given["REDIS_URL"]
    send = "from webapp.core.tasks.broker import send; print('Sent:', send('grade_run', 0))"
    assert "Sent: False" in site.shell(send)
    site.environment["MEDALBOARD_SERVICES_CA"] = given["SERVICES_CA"]
    assert "Sent: True" in site.shell(send)


def test_down_and_up_keep_everything(stack, site):
    run_id = site.ended(site.submit(WINE, sample(site)))["id"]
    browser = signed_in(stack, site)

    def everything():
        return site.get(f"runs/{run_id}/"), site.get(f"runs/{run_id}/submission/")

    before = everything()
    stack.compose("down")
    stack.compose("up", "--wait")
    assert everything() == before
    assert "Sign out" in browser.get(f"{site.url}/account/").text
    assert site.ended(site.submit(WINE, sample(site)))["score"] == before[0]["score"]
