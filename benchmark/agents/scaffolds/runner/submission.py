"""The model's `submit` command: check a file, and make it the submission in one move."""

import sys
from pathlib import Path

from . import contract


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or not Path(arguments[0]).is_file():
        print("Usage: submit FILE (an existing CSV file)", file=sys.stderr)
        return 2
    file = Path(arguments[0])
    validation = contract.validate(file)
    print(validation.message)
    if validation.valid is False:
        print("The submission was not changed.")
        return 1
    contract.hand_in(file)
    print(f"It is now at {contract.SUBMISSION}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
