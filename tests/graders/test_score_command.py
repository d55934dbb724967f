import os
import subprocess
import sys

from tests.graders.support import answers_of
from tests.needs import REPOSITORY


def test_a_refusal_prints_in_a_terminal_that_lacks_the_files_letters(tmp_path):
    name, submission = "spaceship-titanic", tmp_path / "submission.csv"
    submission.write_text("PassengerId,Transported\nZoë,True\n", encoding="utf-8")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "medalboard",
            "score",
            name,
            submission,
            "--answers",
            answers_of(name),
        ],
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"'Zo\xeb' (row 2)" in done.stdout
