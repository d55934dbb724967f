"""PostgreSQL, Redis, a bucket, and two hosts that share nothing else with the site."""

import os
from pathlib import Path

import psutil
import pytest

from tests import races
from tests.cluster import running_cluster
from tests.perf.ledger import ask
from tests.predictions import AGENTS_COMPETITION, HAND_IN_SEED, Predictions, is_same_score
from tests.site import wait_for

# It works until the test lets it finish, so that no step depends on timing.
AGENT = f"""
echo "seed $SEED"
until [ -e /home/go ]; do sleep 0.2; done
{HAND_IN_SEED}
"""

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(hosts=("east", "west"), MEDALBOARD_WORKER_GONE_SECONDS="15") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def predictions(cluster):
    return Predictions(cluster.home)


@pytest.fixture(scope="module")
def launch(cluster):
    sizes = {"cpus": os.cpu_count(), "memory_mb": 64, "disk_mb": 64, "time_limit_s": 600}
    cluster.create("Track", id="whole", title="A whole host", **sizes)
    agent = cluster.push_agent(f'[ "$COMPETITION_ID" = {AGENTS_COMPETITION} ] || exit 0\n{AGENT}')

    def launch(seeds):
        entry = {"competitions": [AGENTS_COMPETITION], "seeds": seeds, "track": "whole"}
        return cluster.api("POST", "entries/", json={"agent": agent, **entry})["runs"]

    return launch


def let_finish(cluster, run_id, number):
    host = cluster.hosts[cluster.running_attempt(run_id, number)["worker"]]
    [agent] = host.engine.containers.list(filters={"name": f"-run-{run_id}-{number}$"})
    agent.exec_run("touch /home/go", detach=True)


def assert_graded(cluster, predictions, run_id):
    run = cluster.ended(run_id)
    assert is_same_score(run["score"], predictions.score_of_seed(run["seed"])), run
    assert cluster.get(f"runs/{run_id}/log/") == f"seed {run['seed']}\n"


def test_a_host_sees_neither_the_sites_home_nor_another_hosts(cluster):
    east, west = cluster.hosts.values()
    engine = int((east.folder / "engine" / "pid").read_text())
    worker = psutil.Process(cluster.parts["east"].process.pid)
    for pid in (engine, *(process.pid for process in worker.children())):
        root = Path(f"/proc/{pid}/root")
        homes = (east.home, west.home, cluster.home)
        assert [(root / home.relative_to("/")).exists() for home in homes] == [True, False, False]
    assert east.engine.info()["DockerRootDir"] != west.engine.info()["DockerRootDir"]


def test_an_upload_is_kept_in_the_bucket_and_graded(cluster, predictions):
    sent = predictions.make(1)
    run = cluster.ended(cluster.submit(sent.competition, sent.file))
    assert is_same_score(run["score"], sent.score), run
    assert cluster.get(f"runs/{run['id']}/submission/") == sent.file.decode()
    assert not [path for path in (cluster.home / "files").rglob("*") if path.is_file()]


def test_an_entrys_runs_land_on_both_hosts_and_come_back(cluster, predictions, launch):
    runs = launch(2)
    assert {cluster.running_attempt(run, 1)["worker"] for run in runs} == {"east", "west"}
    for run in runs:
        let_finish(cluster, run, 1)
    wait_for(lambda: all(map(cluster.ended, runs)), "the entry to be unsealed")
    for run in runs:
        assert_graded(cluster, predictions, run)


def test_runs_that_end_together_leave_standings_equal_to_a_rebuild(cluster):
    assert ask(cluster, races.end_together, 5)["differing"] == 0


def test_a_run_that_ends_while_its_entry_is_held_causes_no_deadlock(cluster):
    assert ask(cluster, races.end_while_the_entry_is_held) == "cancelled"


def test_a_flushed_redis_loses_no_upload_and_a_lost_host_no_run(cluster, predictions, launch):
    """Together, since each takes some seconds to be noticed."""
    [run] = launch(1)
    first = cluster.running_attempt(run, 1)["worker"]
    cluster.parts[first].kill()

    cluster.parts["grader"].kill()
    sent = predictions.make(2)
    upload = cluster.submit(sent.competition, sent.file)
    with cluster.parts["redis"].client() as redis:
        assert redis.llen("celery") > 0
    cluster.flush_redis()
    cluster.parts["grader"].start()

    let_finish(cluster, run, 2)
    assert_graded(cluster, predictions, run)
    [other] = set(cluster.hosts) - {first}
    attempts = [(each["worker"], each["fault"]) for each in cluster.attempts(run)]
    assert attempts == [(first, "host-gone"), (other, "")]
    assert is_same_score(cluster.ended(upload)["score"], sent.score)
