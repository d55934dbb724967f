"""What a request to Anthropic's API may hold."""

import re
from typing import Any

from benchmark.sandbox.gateway.schema import (
    Context,
    by_type,
    each,
    fields,
    flag,
    inline,
    never,
    one_of,
    text_or,
)

# Tools that Anthropic defines and the agent runs. Each version is a type of its own.
_CLIENT_TOOL = re.compile(r"(bash|computer|memory|text_editor)_\d{8}")

_BASE64 = fields("media_type", data=inline)
_PLAIN = {
    "text": fields("text citations cache_control"),
    "image": fields("cache_control transformations", source=by_type({"base64": _BASE64})),
}
_SOURCE = {
    "base64": _BASE64,
    "text": fields("media_type data"),
    "content": fields(content=text_or(each(by_type(_PLAIN)))),
}
_GIVEN = _PLAIN | {
    "document": fields("title context citations cache_control", source=by_type(_SOURCE)),
    "search_result": fields("source title citations cache_control", content=each(by_type(_PLAIN))),
    "tool_reference": fields("tool_name cache_control"),
}
_BLOCKS = _GIVEN | {
    "thinking": fields("thinking signature"),
    "redacted_thinking": fields("data"),
    "compaction": fields("content encrypted_content signature cache_control"),
    "tool_use": fields("id name input caller cache_control"),
    "tool_result": fields(
        "tool_use_id is_error cache_control", content=text_or(each(by_type(_GIVEN)))
    ),
}
_TOOL = fields(
    """name description input_schema input_examples strict defer_loading eager_input_streaming
    cache_control max_characters display_width_px display_height_px display_number enable_zoom"""
)


def _tool(value: Any, place: str, context: Context) -> Any:
    kind = str(value.get("type")) if isinstance(value, dict) else ""
    allowed = kind if _CLIENT_TOOL.fullmatch(kind) else "custom"
    return by_type({allowed: _TOOL}, default="custom")(value, place, context)


MESSAGES = fields(
    """model max_tokens cache_control compaction context_management metadata output_config
    output_format stop_sequences temperature thinking tool_choice top_k top_p""",
    messages=each(fields("role", content=text_or(each(by_type(_BLOCKS))))),
    system=text_or(each(by_type(_PLAIN))),
    tools=each(_tool),
    stream=flag,
    service_tier=one_of("auto", "standard_only"),
    speed=one_of("standard"),  # `fast` costs more than the price says
    others=never,
)
