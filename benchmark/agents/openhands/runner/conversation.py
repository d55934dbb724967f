"""The conversation, with nobody to answer: it is kept going until there is a valid file."""

import argparse
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from openhands.sdk import Conversation, Event
from openhands.sdk.conversation.exceptions import ConversationRunError
from openhands.sdk.conversation.state import ConversationExecutionStatus as Status
from openhands.sdk.llm.exceptions import LLMNoResponseError

from . import contract, machine
from .agent import build_agent

MAX_REFUSALS_IN_A_ROW = 3
MAX_IDLE_TURNS = 5  # in a row, in which the model only says again that it has finished


def converse(run: contract.Run, options: argparse.Namespace) -> str:
    conversation = Conversation(
        agent=build_agent(options),
        workspace=contract.CODE,
        callbacks=[_record],
        visualizer=None,
    )
    try:
        conversation.send_message(_task(run))
        return _take_turns(conversation, run, keep_going=options.until == "limit")
    finally:
        conversation.close()


def _take_turns(conversation: Conversation, run: contract.Run, *, keep_going: bool) -> str:
    idle_turns = 0
    while (before := _steps(conversation)) < run.steps:
        _run_turn(conversation, run)
        status = conversation.state.execution_status
        steps_left = run.steps - _steps(conversation)
        if status == Status.STUCK:
            advice = "You are repeating yourself. Try something else."
        elif status != Status.FINISHED:
            continue  # summaries of the history used up some of the turn's steps
        elif problem := _problem_with_submission():
            advice = f"You are not done, and nobody can answer questions. {problem}"
        elif keep_going:
            advice = "Keep improving the score. Submit a new file only if it validates better."
        else:
            return "the model has finished, with a valid file"

        idle_turns = idle_turns + 1 if _steps(conversation) - before <= 1 else 0
        if idle_turns == MAX_IDLE_TURNS:
            return "the model will do no more"
        minutes = run.seconds_left / 60
        conversation.send_message(
            f"{advice} {steps_left} steps and {minutes:.0f} minutes are left."
        )
    return f"all {run.steps} steps are done"


def _run_turn(conversation: Conversation, run: contract.Run) -> None:
    """Let the model work until it stops, outlasting any outage of its provider."""
    failures = refusals = 0
    while (before := _steps(conversation)) < run.steps:
        conversation.max_iteration_per_run = run.steps - before
        try:
            conversation.run()
        except ConversationRunError as wrapper:
            error = wrapper.original_exception
        else:
            return
        if _steps(conversation) > before:
            failures = refusals = 0
        if any(map(contract.budget_is_spent, _causes(error))):
            raise contract.Stop("the budget is spent")
        refusals += not any(map(_is_transient_error, _causes(error)))
        if refusals == MAX_REFUSALS_IN_A_ROW:
            raise contract.Stop(f"calls are refused: {error}", status=1)
        contract.log.warning("The call will be repeated: %s", error)
        contract.back_off(failures)
        failures += 1


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _is_transient_error(error: BaseException) -> bool:
    status = getattr(error, "status_code", None)  # LiteLLM gives a lost connection 500
    return isinstance(error, LLMNoResponseError) or (
        isinstance(status, int) and contract.is_transient(status)
    )


def _steps(conversation: Conversation) -> int:
    """The model's replies so far, apart from summaries."""
    return len(conversation.agent.llm.metrics.response_latencies)


def _problem_with_submission() -> str | None:
    if not contract.SUBMISSION.is_file() or contract.SUBMISSION.is_symlink():
        return f"There is no regular file at {contract.SUBMISSION}."
    validation = contract.validate(contract.SUBMISSION)
    return validation.message if validation.valid is False else None


def _task(run: contract.Run) -> str:
    instructions, description = contract.read_task()
    ends = datetime.now(UTC) + timedelta(seconds=run.seconds_left)
    notes = [
        *machine.describe(run.seed),
        f"You are stopped at {ends:%Y-%m-%d %H:%M:%S} (see `date -u`), in "
        f"{run.seconds_left / 60:.0f} minutes, or after {run.steps} steps. Each of your replies "
        "is a step, so give a long command a long timeout instead of polling it.",
        f"Keep your code in {contract.CODE}, and large files such as models in {contract.SCRATCH}.",
        "Write predictions to a file of your own, then run `/home/agent/submit FILE`. It checks "
        f"the file and, if it is valid, makes it {contract.SUBMISSION}. Submit early, and again "
        "whenever you have a better model.",
        "You work alone, and nobody will answer questions. Do not call a language model's API.",
    ]
    listed = "\n".join(f"- {note}" for note in notes)
    return f"{instructions}\nYOUR WORKPLACE\n{listed}\n\nTHE DESCRIPTION\n{description}"


def _record(event: Event) -> None:
    with (contract.LOGS / "events.jsonl").open("a", encoding="utf-8", errors="replace") as events:
        print(event.model_dump_json(exclude_none=True), file=events)
    if type(event).__name__ != "SystemPromptEvent":
        contract.log.info("%s\n%s", type(event).__name__, event.visualize.plain.strip())
