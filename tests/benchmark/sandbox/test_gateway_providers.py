"""Gemini's API, Azure's and Vertex AI's addresses, the host's proxy, and prices."""

import base64
import io
import json
import socketserver
import threading
from dataclasses import replace

import jwt
import openai
import pytest
import time_machine
from google import genai
from google.genai import errors, types
from google.oauth2 import service_account

from benchmark.integrity.judge.client import Judge, JudgeUnavailable, UnusableReply
from benchmark.sandbox.access import PLACEHOLDER_KEY, Api, Platform, Price, Route
from benchmark.sandbox.gateway import prices
from benchmark.sandbox.gateway.routes import routes_for
from benchmark.sandbox.gateway.tokens import from_anthropic, from_gemini, from_openai
from benchmark.sandbox.usage import TRANSCRIPT_FILE, ModelUsage
from benchmark.transcripts import Transcript
from tests.gateways import KEY, PRICE, Run, model_access, service_account_file, service_account_key
from tests.model_server import ModelServer, Raw, Reply, ToolCall

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def provider():
    with ModelServer(lambda _: Reply("One two.", input_tokens=1000, output_tokens=50)) as server:
        yield server


@pytest.fixture
def run(tmp_path, provider):
    with Run(tmp_path, model_access(provider.url)) as run:
        offer(run, Route(Api.GEMINI, provider.url, "gemini-real", KEY, PRICE))
        yield run


def offer(run, route):
    run.access = replace(run.access, routes={"asked": route})


def google(run, **options):
    return genai.Client(api_key=PLACEHOLDER_KEY, http_options={"base_url": run.url}, **options)


@pytest.mark.parametrize("stream", [False, True])
def test_googles_sdk_makes_a_tool_call(run, provider, stream):
    listed = []

    def list_files(folder: str) -> str:
        listed.append(folder)
        return "train.csv"

    replies = [
        Reply("It has one file.", [], 1000, 50, 600),
        Reply("", [ToolCall("list_files", {"folder": "data"})], 1000, 50, 600),
    ]
    provider.reply = lambda _: replies.pop()
    with google(run) as client:
        chat = client.chats.create(model="asked", config={"tools": [list_files]})
        said = list(chat.send_message_stream("Look.")) if stream else [chat.send_message("Look.")]

    parts = [part for each in said for part in each.candidates[0].content.parts]
    assert ("".join(part.text or "" for part in parts), listed) == ("It has one file.", ["data"])
    request = provider.requests[-1]
    assert "/models/gemini-real:" in request.path
    assert request.headers["x-goog-api-key"] == KEY
    assert request.body["contents"][1]["parts"][0]["thoughtSignature"] == "c2ln"
    cost = 2 * (400 * 2 + 600 * 0.5 + 50 * 10) / 1e6
    assert run.usage.models == {"gemini-real": ModelUsage(2, 2000, 100, pytest.approx(cost))}
    with (run.space.folder / TRANSCRIPT_FILE).open("rb") as file:
        first, second = Transcript(file).calls(0, 2)
    assert ("Look." in first.asked, "list_files" in first.answered) == (True, True)
    assert ("Look." in second.asked, "train.csv" in second.asked) == (False, True)
    assert "text: It has one file." in second.answered
    assert second.changes == ["replaced the model asked"]


def test_googles_sdk_counts_embeds_lists_and_reads_a_refusal(run, provider):
    with google(run) as client:
        assert client.models.count_tokens(model="asked", contents="Hi").total_tokens == 1000
        assert not run.usage.models
        embedded = client.models.embed_content(model="asked", contents=["a", "b"]).embeddings
        assert [model.name for model in client.models.list()] == ["models/asked"]
        with pytest.raises(errors.ClientError, match=r"404 NOT_FOUND.*no model 'other'"):
            client.models.generate_content(model="other", contents="Hi")
        part = types.Part.from_bytes(data=b"\xfb\xff" * 30, mime_type="image/png")
        client.models.generate_content(model="asked", contents=part)
    assert [each.values for each in embedded] == [[0.5, 1.0]] * 2
    assert {each["model"] for each in provider.requests[1].body["requests"]} == {
        "models/gemini-real"
    }
    assert run.usage.models["gemini-real"].estimated_calls == 1


def test_a_gemini_model_also_chats_in_openais_form_where_calls_have_no_index(run, provider):
    def call(name, **more):
        return {"type": "function", "function": {"name": name, "arguments": "{}"}} | more

    pieces = [
        [call("a", id="1"), call("b", id="2")],
        [call("c", id=""), call("d", id="")],
        [call("e", id="5", index=0), call("f", id="6", index=0)],
    ]
    events = [{"choices": [{"delta": {"tool_calls": each}}]} for each in pieces]
    provider.reply = lambda _: Raw(200, [f"data: {json.dumps(e)}\n\n".encode() for e in events])
    list(run.openai.chat.completions.create(model="asked", messages=HELLO, stream=True))

    [request] = provider.requests
    assert request.path == "/v1beta/openai/chat/completions"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    calls = run.transcript[0]["response"]["choices"][0]["message"]["tool_calls"]
    assert [each["function"] for each in calls] == [call(name)["function"] for name in "abcdef"]


@pytest.mark.filterwarnings("ignore:deprecated")
@pytest.mark.parametrize("stream", [False, True])
def test_a_text_completion_is_metered_and_written_down(run, provider, stream):
    run.access = model_access(provider.url)
    reply = run.openai.completions.create(model="gpt", prompt="Count:", stream=stream)
    assert "".join(each.choices[0].text for each in (reply if stream else [reply])) == "One two."
    assert run.usage.models == {"gpt-real": ModelUsage(1, 1000, 50, pytest.approx(0.0025))}
    [call] = Transcript(io.BytesIO(json.dumps(run.transcript[0]).encode())).calls(0, 1)
    assert (call.asked, "text: One two." in call.answered) == ("Count:", True)


def addressed(request):
    signed = {name: request.headers[name] for name in ("api-key", "x-goog-api-key", "x-api-key")}
    return request.path, request.query, request.body, signed


def test_azure_is_called_as_its_own_sdk_would_call_it(run, provider):
    def calls(client, model):
        client.chat.completions.create(model=model, messages=HELLO)
        client.embeddings.create(model=model, input="a")
        client.responses.create(model=model, input="a")
        return [addressed(request) for request in provider.requests[-3:]]

    def azure(url, key):
        return run.enter_context(
            openai.AzureOpenAI(azure_endpoint=url, api_key=key, api_version="2025-04-01")
        )

    expected = calls(azure(provider.url, KEY), "ours")
    route = Route(Api.OPENAI, f"{provider.url}/", "ours", KEY, platform=Platform.AZURE)
    offer(run, replace(route, api_version="2025-04-01"))
    assert calls(run.openai, "asked") == expected
    assert calls(azure(run.url, PLACEHOLDER_KEY), "asked") == expected

    offer(run, replace(route, base_url=f"{provider.url}/openai/v1/", priced_as="gpt-5.5"))
    path, query, _, signed = calls(run.openai, "asked")[0]
    assert (path, query, signed["api-key"]) == ("/openai/v1/chat/completions", "", KEY)
    assert run.transcript[-1]["cost_usd"] == pytest.approx((1000 * 5 + 50 * 30) / 1e6)


def test_vertex_is_called_as_googles_sdk_would_call_it(run, provider):
    def calls(client, model):
        with client:
            client.models.generate_content(model=model, contents="a")
            list(client.models.generate_content_stream(model=model, contents="a"))
            client.models.count_tokens(model=model, contents="a")
            client.models.embed_content(model=model, contents="a")
        return [addressed(request) for request in provider.requests[-4:]]

    account = json.loads(service_account_file())
    credentials = service_account.Credentials.from_service_account_info(
        account,
        scopes=["https://www.googleapis.com/auth/cloud-platform"],
        always_use_jwt_access=True,
    )
    credentials._create_self_signed_jwt(None)
    credentials._jwt_credentials.refresh(None)
    credentials.token = theirs = credentials._jwt_credentials.token.decode()
    place = {"project": "our-lab", "location": "global", "credentials": credentials}
    direct = genai.Client(vertexai=True, http_options={"base_url": provider.url}, **place)
    expected = calls(direct, "real")

    route = Route(Api.GEMINI, provider.url, "real", json.dumps(account), platform=Platform.VERTEX)
    offer(run, route)
    assert calls(google(run, vertexai=True), "asked") == expected
    assert run.usage.tokens == 2 * 1050 + 1000
    ours = provider.requests[-1].headers["authorization"].removeprefix("Bearer ")
    public_key = service_account_key().public_key()
    claims = [jwt.decode(token, public_key, ["RS256"]) for token in (ours, theirs)]
    assert [each.pop("exp") - each.pop("iat") for each in claims] == [3600, 3600]
    assert claims[0] == claims[1]
    assert jwt.get_unverified_header(ours) == jwt.get_unverified_header(theirs)

    provider.reply = lambda _: Raw(400, {"error": {"message": f"Bad {ours}"}})
    assert ours not in run.post("/v1beta/models/asked:generateContent").data.decode()

    offer(run, replace(route, key=KEY))  # express mode
    run.post("/v1beta/models/asked:generateContent")
    path, _, _, signed = addressed(provider.requests[-1])
    assert (path, signed["x-goog-api-key"]) == (
        "/v1beta1/publishers/google/models/real:generateContent",
        KEY,
    )


def test_claude_on_vertex_is_called_as_anthropics_sdk_would_call_it(run, provider):
    import anthropic

    def calls(client, model):
        client.messages.create(model=model, messages=HELLO, max_tokens=9)
        list(client.messages.create(model=model, messages=HELLO, max_tokens=9, stream=True))
        client.messages.count_tokens(model=model, messages=HELLO)
        return [addressed(request) for request in provider.requests[-3:]]

    place = {"project_id": "our-lab", "region": "global", "access_token": "token"}
    with anthropic.AnthropicVertex(base_url=f"{provider.url}/v1", **place) as direct:
        expected = calls(direct, "claude@20250929")
    key, platform = service_account_file(), Platform.VERTEX
    offer(run, Route(Api.ANTHROPIC, provider.url, "claude@20250929", key, platform=platform))
    assert calls(run.anthropic, "asked") == expected


@pytest.fixture
def proxy_heard(monkeypatch):
    """What a proxy in HTTPS_PROXY is asked. It refuses all of it."""
    heard = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            heard.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HTTPS_PROXY", f"http://lab:p%40ss@127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield heard
        server.shutdown()


def test_the_gateway_and_the_judge_go_through_the_hosts_proxy(
    run, provider, proxy_heard, monkeypatch
):
    def ask_both(url):
        run.access = model_access(url)
        status = run.post("/v1/chat/completions", model="gpt", messages=HELLO).status
        with pytest.raises(JudgeUnavailable):
            Judge(f"{url}/v1", "judge", KEY).ask(HELLO)
        return status

    secure = provider.url.replace("http:", "https:")
    assert ask_both(secure) == 502
    assert not run.usage.models
    login = base64.b64encode(b"lab:p@ss").decode()
    tunnel = f"CONNECT {secure.removeprefix('https://')} "
    assert [(each.startswith(tunnel), login in each, KEY in each) for each in proxy_heard] == [
        (True, True, False)
    ] * 2
    assert Judge(f"{provider.url}/v1", "judge").ask(HELLO) == "One two."
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
    ask_both(secure)
    assert len(proxy_heard) == 2


def test_the_judge_waits_out_a_passing_402_and_skips_a_moderated_chunk(provider):
    judge = Judge(f"{provider.url}/v1", "judge", KEY)
    provider.reply = lambda _: Raw(402, {}, {"Retry-After": "7"})
    with pytest.raises(JudgeUnavailable) as raised:
        judge.ask(HELLO)
    assert raised.value.retry_after == 7
    provider.reply = lambda _: Raw(403, {"error": {"message": "Flagged by moderation."}})
    with pytest.raises(UnusableReply, match="moderation"):
        judge.ask(HELLO)


OPENAI = Route(Api.OPENAI, "https://api.openai.com/v1", "gpt-5.5", KEY)
CLAUDE = Route(Api.ANTHROPIC, "https://api.anthropic.com", "claude-opus-4-6", KEY)
GEMINI = Route(Api.GEMINI, "https://generativelanguage.googleapis.com", "gemini-2.5-pro", KEY)
SHORT = {"prompt_tokens": 100_000, "completion_tokens": 5_000}
LONG = SHORT | {"prompt_tokens": 400_000}
CACHED = {
    "input_tokens": 0,
    "cache_creation_input_tokens": 100_000,
    "cache_creation": {"ephemeral_1h_input_tokens": 60_000},
}
THOUGHT = {"promptTokenCount": 300_000, "candidatesTokenCount": 1_000, "thoughtsTokenCount": 9_000}
BYOK = {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize(
    ("route", "reply", "dollars"),
    [
        (OPENAI, {"usage": SHORT}, 0.65),
        (OPENAI, {"usage": LONG}, 4.225),
        (OPENAI, {"usage": SHORT, "service_tier": "flex"}, 0.325),
        (OPENAI, {"usage": SHORT, "service_tier": "priority"}, 1.625),
        (OPENAI, {"usage": SHORT, "output": [{"type": "web_search_call"}]}, 0.66),
        (OPENAI, {"usage": SHORT | {"prompt_tokens_details": {"cached_tokens": 10**6}}}, 1.225),
        (CLAUDE, {"usage": CACHED}, 0.04 * 6.25 + 0.06 * 10),
        (GEMINI, {"usageMetadata": THOUGHT}, 0.3 * 2.5 + 0.01 * 15),
        (OPENAI, {"usage": SHORT | {"cost": 0.5}}, 0.5),
        (OPENAI, {"usage": SHORT | {"cost": 0}}, 0),
        (OPENAI, {"usage": SHORT | {"cost": -1}}, 0.65),
        (OPENAI, {"usage": SHORT | BYOK}, 2.1),
        (OPENAI, {"usage": SHORT | {"cost_in_usd_ticks": 3 * 10**9}}, 0.3),
        (replace(OPENAI, price=Price(1, 2)), {"usage": LONG | {"cost": 9}}, 0.41),
        (replace(OPENAI, price=Price(5, 30)), {"usage": LONG}, 4.225),
        (replace(OPENAI, base_url="https://proxy.test/v1"), {"usage": LONG}, 4.225),
        (replace(OPENAI, base_url="http://lab.test/v1", key=""), {"usage": LONG}, None),
        (replace(OPENAI, model="gpt-unheard-of"), {"usage": LONG}, None),
    ],
)
@time_machine.travel("2026-11-15")
def test_a_call_costs_what_the_operator_the_provider_or_the_list_says(route, reply, dollars):
    read = {Api.OPENAI: from_openai, Api.ANTHROPIC: from_anthropic, Api.GEMINI: from_gemini}
    assert prices.cost(route, read[route.api](reply)) == pytest.approx(dollars)


@time_machine.travel("2026-12-15")
def test_vertex_keeps_the_price_of_a_model_that_geminis_own_api_has_replaced():
    vertex = replace(GEMINI, platform=Platform.VERTEX, base_url="https://aiplatform.googleapis.com")
    tokens = from_openai({"usage": LONG})
    assert prices.cost(vertex, tokens) == pytest.approx(0.4 * 2.5 + 0.005 * 15)
    assert prices.cost(GEMINI, tokens) == pytest.approx(0.4 * 0.75 + 0.005 * 3.75)


@pytest.mark.parametrize(
    ("model", "key", "is_served"),
    [
        ("openai/gpt-5:online", "k", False),
        ("gpt-5-search-api", "k", False),
        ("o3-deep-research", "k", False),
        ("sonar", "k", False),
        ("sonar", "", True),
        ("nousresearch/hermes-4", "k", True),
    ],
)
def test_a_model_that_searches_is_for_open_tracks_under_any_name(model, key, is_served):
    routes = {"main": replace(OPENAI, model=model, key=key)}
    assert any(routes_for("main", routes, may_search=False)) == is_served
    assert any(routes_for("main", routes, may_search=True))


def test_a_dearer_tier_is_allowed_where_its_price_is_known_and_holds_the_budget(run, provider):
    offer(run, replace(OPENAI, base_url=f"{provider.url}/v1"))
    run.access = replace(run.access, budget_usd=0.01)

    def ask(tier):
        return run.post("/v1/chat/completions", model="asked", messages=HELLO, service_tier=tier)

    assert [ask(tier).status for tier in ("scale", "priority", "default")] == [400, 200, 402]
    assert run.usage.cost_usd == pytest.approx((1000 * 12.5 + 50 * 75) / 1e6)


def test_a_pattern_lists_the_models_that_the_price_list_knows(run):
    run.access = replace(run.access, routes={"gpt-*": replace(OPENAI, model="gpt-*")})
    names = {model.id for model in run.openai.models.list()}
    assert "gpt-5.5" in names
    assert not names & {"gpt-*", "o3", "gpt-4o-search-preview"}
