import subprocess
import sys

import pytest

from tests.needs import REPOSITORY

WATCH = """
import importlib, sys
import graders, polars

def report(event, arguments):
    if event in ("os.putenv", "os.unsetenv"):
        print(event, arguments[0])

sys.addaudithook(report)
importlib.import_module(sys.argv[1])
"""


@pytest.mark.parametrize("library", ["numpy", "scipy.spatial", "sklearn.ensemble", "threadpoolctl"])
def test_a_library_loaded_beside_polars_threads_leaves_the_environment_alone(library):
    command = [sys.executable, "-B", "-c", WATCH, library]
    # An empty environment, since ours already has what these libraries would add.
    changes = subprocess.check_output(command, cwd=REPOSITORY, env={}, text=True)
    assert changes == ""
