"""The conversation, with nobody to answer: it is kept going until there is a valid file."""

import argparse
from collections.abc import Iterator

from openhands.sdk import Conversation, Event
from openhands.sdk.conversation.exceptions import ConversationRunError
from openhands.sdk.conversation.state import ConversationExecutionStatus as Status
from openhands.sdk.llm.exceptions import LLMNoResponseError

from .. import contract, task
from .agent import build_agent


def converse(run: contract.Run, options: argparse.Namespace) -> str:
    conversation = Conversation(
        agent=build_agent(options),
        workspace=contract.CODE,
        callbacks=[_record],
        visualizer=None,
    )
    try:
        conversation.send_message(task.first_message(run, step="replies"))
        return _take_turns(conversation, run, options)
    finally:
        conversation.close()


def _take_turns(conversation: Conversation, run: contract.Run, options: argparse.Namespace) -> str:
    idle_turns = 0
    while (before := _steps(conversation)) < run.steps:
        _run_turn(conversation, run)
        status = conversation.state.execution_status
        if status == Status.STUCK:
            advice = "You are repeating yourself. Try something else."
        elif status != Status.FINISHED:
            continue  # summaries of the history used up some of the turn's steps
        elif reason := task.reason_to_go_on(options):
            advice = reason
        else:
            return task.FINISHED

        idle_turns = idle_turns + 1 if _steps(conversation) - before <= 1 else 0
        if idle_turns == task.MAX_IDLE_TURNS:
            return task.IDLE
        conversation.send_message(task.next_message(run, advice, steps_done=_steps(conversation)))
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
        if refusals == contract.MAX_REFUSALS_IN_A_ROW:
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


def _record(event: Event) -> None:
    with (contract.LOGS / "events.jsonl").open("a", encoding="utf-8", errors="replace") as events:
        print(event.model_dump_json(exclude_none=True), file=events)
    if type(event).__name__ != "SystemPromptEvent":
        contract.log.info("%s\n%s", type(event).__name__, event.visualize.plain.strip())
