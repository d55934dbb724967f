"""`medalboard serve`, from outside."""

import re
import signal
import socket
import sys

import psutil
import pytest
import requests

from tests import images
from tests.archives import image_archive
from tests.graders.support import VECTORS, answers_of
from tests.site import Site, alive, wait_for

WINE = "starter-wine"
SLOW_AGENT = """
echo working; sleep 15
cp /home/data/sample_submission.csv /home/submission/submission.csv
/home/validate_submission.sh /home/submission/submission.csv
"""


def launch_slow_agent(site, engine, tmp_path):
    archive = images.save(images.build_script_agent(engine, SLOW_AGENT), tmp_path / "agent.tar")
    [run_id] = site.launch(archive, competitions=[WINE], seeds=1)["runs"]
    wait_for(lambda: site.get(f"runs/{run_id}/log/"), "the agent to start")
    return run_id


@pytest.mark.integration
def test_a_first_start_with_no_engine(tmp_path):
    site = Site(tmp_path / "a new home", DOCKER_HOST=f"unix://{tmp_path}/none")
    with site.running():
        assert site.url in site.output
        assert "Training baselines" in site.output
        assert "no engine" in site.output
        assert not (site.home / "static/rest_framework").exists()
        script = requests.get(f"{site.url}/static/plotly.min.js")
        assert (script.status_code, script.headers["Content-Encoding"]) == (200, "gzip")
        assert not list((site.home / "static").rglob("*.br"))
        password = re.search(r"with the password (\S+)", site.output)[1]

        board = site.get("suites/starter/leaderboard/")["results"]
        assert len(board) >= 3
        assert all(row["seeds"] >= 3 and row["valid"]["mean"] == 100 for row in board)
        assert board[0]["any_medal"]["mean"] > board[-1]["any_medal"]["mean"]
        assert "baseline models" in requests.get(f"{site.url}/suites/starter/").text
        assert requests.get(site.url).text.count('class="badge published"') == 30

        sample = requests.get(f"{site.url}/competitions/{WINE}/data/sample_submission.csv").content
        graded = site.ended(site.submit(WINE, sample))
        assert graded["score"] == site.get(f"competitions/{WINE}/")["sample_score"]

        (tmp_path / "agent.tar").write_bytes(image_archive())
        [run_id] = site.launch(tmp_path / "agent.tar", competitions=[WINE], seeds=1)["runs"]
        wait_for(lambda: "Docker engine" in site.get(f"runs/{run_id}/")["reason"], "the reason")

        second = site.command("serve", "--port", site.port, check=False)
        assert (second.returncode, "already running" in second.stderr) == (1, True)

        processes = psutil.Process(site.process.pid).children(recursive=True)
        assert len(processes) >= 4
        assert site.stop(signal.SIGINT) == 0
        wait_for(lambda: not alive(processes), "every process to end", seconds=10)
        assert "Traceback" not in site.output

    secret = (site.home / "secret-key").read_text()
    assert site.home.stat().st_mode & 0o077 == 0
    with site.running():
        assert password in site.output
        assert (site.home / "secret-key").read_text() == secret
        assert site.get("suites/starter/leaderboard/")["results"] == board
        assert site.get(f"runs/{graded['id']}/") == graded


def test_services_are_forked_before_any_thread_or_connection_exists(tmp_path):
    code = """
import psutil, sys
from django.db import connection
from medalboard import site, supervisor
site.start_django()
supervisor.fork_spares(0)
print(psutil.Process().num_threads(), connection.connection, "polars" in sys.modules)
"""
    # OpenBLAS sees to its own threads at a fork.
    site = Site(tmp_path / "home", program=[sys.executable, "-c", code], OPENBLAS_NUM_THREADS="1")
    assert site.command().stdout == "1 None False\n"


def test_no_grader_is_taken_from_the_folder_where_the_site_was_started(tmp_path):
    (tmp_path / "graders.py").write_text("raise SystemExit('Not this one')")
    code = """
import sys, graders
from medalboard import site, supervisor
site.start_django()
supervisor.fork_spares(0)
from webapp.core.tasks.grader_pool import grader_pool
print(grader_pool().evaluate(graders.get_grader(sys.argv[1]), *sys.argv[2:]).score)
"""
    site = Site(tmp_path / "home", program=[sys.executable, "-P", "-c", code])
    name = "spaceship-titanic"
    assert site.command(name, VECTORS / name / "perfect.csv", answers_of(name)).stdout == "1.0\n"


@pytest.mark.integration
def test_the_longest_name_reaches_the_api_and_a_longer_address_is_refused_as_the_schema_says(site):
    path = "/api/v1/runs/{id}/files/content/"
    with site.running("--no-worker"):
        operation = requests.get(f"{site.url}/api/v1/schema/").json()["paths"][path]["get"]
        [name] = [each for each in operation["parameters"] if each["name"] == "name"]
        longest, too_long = (
            requests.get(site.url + path.format(id=1), params={"name": "a" * length})
            for length in (name["schema"]["maxLength"], 8190)
        )
    assert "code" in longest.json()
    assert (too_long.status_code, "414" in operation["responses"]) == (414, True)


def test_a_busy_port_is_refused_plainly(tmp_path):
    site = Site(tmp_path / "home")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = site.command("serve", "--port", taken.getsockname()[1], check=False)
    assert refused.returncode == 1
    assert "Choose another with --port" in refused.stderr


def test_an_agent_survives_the_site_being_killed(engine, site, tmp_path):
    with site.running():
        run_id = launch_slow_agent(site, engine, tmp_path)
        processes = psutil.Process(site.process.pid).children(recursive=True)
        site.stop(signal.SIGKILL)
        wait_for(lambda: not alive(processes), "the orphans to end")
    with site.running():
        assert site.ended(run_id)["score"] is not None
        assert site.get(f"runs/{run_id}/log/") == 'working\n{"result": "Submission is valid."}\n'
        assert len(site.attempts(run_id)) == 1
        wait_for(lambda: not site.leftovers(engine), "the sandbox to be removed")


def test_stopping_leaves_agents_running_unless_they_are_to_stop(engine, site, tmp_path):
    with site.running():
        run_id = launch_slow_agent(site, engine, tmp_path)
        assert site.leftovers(engine)
        assert site.stop() == 0
    assert not site.leftovers(engine)

    with site.running(stop_runs=False):
        site.running_attempt(run_id, 2)
        assert site.stop(signal.SIGHUP) == 0
    assert site.leftovers(engine)
    assert re.search("go on running: 1.*--stop-runs", site.output)

    with site.running("--keep-runs", stop_runs=False):
        assert site.ended(run_id)["score"] is not None
        assert [each["state"] for each in site.attempts(run_id)] == ["stopped", "ended"]
        wait_for(lambda: not site.leftovers(engine), "the sandbox to be removed")
