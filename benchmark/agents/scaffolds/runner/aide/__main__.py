"""Read the arguments and start the search."""

import argparse
import sys

from .. import contract


def probability(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1")
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = contract.make_parser("aide")
    contract.add_call_options(parser)
    add = parser.add_argument
    add("--review-model", help="reads each script's output; default: --model")
    add("--script-seconds", type=contract.positive_int, help="default: a quarter of the time limit")
    # AIDE's own defaults.
    add(
        "--drafts",
        type=contract.positive_int,
        default=5,
        help="first drafts, before any is improved",
    )
    add(
        "--debug-depth",
        type=contract.positive_int,
        default=3,
        help="repairs of one script in a row",
    )
    add("--debug-probability", type=probability, default=0.5)
    add("--folds", type=contract.positive_int, default=5, help="1 asks for no cross-validation")
    return parser.parse_args()


def main() -> int:
    options = parse_options()

    def work(run: contract.Run) -> str:
        from .search import search  # slow to import, so only once the clock runs

        return search(run, options)

    return contract.supervise(work, options)


if __name__ == "__main__":
    sys.exit(main())
