import json
import socket
import threading
from dataclasses import replace

import openai
import pytest
import urllib3

from benchmark.sandbox.access import Network
from benchmark.sandbox.sidecar import relay
from benchmark.sandbox.usage import ModelUsage
from tests.gateways import KEY, Run, model_access
from tests.model_server import ModelServer, Raw, Reply, ToolCall

HELLO = [{"role": "user", "content": "Hello"}]
TEXT, ARGUMENTS = "One two three.", {"command": "ls -l"}
REPLY = Reply(TEXT, [ToolCall("run", ARGUMENTS)], 1000, 50, 600, 100)
COST = (300 * 2 + 600 * 0.5 + 100 * 4 + 50 * 10) / 1e6


@pytest.fixture
def provider():
    with ModelServer(lambda request: REPLY) as server:
        yield server


@pytest.fixture
def run(tmp_path, provider):
    with Run(tmp_path, model_access(provider.url)) as run:
        yield run


def chat(run, stream):
    call = {"model": "gpt", "messages": HELLO}
    if stream:
        with run.openai.chat.completions.stream(**call) as events:
            return events.get_final_completion().to_dict()
    return run.openai.chat.completions.create(**call).to_dict()


def respond(run, stream):
    if stream:
        with run.openai.responses.stream(model="gpt", input="Hello") as events:
            return events.get_final_response().to_dict(warnings=False)
    return run.openai.responses.create(model="gpt", input="Hello").to_dict()


def message(run, stream):
    call = {"model": "claude", "messages": HELLO, "max_tokens": 100}
    if stream:
        with run.anthropic.messages.stream(**call) as events:
            return events.get_final_message().to_dict(warnings=False)
    return run.anthropic.messages.create(**call).to_dict()


def text_and_arguments(reply):
    if "choices" in reply:
        said = reply["choices"][0]["message"]
        return said["content"], json.loads(said["tool_calls"][0]["function"]["arguments"])
    if "output" in reply:
        said, call = reply["output"]
        return said["content"][0]["text"], json.loads(call["arguments"])
    return reply["content"][0]["text"], reply["content"][1]["input"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("call", "model"), [(chat, "gpt-real"), (respond, "gpt-real"), (message, "claude-real")]
)
def test_a_call_is_passed_on_metered_and_written_down(run, provider, call, model, stream):
    assert text_and_arguments(call(run, stream)) == (TEXT, ARGUMENTS)

    [request] = provider.requests
    assert request.body["model"] == model
    assert run.usage.models == {model: ModelUsage(1, 1000, 50, pytest.approx(COST))}
    [line] = run.transcript
    assert (line["path"], line["model"], line["status"]) == (request.path, model, 200)
    assert line["request"] == request.body
    assert text_and_arguments(line["response"]) == (TEXT, ARGUMENTS)
    assert (line["tokens"]["cache_read"], line["cost_usd"]) == (600, pytest.approx(COST))


def test_connections_are_used_again(run, provider, monkeypatch):
    accepted, accept = [], run.gateway.get_request
    monkeypatch.setattr(run.gateway, "get_request", lambda: accepted.append(1) or accept())
    for stream in (False, True, True, False):
        message(run, stream)
    assert len({request.port for request in provider.requests}) == len(accepted) == 1


def test_a_stream_is_passed_on_as_it_arrives(run, provider):
    heard, in_time = threading.Event(), []
    provider.reply = lambda _: Reply(
        TEXT, before_event=lambda number: number == 2 and in_time.append(heard.wait(10))
    )
    for chunk in run.openai.chat.completions.create(model="gpt", messages=HELLO, stream=True):
        if chunk.choices[0].delta.content == "One ":
            heard.set()
    assert in_time == [True]


@pytest.mark.parametrize("asked", [False, True])
def test_a_chat_stream_has_a_usage_chunk_only_if_the_agent_asked(run, asked):
    chunks = run.openai.chat.completions.create(
        model="gpt", messages=HELLO, stream=True, stream_options={"include_usage": asked}
    )
    assert [chunk.usage.total_tokens for chunk in chunks if not chunk.choices] == [1050] * asked
    assert run.usage.tokens == 1050


def test_embeddings_are_metered_and_counting_tokens_is_free(run):
    vectors = run.openai.embeddings.create(model="gpt", input=["a", "b"]).data
    assert [vector.embedding for vector in vectors] == [[0.5, 1.0]] * 2
    assert run.anthropic.messages.count_tokens(model="claude", messages=HELLO).input_tokens == 1000
    assert run.usage.models == {"gpt-real": ModelUsage(1, 1000, 0, 0.002)}


def test_both_sdks_list_the_routes(run, provider):
    for client in (run.openai, run.anthropic):
        assert [model.id for model in client.models.list()] == ["gpt", "claude", "unpriced"]
    assert not provider.requests


def test_the_key_is_added_and_only_listed_headers_pass(run, provider):
    provider.reply = lambda _: Raw(
        200, {}, {"Set-Cookie": "a=b", "OpenAI-Organization": "owner", "X-Request-Id": "r1"}
    )
    extra = {
        "extra_headers": {"OpenAI-Project": "p", "Cookie": "c", "anthropic-version": "2024-01-01"},
        "extra_query": {"x": "y", "beta": "true"},
    }
    reply = run.openai.chat.completions.with_raw_response.create(
        model="gpt", messages=HELLO, **extra
    )
    run.anthropic.beta.messages.create(
        model="claude", messages=HELLO, max_tokens=9, betas=["one", "two"], **extra
    )
    run.openai.chat.completions.create(model="unpriced", messages=HELLO)

    assert set(reply.headers) == {"content-type", "content-length", "x-request-id"}
    always = {"host", "accept-encoding", "content-length", "content-type", "user-agent"}
    assert [
        (each.query, {k: v for k, v in each.headers.items() if k.lower() not in always})
        for each in provider.requests
    ] == [
        ("", {"authorization": f"Bearer {KEY}"}),
        (
            "beta=true",
            {"x-api-key": KEY, "anthropic-version": "2024-01-01", "anthropic-beta": "one,two"},
        ),
        ("", {}),
    ]


def test_an_unknown_model_is_told_the_known_ones(run):
    with pytest.raises(openai.NotFoundError) as raised:
        run.openai.chat.completions.create(model="gpt:online", messages=HELLO)
    assert "gpt, claude, unpriced" in raised.value.body["message"]


def test_the_other_apis_model_is_refused_in_the_callers_shape(run, provider):
    import anthropic

    with pytest.raises(anthropic.BadRequestError) as raised:
        run.anthropic.messages.create(model="gpt", messages=HELLO, max_tokens=9)
    assert raised.value.body["type"] == "error"
    assert "/v1/chat/completions" in raised.value.body["error"]["message"]
    assert not provider.requests


def test_an_offline_run_has_no_models(run, provider):
    run.access = replace(run.access, network=Network.OFFLINE)
    for call in (lambda: chat(run, False), run.openai.models.list):
        with pytest.raises(openai.PermissionDeniedError):
            call()
    assert not provider.requests


@pytest.mark.parametrize("path", ["files", "responses/resp_1", "responses", "chat/completions"])
def test_what_the_provider_stores_cannot_be_listed(run, provider, path):
    assert urllib3.request("GET", f"{run.url}/v1/{path}").status == 404
    assert not provider.requests


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"junk", 400),
        (b"[]", 400),
        (b"{}", 400),
        (b'{"model": "gpt", "temperature": 1e999}', 400),
        (b'{"model": "gpt", "stream": "yes"}', 400),
        (b'{"model": "gpt", "messages": [[]]}', 400),
        (b"[" * 100_000, 400),
        (b"[" + b"0," * 1_000_001 + b"0]", 413),
        (b" " * (32 * 1024**2 + 1), 413),
        ([b"{}"], 411),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, int) else str(value[:30]),
)
def test_a_malformed_call_is_refused_for_good(run, provider, body, status):
    reply = urllib3.request("POST", f"{run.url}/v1/chat/completions", body=body, retries=False)
    assert (reply.status, reply.headers["x-should-retry"]) == (status, "false")
    assert reply.json()["error"]["message"]
    assert not provider.requests


def test_our_own_fault_is_retried(run, caplog):
    faults = [RuntimeError(KEY)]

    def access(name):
        if faults:
            raise faults.pop()
        return run.access

    run.gateway.access = access
    reply = run.openai.with_options(max_retries=1).models.with_raw_response.list()
    assert reply.retries_taken == 1
    assert "RuntimeError" in caplog.text
    assert KEY not in caplog.text


def test_a_providers_error_keeps_its_status_and_advice_and_is_free(run, provider):
    error = {"message": "Slow down.", "code": "rate_limit_exceeded"}
    provider.reply = lambda _: Raw(429, {"error": error}, {"Retry-After": "7"})
    with pytest.raises(openai.RateLimitError) as raised:
        chat(run, False)
    assert (raised.value.body, raised.value.response.headers["retry-after"]) == (error, "7")
    assert run.usage.models == {}
    assert run.transcript[0]["status"] == 429


def test_a_redirect_is_neither_followed_nor_retried(run, provider):
    provider.reply = lambda _: Raw(307, b"", {"Location": f"{provider.url}/elsewhere"})
    with pytest.raises(openai.InternalServerError, match="redirected"):
        run.openai.with_options(max_retries=2).responses.create(model="gpt", input="Hello")
    assert len(provider.requests) == 1


def test_a_provider_that_is_down_may_be_retried_and_is_free(run):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        run.access = model_access(f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(openai.InternalServerError, match="cannot be reached") as raised:
            chat(run, False)
    assert raised.value.response.headers["x-should-retry"] == "true"
    assert run.usage.models == {}


ECHOES = f"Bad key {KEY}, or {KEY[:10]}****{KEY[-4:]}, or ...{KEY[-4:]}, or {KEY[:14]}"
ECHOED = json.dumps({"error": {"message": ECHOES}}).encode()


@pytest.mark.parametrize(
    "raw",
    [
        Raw(401, {"error": {"message": f"The key that ends in {KEY[-4:]} is wrong."}}),
        Raw(400, ECHOED, {"X-Request-Id": KEY}),
        Raw(500, f"<p>{ECHOES}</p>".encode()),
        Raw(200, ECHOED),
        Raw(200, {"choices": [{"message": {"content": KEY}}]}),
        Raw(200, [b"data: " + ECHOED[:40], ECHOED[40:] + b"\n\n"]),
        Raw(200, {}, {f"Bad header {KEY}": "x"}),
    ],
)
def test_a_key_that_the_provider_echoes_shows_nowhere(run, provider, caplog, raw):
    caplog.set_level("DEBUG")
    provider.reply = lambda _: raw
    body = {"model": "gpt", "messages": HELLO}
    reply = urllib3.request("POST", f"{run.url}/v1/chat/completions", json=body, retries=False)
    assert reply.status == raw.status
    seen = f"{reply.data} {reply.headers} {run.transcript} {caplog.text}"
    assert KEY[:10] not in seen
    assert KEY[-4:] not in seen


def test_a_key_that_cannot_be_sent_is_not_quoted(run, provider):
    run.access = model_access(provider.url, key=f"{KEY}\n")
    with pytest.raises(openai.AuthenticationError) as raised:
        chat(run, False)
    assert KEY not in f"{raised.value} {run.transcript}"


def test_a_placeholder_key_does_not_spoil_replies(run, provider):
    run.access = model_access(provider.url, key="two")
    assert text_and_arguments(chat(run, False))[0] == TEXT


def test_the_relay_holds_no_piece_of_a_stream_back():
    with relay.listen(0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
