"""Exit status: 0 done, 1 refused, 2 wrong usage."""

import argparse
import sys
from collections.abc import Sequence

from benchmark.upstream.errors import UpstreamError
from graders import GradingFault, UnknownGrader
from medalboard.commands import (
    aggregate,
    familiarity,
    grade,
    grade_sample,
    grant,
    import_,
    password,
    prepare,
    rebuild,
    score,
    serve,
    token,
    worker,
)
from medalboard.errors import Refused

COMMANDS = (
    *(serve, worker, import_, token, password, grant, rebuild, familiarity),
    *(prepare, score, grade, grade_sample, aggregate),  # these need no site
)
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="medalboard", description="A leaderboard for MLE-bench.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(commands)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (Refused, GradingFault, UnknownGrader, UpstreamError) as refusal:
        print(f"medalboard: {refusal}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
