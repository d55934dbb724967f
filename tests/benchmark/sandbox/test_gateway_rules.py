"""Budgets, what a call may hold, and the validator's rate."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import openai
import pytest
import urllib3

from benchmark.sandbox.gateway import validation
from tests.gateways import Run, model_access
from tests.model_server import ModelServer, Reply
from tests.site import wait_for

HELLO = [{"role": "user", "content": "Hello"}]
CALL_COST = (1000 * 2 + 100 * 10) / 1e6
ELSEWHERE = "https://labels.example/test.png"


@pytest.fixture
def provider():
    with ModelServer(lambda request: Reply("Hi.", input_tokens=1000, output_tokens=100)) as server:
        yield server


@pytest.fixture
def run(tmp_path, provider):
    with Run(tmp_path, model_access(provider.url)) as run:
        yield run


def post(run, path, **body):
    return urllib3.request("POST", f"{run.url}/v1/{path}", json=body, retries=False)


def ask(run, model="gpt"):
    return post(run, "chat/completions", model=model, messages=HELLO).status


@pytest.mark.parametrize("budget", [{"budget_usd": 1.5 * CALL_COST}, {"budget_tokens": 1500}])
def test_a_spent_budget_refuses_calls_even_after_a_restart(run, provider, budget):
    run.access = replace(run.access, **budget)
    assert [ask(run) for _ in range(3)] == [200, 200, 402]
    run.restart()
    with pytest.raises(openai.APIStatusError) as refusal:
        run.openai.chat.completions.create(model="gpt", messages=HELLO)
    assert (refusal.value.status_code, refusal.value.code) == (402, "insufficient_quota")
    assert len(provider.requests) == 2
    assert (run.usage.budget_spent, run.usage.cost_usd) == (True, pytest.approx(2 * CALL_COST))


def test_calls_in_parallel_overshoot_a_budget_by_one_at_most(run):
    run.access = replace(run.access, budget_tokens=1500)
    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda _: ask(run), range(12)))
    assert sorted(statuses) == [200] * 2 + [402] * 10


def test_a_budget_in_dollars_alone_lets_no_unpriced_model_be_called(run, provider):
    routes = {**run.access.routes, "new": replace(run.access.routes["gpt"], price=None)}
    run.access = replace(run.access, budget_usd=5, routes=routes)
    # The one that needs no key costs its owner nothing.
    assert [ask(run, model) for model in ("new", "gpt", "unpriced")] == [402, 200, 200]
    assert len(provider.requests) == 2


def test_one_unpriced_call_makes_the_cost_unknown_and_counts_against_tokens(run):
    run.access = replace(run.access, budget_tokens=2000)
    assert [ask(run), ask(run, "unpriced"), ask(run, "unpriced")] == [200, 200, 402]
    assert run.usage.cost_usd is None
    assert run.usage.models["gpt-real"].cost_usd == pytest.approx(CALL_COST)


def test_hanging_up_on_a_stream_does_not_make_it_free(run, provider):
    gone = threading.Event()

    def dawdle(number):
        if number > 3:
            gone.wait(20)
            threading.Event().wait(0.01)

    provider.reply = lambda request: Reply("word " * 1000, before_event=dawdle)
    with run.openai.chat.completions.create(model="gpt", messages=HELLO, stream=True) as stream:
        next(stream)
    gone.set()
    wait_for(lambda: not run.usage.open_calls, "the call to be settled")
    used = run.usage.models["gpt-real"]
    assert (used.estimated_calls, used.output_tokens > 0, used.cost_usd > 0) == (1, True, True)


def user_part(**part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("chat/completions", {"web_search_options": {"search_context_size": "low"}}),
        ("chat/completions", {"messages": user_part(type="image_url", image_url=ELSEWHERE)}),
        ("chat/completions", {"messages": user_part(type="file", file={"file_id": "file-1"})}),
        ("chat/completions", {"service_tier": "priority"}),
        ("responses", {"tools": [{"type": "web_search"}]}),
        ("responses", {"tools": [{"type": "mcp", "server_url": ELSEWHERE}]}),
        ("responses", {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]}),
        ("responses", {"prompt": {"id": "pmpt_1"}}),
        ("responses", {"previous_response_id": "resp_made_beforehand"}),
        ("responses", {"input": [{"id": "msg_made_beforehand"}]}),
        ("responses", {"input": user_part(type="input_file", file_url=ELSEWHERE)}),
        ("messages", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        ("messages", {"mcp_servers": [{"type": "url", "url": ELSEWHERE}]}),
        ("messages", {"messages": user_part(type="image", source={"type": "url"})}),
    ],
)
def test_the_provider_is_never_asked_to_fetch_or_recall_anything(run, provider, path, body):
    plain = {"input": "Hello"} if path == "responses" else {"messages": HELLO}
    plain["model"] = "claude" if path == "messages" else "gpt"
    assert post(run, path, **plain).status == 200
    refused = post(run, path, **plain | body)
    assert refused.status == 400
    assert next(iter(body)) in refused.json()["error"]["message"]
    assert len(provider.requests) == 1


def test_a_run_may_go_on_from_its_own_response_even_after_a_restart(run, provider):
    first = run.openai.responses.create(model="gpt", input="Hello")
    run.restart()
    run.openai.responses.create(model="gpt", input="More", previous_response_id=first.id)
    assert provider.requests[-1].body["previous_response_id"] == first.id


def test_the_validator_is_counted_and_refuses_a_flood(tmp_path, task, monkeypatch):
    monkeypatch.setattr(validation, "BURST", 3)
    monkeypatch.setattr(validation, "SECONDS_PER_CHECK", 600)
    with Run(tmp_path / "root", model_access("")) as run:
        run.space.folder.rmdir()
        run.space.create(task["grader"], task["answers"])
        file = (task["public_dir"] / "sample_submission.csv").read_bytes()
        url = f"{run.url}/validate"
        replies = [urllib3.request("POST", url, body=file, retries=False) for _ in range(4)]
        assert [reply.status for reply in replies] == [200, 200, 200, 429]
        assert "was not checked" in replies[-1].json()["result"]
        assert (run.usage.validations, run.usage.refused_validations) == (3, 1)


def test_the_rate_limit_refills_with_time():
    now = 0
    limit = validation.RateLimit(lambda: now)
    assert [limit.take() for _ in range(101)] == [0] * 100 + [5]
    now = 10
    assert [limit.take() for _ in range(3)] == [0, 0, 5]
