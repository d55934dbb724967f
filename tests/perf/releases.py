"""Running a benchmark on an earlier commit too, so that a ratio comes from one run."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager

from tests.needs import REPOSITORY


def add_option(parser):
    parser.add_argument("--beside", metavar="COMMIT", help="measure this commit too, and compare")


@contextmanager
def code_of(commit):
    """The variables with which a site runs that commit's code, on our libraries."""
    with tempfile.TemporaryDirectory(prefix="medalboard-release-") as folder:
        files = subprocess.check_output(["git", "archive", commit, ":!tests"], cwd=REPOSITORY)
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-qq", folder], check=True)
        yield {"PYTHONPATH": folder}
