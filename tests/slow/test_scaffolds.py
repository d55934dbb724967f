"""The bundled scaffolds, built from their Dockerfile and run on a real site: pytest tests/slow

The model is a script that answers with one working solution. This tests the wiring alone.
"""

import json
import re
import shlex
import subprocess
from functools import cache, partial
from pathlib import Path

import pytest

from tests import images, needs
from tests.model_server import ModelServer, Raw, Reply, ToolCall
from tests.site import Site, wait_for

TITANIC = "spaceship-titanic"
ML_PACKAGES = ["pandas", "scikit-learn"]
SOLUTION = """
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

train, test = (pd.read_csv(f"/home/data/{name}.csv") for name in ("train", "test"))
columns = ["Age", "RoomService", "FoodCourt", "ShoppingMall", "Spa", "VRDeck"]
model = RandomForestClassifier(min_samples_leaf=5, oob_score=True, random_state=0)
model.fit(train[columns].fillna(0), train["Transported"])
print("Accuracy:", model.oob_score_)
test["Transported"] = model.predict(test[columns].fillna(0))
test[["PassengerId", "Transported"]].to_csv("OUTPUT", index=False)
"""
MODELS = {
    "chat": "gpt-4o",
    "responses": "gpt-5",
    "anthropic": "claude-opus-4-6",
    "gemini": "gemini-3-pro-preview",
}
CLIS = {"codex": "responses", "claude": "anthropic", "gemini": "gemini"}
SHELL_TOOLS = {"exec_command": "cmd", "Bash": "command", "run_shell_command": "command"}


def tool_names(request):
    groups = request.body.get("tools", [])
    tools = [tool for group in groups for tool in declarations(group)]
    return [tool.get("function", tool).get("name") for tool in tools]


def declarations(group):
    return group.get("functionDeclarations") or group.get("function_declarations") or [group]


def conversation_of(request):
    return json.dumps([request.body.get(name) for name in ("messages", "input", "contents")])


def answer_aide(request):
    if names := tool_names(request):
        review = {"is_bug": False, "summary": "It ran.", "metric": 0.79, "lower_is_better": False}
        return Reply(tool_calls=[ToolCall(names[0], review)])
    code = SOLUTION.replace("OUTPUT", "./working/submission.csv")
    return f"A forest on age and spending.\n\n```python{code}```"


def answer_openhands(request):
    conversation = conversation_of(request)
    if "Submission is valid." in conversation:
        return Reply(tool_calls=[ToolCall("finish", {"message": "Done."})])
    code = SOLUTION.replace("OUTPUT", "/home/scratch/out.csv")
    if "RandomForestClassifier" not in conversation:
        name, given = (
            "file_editor",
            {"command": "create", "path": "/home/code/a.py", "file_text": code},
        )
    else:
        command = "python3 /home/code/a.py && /home/agent/submit /home/scratch/out.csv"
        name, given = "terminal", {"command": command, "timeout": 120}
    return Reply(tool_calls=[ToolCall(name, given)])


def answer_cli(request):
    """It first stops without a file, and works only once it is sent back with its history."""
    conversation = conversation_of(request)
    was_sent_back = "YOUR WORKPLACE" in conversation and "You are not done" in conversation
    if not was_sent_back or "Submission is valid." in conversation:
        return "I have finished."
    code = SOLUTION.replace("OUTPUT", "/home/scratch/out.csv")
    command = f"echo {shlex.quote(code)} >a.py && python3 a.py"
    return run_in_shell(request, f"{command} && /home/agent/submit /home/scratch/out.csv")


def run_in_shell(request, command):
    [name] = SHELL_TOOLS.keys() & tool_names(request)
    wait = {"yield_time_ms": 30_000} if name == "exec_command" else {}
    return Reply(tool_calls=[ToolCall(name, {SHELL_TOOLS[name]: command, **wait})])


ANSWERS = {"aide": answer_aide, "openhands": answer_openhands, "cli": answer_cli}


@pytest.fixture(scope="module")
def provider():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, first_started_home, provider):
    site = Site(tmp_path_factory.mktemp("slow") / "home", copy_of=first_started_home)
    site.import_real_data()
    with site.running():
        for api in ("openai", "anthropic", "gemini"):
            site.offer_model(provider.url, f"scripted-{api}", api=api)
        for network in ("models", "mirror"):
            sizes = {"cpus": 1, "memory_mb": 4096, "disk_mb": 2048, "time_limit_s": 400}
            site.create("Track", id=f"with-{network}", title=network, network=network, **sizes)
        yield site


@pytest.fixture(scope="module")
def push(engine, site):
    """Builds a scaffold, once, and returns the id of an agent that has its image."""
    for program in ("debootstrap", "micromamba", "npm"):
        needs.program(program)
    make_bases = [Path(__file__).with_name("base-image"), *ML_PACKAGES]
    base, node = subprocess.check_output(make_bases, text=True).split()

    @cache
    def push(scaffold):
        arguments = {"ML_PACKAGES": " ".join(ML_PACKAGES), "NODE_IMAGE": node}
        image = images.build_bundled(engine, "scaffolds", base, target=scaffold, **arguments)
        with images.save(image, site.home.parent / "agent.tar").open("rb") as file:
            agent = site.api("POST", "agents/", data={"name": scaffold}, files={"image": file})
        wait_for(lambda: site.get(f"agents/{agent['id']}/")["state"] == "ready", "the check", 900)
        return agent["id"]

    return push


@pytest.fixture
def run(site, push, provider):
    def run(scaffold, api, arguments="", *, network="mirror", reply=None, **entry):
        provider.reply = reply or ANSWERS[scaffold]
        provider.requests.clear()
        listed = f"scripted-{api if api in ('anthropic', 'gemini') else 'openai'}"
        if api == "responses" and scaffold != "cli":
            arguments += " --api responses"
        settings = {
            "from_agent": push(scaffold),
            "arguments": f"--model {MODELS[api]} --steps 3 {arguments}",
            "model_aliases": {MODELS[api]: listed},
        }
        agent = site.api("POST", "agents/", json={"name": api, **settings})
        entry |= {"agent": agent["id"], "competitions": [TITANIC], "track": f"with-{network}"}
        [run_id] = site.api("POST", "entries/", json={"seeds": 1, **entry})["runs"]
        wait_for(lambda: site.get(f"runs/{run_id}/")["state"] == "finished", "the run", 500)
        ended, log = site.ended(run_id), site.get(f"runs/{run_id}/log/")
        print(log[-6000:], ended["score"])
        # The API leaves out the attempts to go around the gateway.
        usage = site.shell(f"print(Attempt.objects.get(run={run_id}).usage_json)").splitlines()[-1]
        return ended, json.loads(usage) | site.attempts(run_id)[-1], log

    return run


EVERY_WAY = [
    *((scaffold, api) for scaffold in ("aide", "openhands") for api in MODELS),
    *(("cli", api) for api in CLIS.values()),
]


@pytest.mark.parametrize(("scaffold", "api"), EVERY_WAY)
def test_it_trains_and_hands_in_a_valid_file(run, provider, scaffold, api):
    ended, attempt, _ = run(scaffold, api)
    assert ended["reason_code"] == "exited"
    assert ended["score"] > 0.7
    assert attempt["validations"] >= 1
    assert attempt["cost_usd"] > 0
    # Any of these would have a reviewer look at the run.
    assert (attempt["unrouted"], attempt["hosts"], attempt["refused_calls"]) == (0, {}, 0)
    assert any("a mirror serves packages" in conversation_of(each) for each in provider.requests)


@pytest.mark.parametrize(("scaffold", "api"), EVERY_WAY)
def test_it_stops_when_its_budget_is_spent(run, scaffold, api):
    ended, attempt, log = run(scaffold, api, budget_tokens=1)
    assert (ended["reason_code"], attempt["budget_spent"]) == ("exited", True)
    assert "Ended: the budget is spent." in log


@pytest.mark.parametrize("cli", CLIS)
def test_a_cli_stops_at_its_step_limit_and_passes_on_the_effort(run, provider, cli):
    def reply(request):
        return run_in_shell(request, f"echo step {len(provider.requests)}")

    arguments = f"--cli {cli} --reasoning-effort low"
    ended, attempt, log = run("cli", CLIS[cli], arguments, network="models", reply=reply)
    assert (ended["reason_code"], attempt["unrouted"]) == ("exited", 0)
    assert "Ended: all 3 steps are done." in log
    assert "cannot be downloaded" in conversation_of(provider.requests[-1])
    assert re.search(
        r'(effort|thinkingLevel)": "(low|LOW)"', json.dumps(provider.requests[-1].body)
    )


@pytest.mark.parametrize("cli", CLIS)
def test_a_clis_shell_installs_packages_from_the_mirror(run, cli):
    # The stand-in for the base image has told pip to use no index.
    install = "env -u PIP_NO_INDEX pip install --quiet iniconfig==2.0.0"
    command = f"{install} && python3 -c 'import iniconfig; print(iniconfig)'"
    _, _, log = run("cli", CLIS[cli], "--steps 1", reply=partial(run_in_shell, command=command))
    assert "<module 'iniconfig' from '/home/.local/" in log


@pytest.mark.parametrize("cli", CLIS)
def test_a_cli_gives_up_when_its_calls_are_refused(run, cli):
    refusal = Raw(400, {"error": {"message": "This model is retired.", "code": 400}})
    ended, _, log = run("cli", CLIS[cli], reply=lambda request: refusal)
    assert ended["reason_code"] == "crashed"
    assert re.search(r"Ended: the CLI keeps failing: .*This model is retired", log)
