"""The addresses are reserved for documentation, and the sandbox has no route to them."""

import pytest

from benchmark.sandbox.usage import read_usage
from benchmark.sandbox.workspace import Workspace
from tests import images
from tests.site import wait_for


@pytest.fixture
def unrouted(executor, sandbox):
    return lambda: read_usage(Workspace(executor.root, sandbox.name)).unrouted


@pytest.mark.parametrize("attempt", ["nc -w 1 192.0.2.7 80", "wget -q http://labels.invalid/"])
def test_a_direct_attempt_to_leave_is_counted(run, unrouted, attempt):
    run(attempt)
    wait_for(unrouted, "the attempt to be counted")


def test_an_agent_that_trains_and_validates_has_none(run, unrouted, engine):
    script = """
    set -e
    python3 -c 'from sklearn import datasets, ensemble
    ensemble.RandomForestClassifier(n_jobs=2).fit(*datasets.load_iris(return_X_y=True))'
    /home/validate_submission.sh /home/data/sample_submission.csv
    sleep 1
    """.replace("\n    ", "\n")
    result = run(script, base=images.python_base(engine), memory_bytes=1024**3)
    assert (result.exit_code, unrouted()) == (0, 0)
