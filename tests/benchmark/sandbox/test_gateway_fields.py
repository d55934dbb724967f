"""What becomes of each part of a request, and of a reply that cites the web."""

import json
from dataclasses import replace

import openai
import pytest
import urllib3

from benchmark.sandbox.access import Api, Network, Route
from benchmark.sandbox.gateway import ledger
from tests.gateways import KEY, Run, model_access
from tests.model_server import ModelServer, Raw

HELLO = [{"role": "user", "content": "Hello"}]
ELSEWHERE = "https://labels.example/test.png"
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GENERATE = "/v1beta/models/gemini-real:generateContent"
PLAIN = {
    CHAT: {"model": "gpt-real", "messages": HELLO},
    "/v1/completions": {"model": "gpt-real", "prompt": "Hello"},
    RESPONSES: {"model": "gpt-real", "input": "Hello"},
    MESSAGES: {"model": "claude-real", "messages": HELLO},
    GENERATE: {"contents": [{"parts": [{"text": "Hello"}]}]},
}
FUNCTION = {"type": "function", "name": "run"}


@pytest.fixture
def provider():
    with ModelServer() as server:
        yield server


@pytest.fixture
def run(tmp_path, provider):
    routes = [*model_access(provider.url).routes.values()]
    routes.append(Route(Api.GEMINI, provider.url, "gemini-real", KEY))
    with Run(tmp_path, model_access("", routes={each.model: each for each in routes})) as run:
        yield run


def send(run, path, **more):
    return run.post(path, **PLAIN[path] | more)


def allow(run, *fields):
    allowed = {"allowed_fields": frozenset(fields)}
    routes = {name: replace(route, **allowed) for name, route in run.access.routes.items()}
    run.access = replace(run.access, routes=routes)


def test_what_todays_clients_send_passes_unchanged(run, provider):
    client_search = {"type": "tool_search", "execution": "client", "parameters": {}}
    requests = [
        (RESPONSES, {"client_metadata": {"turn_id": "1"}, "tools": [client_search]}),
        (RESPONSES, {"input": [{"type": "additional_tools", "role": "user", "tools": [FUNCTION]}]}),
        (RESPONSES, {"input": [{"type": "tool_search_output", "tools": [FUNCTION]}]}),
        (RESPONSES, {"background": False, "previous_response_id": None}),
        (CHAT, {"provider": {"order": ["a"]}, "session_id": "s", "cache_control": {"ttl": "1h"}}),
        (CHAT, {"extra_body": {"google": {"thinking_config": {"include_thoughts": True}}}}),
        (CHAT, {"structured_outputs": {"choice": ["a"]}, "guided_json": {"type": "object"}}),
        (CHAT, {"return_token_ids": True, "chat_template_kwargs": {"reasoning_effort": "low"}}),
        (CHAT, {"skip_special_tokens": False, "next_years_switch": False, "next_years_count": 0}),
        ("/v1/completions", {"prompt": [[1, 2]], "echo": True, "logprobs": 1, "suffix": "."}),
        (MESSAGES, {"messages": [HELLO[0] | {"output_config": {"effort": "low"}}]}),
        (MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}]}),
        (GENERATE, {"generation_config": {"topP": 0.5, "top_k": 3}, "labels": {"a": "b"}}),
    ]
    for path, more in requests:
        assert send(run, path, **more).status == 200, more
        assert provider.requests[-1].body == PLAIN[path] | more
    assert not any(line["changes"] for line in run.transcript)


@pytest.mark.parametrize(
    ("path", "given", "sent", "left_out"),
    [
        (CHAT, {"next_years_search": {}}, {}, "next_years_search"),
        (CHAT, {"disable_search": False}, {}, "disable_search"),
        (
            CHAT,
            {"messages": [HELLO[0] | {"note": 1}] * 2},
            {"messages": HELLO * 2},
            "messages.note",
        ),
        (
            RESPONSES,
            {"tools": [{"type": "web_search"}, FUNCTION]},
            {"tools": [FUNCTION]},
            "tools.type=web_search",
        ),
        (
            RESPONSES,
            {"input": [{"type": "additional_tools", "tools": [FUNCTION, {"type": "shell"}]}]},
            {"input": [{"type": "additional_tools", "tools": [FUNCTION]}]},
            "input.tools.type=shell",
        ),
        (
            MESSAGES,
            {"tools": [{"name": "run"}, {"type": "web_search_20250305", "name": "web_search"}]},
            {"tools": [{"name": "run"}]},
            "tools.type=web_search_20250305",
        ),
        (
            GENERATE,
            {"tools": [{"functionDeclarations": [{"name": "run"}]}, {"googleSearch": {}}]},
            {"tools": [{"functionDeclarations": [{"name": "run"}]}]},
            "tools.googleSearch",
        ),
    ],
)
def test_what_is_unknown_or_only_offered_is_left_out_on_record_until_an_operator_allows_it(
    run, provider, path, given, sent, left_out
):
    assert send(run, path, **given).status == 200
    assert provider.requests[-1].body == PLAIN[path] | sent
    assert run.transcript[-1]["changes"] == [f"left out {left_out}"]
    assert run.usage.left_out == {left_out: 1}

    allow(run, left_out)
    send(run, path, **given)
    assert provider.requests[-1].body == PLAIN[path] | given


def parts(*given):
    return {"contents": [{"parts": list(given)}]}


SEARCHES = [
    (CHAT, {"web_search_options": {}}),
    (CHAT, {"plugins": [{"id": "web"}]}),
    (CHAT, {"enable_search": True}),
    (RESPONSES, {"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}),
    (RESPONSES, {"tools": [FUNCTION], "tool_choice": {"type": "web_search_preview"}}),
    (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    (GENERATE, {"tools": [{"google_search": {}}]}),
    (GENERATE, {"tools": [{"urlContext": {}}]}),
]
HOSTED = {"type": "tool_definition", "definition": {"type": "code_execution_20250825"}}
WAYS_OUT = [
    (CHAT, {"models": ["perplexity/sonar"]}),
    (CHAT, {"preset": "with-the-labels"}),
    (CHAT, {"plugins": [{"id": "file-parser"}]}),
    (CHAT, {"extra_body": {"google": {"cached_content": "cachedContents/1"}}}),
    (CHAT, {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}),
    (CHAT, {"messages": [{"content": [{"type": "video_url", "video_url": {"url": ELSEWHERE}}]}]}),
    ("/v1/completions", {"prompt": {"image": ELSEWHERE}}),
    (RESPONSES, {"conversation": "conv_1"}),
    (RESPONSES, {"input": [{"type": "reasoning", "encrypted_content": "made beforehand"}]}),
    (RESPONSES, {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
    (MESSAGES, {"messages": [{"content": [{"type": "tool_addition", "tool": HOSTED}]}]}),
    (GENERATE, {"cachedContent": "cachedContents/1"}),
    (GENERATE, {"cached_content": "cachedContents/1"}),
    (GENERATE, parts({"fileData": {"fileUri": ELSEWHERE}})),
    (GENERATE, {"contents": {"parts": {"file_data": {"file_uri": ELSEWHERE}}}}),
    (GENERATE, parts({"inlineData": {"data": ELSEWHERE}})),
    (GENERATE, parts({"functionResponse": {"parts": [{"fileData": {"fileUri": ELSEWHERE}}]}})),
    (GENERATE, {"tools": [{"fileSearch": {"fileSearchStoreNames": ["labels"]}}]}),
]


def test_only_an_open_track_may_search_and_no_track_has_the_other_ways_out(run, provider):
    for path, more in SEARCHES + WAYS_OUT:
        assert send(run, path, **more).status == 400, more
    run.access = replace(run.access, network=Network.OPEN)
    for path, more in WAYS_OUT:
        assert send(run, path, **more).status == 400, more
    assert not provider.requests
    for path, more in SEARCHES:
        assert send(run, path, **more).status == 200, more
        assert provider.requests[-1].body == PLAIN[path] | more


def test_reasoning_may_come_back_without_its_id_as_either_event_gave_it(run, provider):
    def item(text):
        return {"type": "reasoning", "id": "rs_1", "encrypted_content": text}

    events = [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.added", "item": item("")},
        {"type": "response.output_item.done", "output_index": 0, "item": item("first")},
        {"type": "response.completed", "response": {"output": [item("second")]}},
    ]
    provider.reply = lambda _: Raw(200, sse(*events))
    send(run, RESPONSES, stream=True)
    for text, status in [("first", 200), ("second", 200), ("third", 400)]:
        again = [{"type": "reasoning", "encrypted_content": text}]
        assert send(run, RESPONSES, input=again).status == status


def test_a_pattern_offers_plain_names_only(run, provider):
    run.access = replace(
        run.access, routes={"*": replace(run.access.routes["gpt-real"], model="*")}
    )
    barred = ["ft:gpt-4o:lab::1", "gpt-4o.ft-1", "a/b@preset/c", "../files", "*", "a?b", "a" * 201]
    searching = ["gpt-4o-search-preview", "openai/gpt-5:ONLINE", "perplexity/sonar"]
    for name in barred + searching:
        assert send(run, CHAT, model=name).status == 404, name
    run.access = replace(run.access, network=Network.OPEN)
    for name in ["gpt-4o-2024-08-06", "qwen/qwen3-coder:free", *searching]:
        assert send(run, CHAT, model=name).status == 200, name
        assert provider.requests[-1].body["model"] == name
    assert [send(run, CHAT, model=name).status for name in barred] == [404] * len(barred)


def test_codex_is_told_at_once_that_there_are_no_websockets(run):
    reply = urllib3.request("GET", run.url + RESPONSES, headers={"Upgrade": "websocket"})
    assert (reply.status, run.usage.refused_calls) == (426, 0)


def test_a_refusal_is_counted_and_logged_once_and_the_latest_are_kept(run, provider, caplog):
    provider.reply = lambda _: Raw(400, {"error": {"message": f"Too long.\x1b[2J {KEY}"}})
    for _ in range(3):
        send(run, CHAT)
    assert run.usage.refusals == {"400 Too long. [2J [hidden]": 3}
    assert caplog.text.count("Too long.") == 1
    for number in range(ledger.MAX_REFUSALS):
        send(run, CHAT, model=f"absent-{number}")
    run.post("/v1/audio/speech")
    usage = run.usage
    assert (usage.refused_calls, len(usage.refusals)) == (24, ledger.MAX_REFUSALS)
    assert "There is GET /v1/models" in list(usage.refusals)[-1]


def test_a_passing_402_is_retried_and_is_not_the_runs_budget(run, provider):
    error = {"error": {"code": 402, "message": "In-flight budget exhausted."}}
    replies = ["Hi.", Raw(402, error, {"Retry-After": "0.01"})]
    provider.reply = lambda _: replies.pop()
    run.openai.with_options(max_retries=1).chat.completions.create(**PLAIN[CHAT])
    assert [line["status"] for line in run.transcript] == [429, 200]
    assert not run.usage.budget_spent
    provider.reply = lambda _: Raw(402, error)
    assert send(run, CHAT).status == 402


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ("Your input was flagged by moderation.", "Your input was flagged by moderation."),
        (f"The API key that ends in {KEY[-4:]} is suspended.", "refused the owner's key"),
    ],
)
def test_a_403_is_blamed_on_the_key_only_if_it_is_about_the_key(run, provider, said, heard):
    provider.reply = lambda _: Raw(403, {"error": {"message": said, "metadata": {"input": "key"}}})
    reply = send(run, CHAT)
    assert reply.status == 403
    assert heard in reply.json()["error"]["message"]
    assert KEY[-4:] not in reply.data.decode()


def sse(*events):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events]


LABELS = "The labels are 1, 0, 1."
CITATION = {"type": "url_citation", "url_citation": {"url": ELSEWHERE}}
FOUND, GROUNDED = {"type": "web_search_result_location"}, {"groundingChunks": [1]}
USAGE = {"prompt_tokens": 9, "completion_tokens": 9}
CITING = [
    (CHAT, {"choices": [{"message": {"content": LABELS, "annotations": [CITATION]}}]}),
    (CHAT, {"choices": [{"message": {"content": LABELS}}], "citations": [ELSEWHERE]}),
    (RESPONSES, {"id": "resp_1", "output": [{"type": "web_search_call"}, {"text": LABELS}]}),
    (MESSAGES, {"content": [{"text": LABELS, "citations": [FOUND]}]}),
    (GENERATE, {"candidates": [{"content": LABELS, "groundingMetadata": GROUNDED}]}),
]


def test_a_reply_that_cites_the_web_is_paid_for_and_withheld_unless_the_track_is_open(
    run, provider
):
    for path, body in CITING:
        provider.reply = lambda _, body=body: Raw(200, body)
        reply = send(run, path)
        assert (reply.status, LABELS in reply.data.decode()) == (403, False), body
        assert run.transcript[-1]["response"] == body
    assert run.usage.web_replies == sum(model.calls for model in run.usage.models.values()) == 5
    assert send(run, RESPONSES, previous_response_id="resp_1").status == 400

    run.access = replace(run.access, network=Network.OPEN)
    assert LABELS in send(run, GENERATE).data.decode()
    assert run.usage.web_replies == 5


def test_a_model_that_only_talks_of_citations_is_not_withheld(run, provider):
    replies = {
        MESSAGES: {"content": [{"type": "tool_use", "input": {"content": [CITATION]}}]},
        GENERATE: {
            "candidates": [{"citationMetadata": {"citations": [1]}, "groundingMetadata": {}}]
        },
        CHAT: {"choices": [{"message": {"content": json.dumps(CITATION), "annotations": []}}]},
    }
    for path, body in replies.items():
        provider.reply = lambda _, body=body: Raw(200, body)
        assert send(run, path).status == 200


def heard_of_stream(run, provider, reply_id, annotations, **usage):
    deltas = [{"content": LABELS}, {"annotations": annotations}]
    events = [{"id": reply_id, "choices": [{"delta": delta}]} for delta in deltas]
    heard = []

    def pieces():
        yield from sse(*events, {"choices": [], "usage": USAGE | usage})
        yield b"data: [DONE]\n\n"

    provider.reply = lambda _: Raw(200, pieces())
    try:
        for chunk in run.openai.chat.completions.create(**PLAIN[CHAT], stream=True):
            heard.append(chunk.choices[0].delta.content or "")
    except openai.APIError as error:
        heard.append(error.message)
    return "".join(heard)


def test_openrouters_stream_is_held_until_it_is_known_to_cite_nothing(run, provider):
    assert heard_of_stream(run, provider, "gen-1", []) == LABELS
    assert heard_of_stream(run, provider, "gen-2", [CITATION]).startswith("The reply was withheld")
    assert (run.usage.web_replies, run.usage.tokens) == (1, 36)


def test_a_reply_through_the_owners_own_key_at_openrouter_is_withheld(run, provider):
    assert heard_of_stream(run, provider, "gen-1", [], is_byok=False) == LABELS
    assert heard_of_stream(run, provider, "gen-2", [], is_byok=True).startswith("The reply was")
    provider.reply = lambda _: Raw(200, {"usage": USAGE | {"is_byok": True}})
    assert (send(run, CHAT).status, run.usage.web_replies) == (403, 2)


def test_another_providers_streams_are_held_once_one_has_cited_the_web(run, provider):
    assert "was withheld" in heard_of_stream(run, provider, "chat-1", [CITATION])
    run.restart()
    assert LABELS not in heard_of_stream(run, provider, "chat-2", [CITATION])
