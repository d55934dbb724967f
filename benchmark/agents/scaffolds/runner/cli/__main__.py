"""Read the arguments and start the CLI."""

import argparse
import sys

from .. import contract, task
from .programs import CLIS, DEFAULT_CLIS
from .session import Session


def parse_options() -> argparse.Namespace:
    parser = contract.make_parser("cli")
    add = parser.add_argument
    add("--cli", choices=CLIS, help="default: that of the model's API")
    add("extra", nargs="*", help="after --, further arguments for the CLI itself")
    task.add_until_option(parser)
    return parser.parse_args()


def main() -> int:
    options = parse_options()

    def work(run: contract.Run) -> str:
        name = options.cli or DEFAULT_CLIS[contract.default_api(options.model)]
        return Session(CLIS[name](run, options), run).work(options)

    return contract.supervise(work, options)


if __name__ == "__main__":
    sys.exit(main())
