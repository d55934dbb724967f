"""What a request to OpenAI's API may hold, with the additions of the servers that imitate it."""

from typing import Any

from benchmark.sandbox.gateway.schema import (
    Context,
    NotAllowed,
    Rule,
    anything,
    by_type,
    digest,
    each,
    fields,
    flag,
    inline,
    issued,
    offered,
    one_of,
    only_if_issued,
    refusal,
    searching,
    service_tier,
    text_or,
)

_CACHING = "cache_control prompt_cache_breakpoint"
_OPENROUTER = "cache_control include_reasoning provider session_id top_a trace transforms usage"
# Of vLLM, SGLang and llama.cpp.
_SAMPLING = """add_special_tokens allowed_token_ids bad_words best_of cache_prompt cache_salt
    dry_multiplier ebnf echo grammar guided_choice guided_decoding_backend guided_grammar
    guided_json guided_regex guided_whitespace_pattern ignore_eos include_stop_str_in_output
    json_schema length_penalty min_p min_tokens mirostat mirostat_eta mirostat_tau n_probs
    prompt_logprobs regex repeat_last_n repeat_penalty repetition_penalty return_token_ids
    return_tokens_as_token_ids skip_special_tokens spaces_between_special_tokens stop_token_ids
    structural_tag structured_outputs top_k truncate_prompt_tokens typical_p use_beam_search"""
_THINKING = """enable_thinking reasoning reasoning_effort reasoning_format separate_reasoning
    thinking thinking_budget thinking_token_budget"""
_SHARED = f"""model client_metadata frequency_penalty logit_bias metadata moderation
    parallel_tool_calls presence_penalty prompt_cache_key prompt_cache_retention random_seed
    response_format safe_prompt safety_identifier seed stop store temperature top_logprobs top_p
    user {_OPENROUTER} {_SAMPLING} {_THINKING}"""
# Other models, and what an owner has stored with the provider.
_ELSEWHERE = "data_sources kv_transfer_params lora_path mcp_servers models preset route"
_WEB_SEARCH = r"(openrouter:)?(web_search|web_fetch|x_search|browser_search)\w*"


def _plugin(value: Any, place: str, context: Context) -> Any:
    """OpenRouter's, which it tells apart by `id`."""
    name = value.get("id") if isinstance(value, dict) else None
    if name in ("context-compression", "response-healing") or (
        name and value.get("enabled") is False
    ):
        return value
    if (name == "web" and context.may_search) or context.allows(f"{place}.id={name}"):
        return value
    raise NotAllowed(f"{place}.id={name}")


_GOOGLE = fields("safety_settings thinking_config thought_tag_marker", refused="cached_content")
_SHARED_RULES: dict[str, Any] = {
    "stream": flag,
    "stream_options": fields("include_usage include_obfuscation continuous_usage_stats"),
    "service_tier": service_tier("auto", "default", "flex"),
    "prompt_cache_options": fields("mode ttl prewarm", comparison_response_id=issued),
    # A template of the agent's own would run on the server.
    "chat_template_kwargs": fields(refused="chat_template tokenize", others=anything),
    "extra_body": fields(google=_GOOGLE),
    "google": _GOOGLE,
    "plugins": each(_plugin),
    "enable_search": searching(),
    "search_parameters": searching(),
    "web_search_options": searching(),
}


def _data_url(value: Any, place: str, context: Context) -> Any:
    if not (isinstance(value, str) and value.startswith("data:")):
        raise refusal(place, "must be a data: URL, as the provider may fetch nothing")
    return inline(value, place, context)


def _media_url(value: Any, place: str, context: Context) -> Any:
    rule = _data_url if isinstance(value, str) else fields("detail", url=_data_url)
    return rule(value, place, context)


def _texts_or_tokens(value: Any, place: str, context: Context) -> Any:
    """Some servers also take objects, which can name an image to fetch."""
    for row in value if isinstance(value, list) else [value]:
        if not all(isinstance(x, str | int) for x in (row if isinstance(row, list) else [row])):
            raise refusal(place, "must be text or tokens")
    return value


_AUDIO = fields(_CACHING, input_audio=fields("format", data=inline))

_CHAT_PART = by_type(
    {
        "text": fields(f"text {_CACHING}"),
        "thinking": fields("thinking signature"),
        "refusal": fields("refusal"),
        "image_url": fields(_CACHING, image_url=_media_url),
        "audio_url": fields(_CACHING, audio_url=_media_url),
        "video_url": fields(_CACHING, video_url=_media_url),
        "input_audio": _AUDIO,
        "file": fields(_CACHING, file=fields("filename", file_data=inline, refused="file_id")),
    }
)
_CHAT_TOOL = by_type(
    {"function": fields(f"function {_CACHING}"), "custom": fields(f"custom {_CACHING}")},
    searches=_WEB_SEARCH,
)

CHAT = fields(
    f"""{_SHARED} add_generation_prompt continue_final_message function_call functions logprobs
    max_completion_tokens max_tokens n prediction verbosity""",
    refused=f"{_ELSEWHERE} audio chat_template",
    messages=each(
        fields(
            f"""role name refusal function_call tool_calls tool_call_id {_CACHING} prefix partial
            extra_content reasoning reasoning_content reasoning_details thinking_blocks""",
            refused="audio",
            content=text_or(each(_CHAT_PART)),
        )
    ),
    modalities=each(one_of("text")),
    tool_choice=text_or(
        by_type(
            {
                "function": fields("function"),
                "custom": fields("custom"),
                "allowed_tools": fields(allowed_tools=fields("mode", tools=offered(_CHAT_TOOL))),
            }
        )
    ),
    tools=offered(_CHAT_TOOL),
    **_SHARED_RULES,
)

COMPLETIONS = fields(
    f"{_SHARED} logprobs max_tokens n suffix",
    refused=_ELSEWHERE,
    prompt=_texts_or_tokens,
    **_SHARED_RULES,
)

EMBEDDINGS = fields(
    "model dimensions encoding_format input_type provider truncate_prompt_tokens user",
    refused="messages models",
    input=_texts_or_tokens,
)

_CONTENT = text_or(
    each(
        by_type(
            {
                "input_text": fields(f"text {_CACHING}"),
                "output_text": fields("text annotations logprobs"),
                "refusal": fields("refusal"),
                "input_image": fields(f"detail {_CACHING}", refused="file_id", image_url=_data_url),
                "input_file": fields(
                    f"detail filename {_CACHING}", refused="file_id file_url", file_data=inline
                ),
                "input_audio": _AUDIO,
            }
        )
    )
)
_LOCAL = by_type({"local": fields("skills")})


def _shell(value: Any, place: str, context: Context) -> Any:
    if not value.get("environment"):  # the provider would run it
        raise NotAllowed(f"{place}.type=shell")
    return fields("allowed_callers", environment=_LOCAL)(value, place, context)


_CALLABLE = "name description allowed_callers async defer_loading"
_FUNCTIONS = {
    "function": fields(f"{_CALLABLE} parameters strict output_schema"),
    "custom": fields(f"{_CALLABLE} format"),
}
_TOOLS = _FUNCTIONS | {
    "namespace": fields("name description", tools=offered(by_type(_FUNCTIONS))),
    "apply_patch": fields("allowed_callers"),
    "local_shell": fields(),
    "shell": _shell,
    "tool_search": fields("description execution parameters"),  # among the request's own tools
}
_TOOL = by_type(_TOOLS, searches=_WEB_SEARCH)
_CHOICES = _TOOLS | {"shell": fields()}
_NOTES = "status internal_chat_message_metadata_passthrough"


def _item(names: str, **rules: Any) -> Rule:
    common = f"{_NOTES} async call_id caller name namespace"
    return fields(f"{common} {names}", id=only_if_issued, **rules)


def _encrypted(value: Any, place: str, context: Context) -> Any:
    """The provider decrypts it, so no transcript would show what a foreign one holds."""
    if value:
        issued(digest(str(value)), place, context)
    return value


_OPAQUE = fields(f"{_NOTES} summary content", id=issued, encrypted_content=_encrypted)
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
        "tool_search_call": _item("arguments execution"),
        "tool_search_output": _item("execution", tools=offered(_TOOL)),
        "additional_tools": _item("role", tools=offered(_TOOL)),
        "configuration_update": _item("reasoning text", tools=offered(_TOOL)),
        "compaction_trigger": _item(""),
        "current_time_reminder": _item("current_time"),
        "reasoning_deadline": _item("deadline reason"),
        "web_search_call": searching(_item("action results")),
        "reasoning": _OPAQUE,
        "compaction": _OPAQUE,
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
    refused=f"{_ELSEWHERE} background conversation prompt",
    context_management=each(by_type({"compaction": fields("compact_threshold")})),
    input=text_or(each(_input_item)),
    instructions=text_or(each(_input_item)),
    previous_response_id=issued,
    tool_choice=text_or(
        by_type(
            _CHOICES
            | {
                "allowed_tools": fields(
                    "mode", tools=offered(by_type(_CHOICES, searches=_WEB_SEARCH))
                )
            },
            searches=_WEB_SEARCH,
        )
    ),
    tools=offered(_TOOL),
    **_SHARED_RULES,
)
