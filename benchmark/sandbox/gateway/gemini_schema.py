"""What a request to Gemini's API may hold."""

import re
from typing import Any

from benchmark.sandbox.gateway.schema import (
    LEFT_OUT,
    Context,
    NotAllowed,
    Rule,
    each,
    fields,
    inline,
    leave_out,
    offered,
    refusal,
    searching,
    service_tier,
    unknown,
)


def _camel(name: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)


def _message(
    names: str = "", /, *, refused: str = "", others: Rule = unknown, **rules: Rule
) -> Rule:
    """An object, whose fields Google reads in either spelling: top_p or topP."""
    return fields(
        f"{names} {_camel(names)}",
        refused=f"{refused} {_camel(refused)}",
        others=others,
        **{_camel(name): rule for name, rule in rules.items()} | rules,
    )


def _repeated(rule: Rule) -> Rule:
    """Google reads a single value as a list of one."""

    def listed(value: Any, place: str, context: Context) -> Any:
        return rule(value if isinstance(value, list) else [value], place, context)

    return listed


def _text(value: Any, place: str, context: Context) -> Any:
    if not isinstance(value, str):
        raise refusal(place, "must be text")
    return value


_BLOB = _message("mime_type display_name", data=inline)
_MEDIA = "media_resolution video_metadata"
_PART = _message(
    f"text thought thought_signature function_call part_metadata {_MEDIA}",
    refused="executable_code code_execution_result file_data",
    inline_data=_BLOB,
    function_response=_message(
        "id name response scheduling will_continue",
        parts=_repeated(each(_message(_MEDIA, refused="file_data", inline_data=_BLOB))),
    ),
    tool_call=searching(),
    tool_response=searching(),
)
_CONTENT = _message("role", parts=_repeated(each(_PART)))
_SEARCH = searching(otherwise=leave_out)
_TOOL = _message(
    "function_declarations",
    others=leave_out,
    google_search=_SEARCH,
    google_search_retrieval=_SEARCH,
    url_context=_SEARCH,
)


def _tool(value: Any, place: str, context: Context) -> Any:
    """Here a tool has no type. Each of its fields turns on a tool of another kind."""
    kept = {
        name: given for name, given in _TOOL(value, place, context).items() if given is not None
    }
    if not kept and (asked := [name for name, given in value.items() if given is not None]):
        raise NotAllowed(f"{place}.{asked[0]}")
    return kept or LEFT_OUT


_GENERATING: dict[str, Any] = {
    "refused": "cached_content",
    "contents": _repeated(each(_CONTENT)),
    "system_instruction": _CONTENT,
    "tools": _repeated(offered(_tool)),
    "tool_config": _message(
        "function_calling_config", include_server_side_tool_invocations=_SEARCH
    ),
    "generation_config": _message(
        """candidate_count enable_enhanced_civic_answers frequency_penalty image_config logprobs
        max_output_tokens media_resolution presence_penalty response_format response_json_schema
        response_logprobs response_mime_type response_modalities response_schema seed stop_sequences
        temperature thinking_config top_k top_p""",
        refused="model_config routing_config",
    ),
    "service_tier": service_tier("unspecified", "standard", "flex"),
}
_SETTINGS = "model labels safety_settings store"

GENERATE = _message(_SETTINGS, **_GENERATING)
COUNT_TOKENS = _message(_SETTINGS, generate_content_request=GENERATE, **_GENERATING)

_EMBEDDING = "auto_truncate output_dimensionality task_type title"
EMBED = _message(f"model {_EMBEDDING}", content=_CONTENT, embed_content_config=_message(_EMBEDDING))
BATCH_EMBED = _message("model", requests=each(EMBED))
# Vertex AI's older way to embed. Its other models take other fields, which can name files.
PREDICT = _message(
    instances=each(_message("task_type title", refused="prompt image video", content=_text)),
    parameters=_message("auto_truncate output_dimensionality"),
)
