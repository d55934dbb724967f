"""What a request to OpenAI's API may hold."""

from typing import Any

from benchmark.sandbox.gateway.schema import (
    Context,
    Rule,
    by_type,
    each,
    fields,
    flag,
    inline,
    issued,
    never,
    one_of,
    only_if_issued,
    refusal,
    text_or,
)

_CACHING = "cache_control prompt_cache_breakpoint"
_SHARED = """model metadata parallel_tool_calls prompt_cache_key prompt_cache_retention reasoning
    safety_identifier store temperature top_logprobs top_p user"""
_SHARED_RULES = {
    "stream": flag,
    "service_tier": one_of("auto", "default", "flex"),  # the others cost more than the price says
    "prompt_cache_options": fields("mode ttl prewarm", comparison_response_id=issued),
}


def _data_url(value: Any, place: str, context: Context) -> Any:
    if not (isinstance(value, str) and value.startswith("data:")):
        raise refusal(place, "must be a data: URL, as the provider may fetch nothing")
    return inline(value, place, context)


def _requiring(name: str, inner: Rule) -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        if not value.get(name):
            raise refusal(f"{place}.{name}", "is required by the gateway")
        return inner(value, place, context)

    return rule


def _image_url(value: Any, place: str, context: Context) -> Any:
    rule = _data_url if isinstance(value, str) else fields("detail", url=_data_url)
    return rule(value, place, context)


_AUDIO = fields(_CACHING, input_audio=fields("format", data=inline))

_CHAT_PART = by_type(
    {
        "text": fields(f"text {_CACHING}"),
        "refusal": fields("refusal"),
        "image_url": fields(_CACHING, image_url=_image_url),
        "input_audio": _AUDIO,
        "file": fields(_CACHING, file=fields("filename", file_data=inline, others=never)),
    }
)
_CHAT_TOOL = by_type(
    {"function": fields(f"function {_CACHING}"), "custom": fields(f"custom {_CACHING}")}
)

CHAT = fields(
    f"""{_SHARED} frequency_penalty function_call functions logit_bias logprobs
    max_completion_tokens max_tokens n prediction presence_penalty reasoning_effort response_format
    seed stop verbosity"""
    # Sampling and thinking on compatible servers.
    " enable_thinking include_reasoning min_p repetition_penalty thinking top_k usage",
    chat_template_kwargs=fields(others=flag),
    messages=each(
        fields(
            f"""role name refusal function_call tool_calls tool_call_id {_CACHING}
            extra_content reasoning reasoning_content reasoning_details thinking_blocks""",
            content=text_or(each(_CHAT_PART)),
            audio=never,
        )
    ),
    modalities=each(one_of("text")),
    stream_options=fields("include_usage include_obfuscation"),
    tool_choice=text_or(
        by_type(
            {
                "function": fields("function"),
                "custom": fields("custom"),
                "allowed_tools": fields(allowed_tools=fields("mode", tools=each(_CHAT_TOOL))),
            }
        )
    ),
    tools=each(_CHAT_TOOL),
    others=never,
    **_SHARED_RULES,
)

_CONTENT = text_or(
    each(
        by_type(
            {
                "input_text": fields(f"text {_CACHING}"),
                "output_text": fields("text annotations logprobs"),
                "refusal": fields("refusal"),
                "input_image": fields(f"detail {_CACHING}", image_url=_data_url, file_id=never),
                "input_file": fields(
                    f"detail filename {_CACHING}", file_data=inline, file_id=never, file_url=never
                ),
                "input_audio": _AUDIO,
            }
        )
    )
)
_LOCAL = by_type({"local": fields("skills")})
_FUNCTIONS = {
    "function": fields("name description parameters strict output_schema defer_loading"),
    "custom": fields("name description format defer_loading"),
}
_TOOLS = _FUNCTIONS | {
    "namespace": fields("name description", tools=each(by_type(_FUNCTIONS))),
    "apply_patch": fields(),
    "local_shell": fields(),
    "shell": _requiring("environment", fields(environment=_LOCAL)),
}
_CHOICES = _TOOLS | {"shell": fields()}


def _item(names: str, **rules: Rule) -> Rule:
    return fields(f"status call_id name namespace {names}", id=only_if_issued, **rules)


_ITEM = by_type(
    {
        "message": _item("role phase", content=_CONTENT),
        "function_call": _item("arguments"),
        "function_call_output": _item("", output=_CONTENT),
        "custom_tool_call": _item("input"),
        "custom_tool_call_output": _item("", output=_CONTENT),
        "apply_patch_call": _item("operation"),
        "apply_patch_call_output": _item("output"),
        "local_shell_call": _item("action"),
        "local_shell_call_output": _item("output"),
        "shell_call": _item("action", environment=_LOCAL),
        "shell_call_output": _item("output max_output_length"),
        # The provider looks these up, or decrypts them, so no transcript shows what they hold.
        "reasoning": _requiring(
            "id", fields("summary content encrypted_content status", id=issued)
        ),
        "compaction": _requiring("id", fields("encrypted_content", id=issued)),
        "item_reference": fields(id=issued),
    },
    default="message",
)


def _input_item(value: Any, place: str, context: Context) -> Any:
    if isinstance(value, dict) and not value.get("type") and "role" not in value:
        value = value | {"type": "item_reference"}  # as the provider would read it
    return _ITEM(value, place, context)


RESPONSES = fields(
    f"{_SHARED} include max_output_tokens max_tool_calls text truncation",
    context_management=each(by_type({"compaction": fields("compact_threshold")})),
    input=text_or(each(_input_item)),
    instructions=text_or(each(_input_item)),
    previous_response_id=issued,
    stream_options=fields("include_obfuscation"),
    tool_choice=text_or(
        by_type(_CHOICES | {"allowed_tools": fields("mode", tools=each(by_type(_CHOICES)))})
    ),
    tools=each(by_type(_TOOLS)),
    others=never,
    **_SHARED_RULES,
)


def _texts_or_tokens(value: Any, place: str, context: Context) -> Any:
    """Some servers also embed objects, which can name an image to fetch."""
    for row in value if isinstance(value, list) else [value]:
        if not all(isinstance(x, str | int) for x in (row if isinstance(row, list) else [row])):
            raise refusal(place, "must be text or tokens")
    return value


EMBEDDINGS = fields("model dimensions encoding_format user", input=_texts_or_tokens, others=never)
