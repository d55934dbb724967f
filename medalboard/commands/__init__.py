"""One module for each command, with a `register` and a `run`.

Django and polars are imported inside `run`, so that a command pays only for what it uses.
"""

import argparse
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
