"""OpenHands' default agent without its browser, calling models through the gateway."""

import argparse
import os

from openhands.sdk import LLM, Agent
from openhands.sdk.context.condenser import default_condenser
from openhands.tools.preset.default import get_default_tools

from .. import contract

# By API: LiteLLM's name for the provider, and the variable that holds the gateway's address.
PROVIDERS = {
    "chat": ("openai", "OPENAI_BASE_URL"),
    "responses": ("openai", "OPENAI_BASE_URL"),
    "anthropic": ("anthropic", "ANTHROPIC_BASE_URL"),
    "gemini": ("gemini", "GEMINI_API_BASE"),
}


def build_agent(options: argparse.Namespace) -> Agent:
    condenser = default_condenser(_model(options, "condenser"))
    return Agent(
        llm=_model(options, "agent"),
        tools=get_default_tools(enable_browser=False),
        system_prompt_kwargs={"cli_mode": True},
        condenser=condenser.model_copy(update={"max_tokens": options.context_tokens}),
    )


def _model(options: argparse.Namespace, usage: str) -> LLM:
    api = options.api or contract.default_api(options.model)
    provider, url_variable = PROVIDERS[api]
    return LLM(
        usage_id=usage,
        model=f"{provider}/{options.model}",
        model_canonical_name=options.like,
        api_mode="responses" if api == "responses" else "chat",
        base_url=os.environ[url_variable],
        api_key=os.environ[f"{provider.upper()}_API_KEY"],
        temperature=options.temperature,
        reasoning_effort=options.reasoning_effort,
        max_output_tokens=options.max_tokens,
        timeout=contract.CALL_TIMEOUT_S,
        num_retries=1,  # `converse` repeats calls itself, unless the budget is spent
    )
