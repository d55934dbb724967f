import argparse
from pathlib import Path

from medalboard.commands import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser("doctor", help="say what is wrong with this host")
    parser.add_argument(
        "--env-file", metavar="FILE", type=Path, help="of a GPU host, as `worker` takes it"
    )
    parser.add_argument("--json", action="store_true", help="print the findings for a program")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from medalboard.doctoring import report

    return 0 if report(env_file=options.env_file, as_json=options.json) else 1
