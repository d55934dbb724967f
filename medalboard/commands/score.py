import argparse
import json
import sys
from pathlib import Path

from benchmark import GradeResult, grade
from graders.process import short_lived
from medalboard.commands import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("score", help="score one file against its answers, with no site")
    parser.add_argument("competition", metavar="COMPETITION")
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--answers", metavar="FILE", type=Path, required=True)
    parser.add_argument("--version", metavar="N", type=int, default=1, help="default: 1")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    with short_lived():
        result = grade(options.competition, options.file, options.answers, options.version)
    if options.json:
        fields = ("valid", "score", "medal", "above_median", "problems", "notices")
        print(json.dumps({name: getattr(result, name) for name in fields}))
    else:
        # Messages quote the file, whose letters the terminal's encoding may lack.
        encoding = sys.stdout.encoding or "utf-8"
        print(_describe(result).encode(encoding, "backslashreplace").decode(encoding))
    return 0 if result.valid else 1


def _describe(result: GradeResult) -> str:
    if result.valid:
        no_medal = f"no medal, {'above' if result.above_median else 'not above'} the median"
        lines = [f"Score {result.score:.5f}: {result.medal or no_medal}"]
    else:
        lines = ["Refused:", *(f"  {problem}" for problem in result.problems)]
    return "\n".join([*lines, *(f"Notice: {notice}" for notice in result.notices)])
