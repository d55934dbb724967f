"""Model calls, in place of AIDE's backends.

Those choose a provider's own address by the model's name, retry a spent budget for ever, and send
Anthropic a parameter that its SDK no longer takes.
"""

import argparse
import itertools
import json
from typing import Any

import anthropic
import openai
from aide.backend import FunctionSpec, compile_prompt_to_md

from . import contract

CALL_TIMEOUT_S = 1800
ANTHROPIC_MAX_TOKENS = 16_000  # its API has no default


class CallRefused(Exception):
    """The provider or the gateway turned down this call, and would do so again."""


class ModelClient:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._openai = openai.OpenAI(max_retries=0, timeout=CALL_TIMEOUT_S)
        self._anthropic = anthropic.Anthropic(max_retries=0, timeout=CALL_TIMEOUT_S)

    def ask(self, model: str, prompt: Any, tool: FunctionSpec | None = None) -> str:
        """The model's text or, when it calls the tool, its arguments as JSON."""
        calls = {"chat": self._chat, "responses": self._responses, "anthropic": self._messages}
        call = calls[contract.choose_api(model, self._options)]
        messages = [{"role": "user", "content": compile_prompt_to_md(prompt)}]
        for failures in itertools.count():
            try:
                return call({"model": model}, messages, tool)
            except (openai.APIStatusError, anthropic.APIStatusError) as error:
                if contract.budget_is_spent(error):
                    raise contract.Stop("the budget is spent") from error
                if not contract.is_transient(error.status_code):
                    raise CallRefused(str(error)) from error
                contract.log.warning("The call will be repeated: %s", error)
            except (openai.APIConnectionError, anthropic.APIConnectionError) as error:
                contract.log.warning("The call will be repeated: %s", error)
            contract.back_off(failures)
        raise AssertionError

    def _chat(self, request: dict[str, Any], messages: Any, tool: FunctionSpec | None) -> str:
        options = self._options
        request |= _without_none(
            temperature=options.temperature,
            reasoning_effort=options.reasoning_effort,
            max_completion_tokens=options.max_tokens,
            tools=tool and [tool.as_openai_tool_dict],
            tool_choice=tool and tool.openai_tool_choice_dict,
        )
        reply = self._openai.chat.completions.create(messages=messages, **request)
        for choice in reply.choices or []:
            for called in choice.message.tool_calls or []:
                return str(called.function.arguments)
            return choice.message.content or ""
        return ""

    def _responses(self, request: dict[str, Any], messages: Any, tool: FunctionSpec | None) -> str:
        options = self._options
        request |= _without_none(
            temperature=options.temperature,
            reasoning=options.reasoning_effort and {"effort": options.reasoning_effort},
            max_output_tokens=options.max_tokens,
            # AIDE's form of the tool for this API leaves out its description and parameters.
            tools=tool and [{"type": "function", **tool.as_openai_tool_dict["function"]}],
            tool_choice=tool and tool.openai_responses_tool_choice_dict,
        )
        reply = self._openai.responses.create(input=messages, **request)
        called = (item.arguments for item in reply.output if item.type == "function_call")
        return str(next(called, reply.output_text))

    def _messages(self, request: dict[str, Any], messages: Any, tool: FunctionSpec | None) -> str:
        options = self._options
        request |= _without_none(
            extra_body=_without_none(temperature=options.temperature),
            output_config=options.reasoning_effort and {"effort": options.reasoning_effort},
            max_tokens=options.max_tokens or ANTHROPIC_MAX_TOKENS,
            # The tool is not forced, which a model that thinks first would refuse.
            tools=tool and [tool.as_anthropic_tool_dict],
            system=tool and f"Answer by calling {tool.name}.",
        )
        blocks = self._anthropic.messages.create(messages=messages, **request).content
        called = (json.dumps(block.input) for block in blocks if block.type == "tool_use")
        return next(called, "".join(block.text for block in blocks if block.type == "text"))


def _without_none(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}
