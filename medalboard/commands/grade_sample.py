import argparse
import json
import sys
from pathlib import Path

from medalboard.commands import Commands, add_data_dir


def register(commands: Commands) -> None:
    parser = commands.add_parser("grade-sample", help="grade one file, and print its report")
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("competition", metavar="COMPETITION")
    add_data_dir(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from benchmark.upstream.grading import grade_run
    from benchmark.upstream.prepared import default_data_dir

    data_dir = options.data_dir or default_data_dir()
    result, remarks = grade_run(options.competition, options.file, data_dir)
    print(json.dumps(result.to_json(), indent=4))
    for remark in remarks:
        print(remark, file=sys.stderr)
    return 1 if result.score is None else 0
