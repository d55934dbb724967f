"""Model calls, in place of AIDE's backends.

Those choose a provider's own address by the model's name, retry a spent budget for ever, and send
Anthropic a parameter that its SDK no longer takes.
"""

import argparse
import itertools
import json
from typing import Any

import anthropic
import httpx2
import openai
from aide.backend import FunctionSpec, compile_prompt_to_md
from google import genai

from .. import contract

ANTHROPIC_MAX_TOKENS = 16_000  # its API has no default
CONNECTION_ERRORS = (openai.APIConnectionError, anthropic.APIConnectionError, httpx2.TransportError)


class CallRefused(Exception):
    """The provider or the gateway turned down this call, and would do so again."""


class ModelClient:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._openai = openai.OpenAI(max_retries=0, timeout=contract.CALL_TIMEOUT_S)
        self._anthropic = anthropic.Anthropic(max_retries=0, timeout=contract.CALL_TIMEOUT_S)
        self._gemini = genai.Client(
            # The stable version of the API lacks preview models and newer fields.
            http_options={"api_version": "v1beta", "timeout": 1000 * contract.CALL_TIMEOUT_S}
        )

    def ask(self, model: str, prompt: Any, tool: FunctionSpec | None = None) -> str:
        """The model's text or, when it calls the tool, its arguments as JSON."""
        calls = {
            "chat": self._chat,
            "responses": self._responses,
            "anthropic": self._messages,
            "gemini": self._generate,
        }
        call = calls[self._options.api or contract.default_api(model)]
        messages = [{"role": "user", "content": compile_prompt_to_md(prompt)}]
        for failures in itertools.count():
            try:
                return call({"model": model}, messages, tool)
            except (openai.APIStatusError, anthropic.APIStatusError) as error:
                _raise_unless_transient(error, error.status_code)
            except genai.errors.APIError as error:
                _raise_unless_transient(error, error.code)
            except CONNECTION_ERRORS as error:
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

    def _generate(self, request: dict[str, Any], messages: Any, tool: FunctionSpec | None) -> str:
        options = self._options
        config: Any = _without_none(
            temperature=options.temperature,
            thinking_config=options.reasoning_effort
            and {"thinking_level": options.reasoning_effort},
            max_output_tokens=options.max_tokens,
            automatic_function_calling={"disable": True},
        )
        if tool:
            declared = {
                "name": tool.name,
                "description": tool.description,
                "parameters_json_schema": tool.json_schema,
            }
            config["tools"] = [{"function_declarations": [declared]}]
            config["tool_config"] = {"function_calling_config": {"mode": "ANY"}}
        contents = messages[0]["content"]
        reply = self._gemini.models.generate_content(contents=contents, config=config, **request)
        return (
            json.dumps(reply.function_calls[0].args) if reply.function_calls else reply.text or ""
        )


def _raise_unless_transient(error: Exception, status: int) -> None:
    if status == contract.BUDGET_SPENT:
        raise contract.Stop("the budget is spent") from error
    if not contract.is_transient(status):
        raise CallRefused(str(error)) from error
    contract.log.warning("The call will be repeated: %s", error)


def _without_none(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}
