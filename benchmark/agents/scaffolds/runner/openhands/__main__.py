"""Read the arguments and start the conversation."""

import argparse
import os
import sys

from .. import contract, task

LIBRARY_SETTINGS = {
    # LiteLLM otherwise downloads these two lists.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "OPENHANDS_SUPPRESS_BANNER": "1",
    "LOG_LEVEL": "WARNING",
}


def parse_options() -> argparse.Namespace:
    parser = contract.make_parser("openhands")
    contract.add_call_options(parser)
    add = parser.add_argument
    add("--like", help="the model behind an alias, by which OpenHands chooses its features")
    add(
        "--context-tokens",
        type=contract.positive_int,
        help="summarise the history to stay below this",
    )
    task.add_until_option(parser)
    return parser.parse_args()


def main() -> int:
    options = parse_options()

    def work(run: contract.Run) -> str:
        os.environ.update(LIBRARY_SETTINGS)
        from .conversation import converse  # reads those settings as it is imported

        return converse(run, options)

    return contract.supervise(work, options)


if __name__ == "__main__":
    sys.exit(main())
