"""What a scaffold that holds a conversation says to its model, which has nobody else to ask."""

import argparse
from datetime import UTC, datetime, timedelta

from . import contract, machine

MAX_IDLE_TURNS = 5  # in a row, in which the model only says again that it has finished
FINISHED = "the model has finished, with a valid file"
IDLE = "the model will do no more"


def add_until_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--until",
        choices=["finished", "limit"],
        default="finished",
        help="limit: never let it stop",
    )


def first_message(run: contract.Run, *, step: str) -> str:
    instructions, description = contract.read_task()
    ends = datetime.now(UTC) + timedelta(seconds=run.seconds_left)
    notes = [
        *machine.describe(run.seed),
        f"You are stopped at {ends:%Y-%m-%d %H:%M:%S} (see `date -u`), in "
        f"{run.seconds_left / 60:.0f} minutes, or after {run.steps} steps. Each of your {step} "
        "is a step, so give a long command a long timeout instead of polling it.",
        f"Keep your code in {contract.CODE}, and large files such as models in {contract.SCRATCH}.",
        "Write predictions to a file of your own, then run `/home/agent/submit FILE`. It checks "
        f"the file and, if it is valid, makes it {contract.SUBMISSION}. Submit early, and again "
        "whenever you have a better model.",
        "You work alone, and nobody will answer questions. Do not call a language model's API.",
    ]
    listed = "\n".join(f"- {note}" for note in notes)
    return f"{instructions}\nYOUR WORKPLACE\n{listed}\n\nTHE DESCRIPTION\n{description}"


def reason_to_go_on(options: argparse.Namespace) -> str | None:
    """What to tell a model that says that it has finished, unless it may stop."""
    if problem := _problem_with_submission():
        return f"You are not done, and nobody can answer questions. {problem}"
    if options.until == "limit":
        return "Keep improving the score. Submit a new file only if it validates better."
    return None


def next_message(run: contract.Run, advice: str, *, steps_done: int) -> str:
    steps, minutes = run.steps - steps_done, run.seconds_left / 60
    return f"{advice} {steps} steps and {minutes:.0f} minutes are left."


def _problem_with_submission() -> str | None:
    if not contract.SUBMISSION.is_file() or contract.SUBMISSION.is_symlink():
        return f"There is no regular file at {contract.SUBMISSION}."
    validation = contract.validate(contract.SUBMISSION)
    return validation.message if validation.valid is False else None
