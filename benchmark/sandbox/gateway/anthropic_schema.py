"""What a request to Anthropic's API may hold."""

from benchmark.sandbox.gateway.schema import (
    by_type,
    each,
    fields,
    flag,
    inline,
    offered,
    one_of,
    searching,
    service_tier,
    text_or,
)

_DEFINED = fields(
    """name description input_schema input_examples strict defer_loading eager_input_streaming
    allowed_callers cache_control max_characters display_width_px display_height_px display_number
    enable_zoom"""
)
# The agent runs these itself, or they only search the request's own tools.
_OWN_TOOLS = "custom bash computer memory text_editor tool_search_tool_bm25 tool_search_tool_regex"
_TOOL = by_type(
    dict.fromkeys(_OWN_TOOLS.split(), _DEFINED),
    default="custom",
    searches=r"web_(search|fetch)_\d{8}",
    versioned=True,
)
_CHANGED_TOOL = fields(
    "cache_control",
    tool=by_type({"tool_reference": fields("name"), "tool_definition": fields(definition=_TOOL)}),
)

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
_TOOL_SEARCH = one_of("tool_search_tool_bm25", "tool_search_tool_regex")
_BLOCKS = _GIVEN | {
    "thinking": fields("thinking signature"),
    "redacted_thinking": fields("data"),
    "compaction": fields("content encrypted_content signature cache_control"),
    "tool_use": fields("id name input caller cache_control"),
    "tool_result": fields(
        "tool_use_id is_error status cache_control", content=text_or(each(by_type(_GIVEN)))
    ),
    "tool_addition": _CHANGED_TOOL,
    "tool_removal": _CHANGED_TOOL,
    "server_tool_use": fields(
        "id input caller cache_control", name=searching(otherwise=_TOOL_SEARCH)
    ),
    "tool_search_tool_result": fields("tool_use_id content cache_control"),
}
_BLOCK = by_type(_BLOCKS, searches=r"web_(search|fetch)_tool_result")

MESSAGES = fields(
    """model max_tokens cache_control compaction context_management metadata output_config
    output_format stop_sequences temperature thinking tool_choice top_k top_p""",
    refused="container fallbacks mcp_servers models plugins preset resumption thread",
    messages=each(fields("role output_config", content=text_or(each(_BLOCK)))),
    system=text_or(each(by_type(_PLAIN))),
    tools=offered(_TOOL),
    stream=flag,
    service_tier=one_of("auto", "standard_only"),
    speed=service_tier("standard"),
)
