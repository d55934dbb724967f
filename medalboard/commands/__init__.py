"""One module for each command, with a `register` and a `run`.

Django and polars are imported inside `run`, so that a command pays only for what it uses.
"""

import argparse
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        metavar="DIR",
        type=Path,
        help="holds COMPETITION/prepared/ (default: mle-bench/data in your cache folder)",
    )
