"""Runs pytest with a PostgreSQL server of its own: python -m tests.on_postgresql ARGUMENTS"""

import os
import subprocess
import sys

from tests.services import PostgreSQL

if __name__ == "__main__":
    with PostgreSQL(fsync="off") as server:
        environment = {**os.environ, "MEDALBOARD_TEST_DATABASE_URL": server.url()}
        done = subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=environment)
    sys.exit(done.returncode)
