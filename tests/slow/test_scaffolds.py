"""AIDE and OpenHands, built from their Dockerfiles and run on a real site: pytest tests/slow

The model is a script that answers with one working solution. This tests the wiring alone.
"""

import json
import subprocess
from pathlib import Path

import pytest

from tests import images, needs
from tests.model_server import ModelServer, Reply, ToolCall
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
MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "anthropic": "claude-sonnet-4-5"}


def tool_names(request):
    return [tool.get("function", tool)["name"] for tool in request.body.get("tools", [])]


def answer_aide(request):
    if names := tool_names(request):
        review = {"is_bug": False, "summary": "It ran.", "metric": 0.79, "lower_is_better": False}
        return Reply(tool_calls=[ToolCall(names[0], review)])
    code = SOLUTION.replace("OUTPUT", "./working/submission.csv")
    return f"A forest on age and spending.\n\n```python{code}```"


def answer_openhands(request):
    conversation = json.dumps(request.body.get("messages") or request.body["input"])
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


ANSWERS = {"aide": answer_aide, "openhands": answer_openhands}


@pytest.fixture(scope="module")
def provider():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, first_started_home, provider):
    site = Site(tmp_path_factory.mktemp("slow") / "home", copy_of=first_started_home)
    site.import_real_data()
    with site.running():
        for api in ("openai", "anthropic"):
            site.offer_model(provider.url, f"scripted-{api}", api=api)
        yield site


@pytest.fixture(scope="module", params=ANSWERS)
def scaffold(request, engine, site, provider):
    """The id of an agent that has the scaffold's image."""
    for program in ("debootstrap", "micromamba"):
        needs.program(program)
    make_base = [Path(__file__).with_name("base-image"), *ML_PACKAGES]
    base = subprocess.check_output(make_base, text=True).strip()
    image = images.build_bundled(engine, request.param, base, ML_PACKAGES=" ".join(ML_PACKAGES))
    provider.reply = ANSWERS[request.param]
    with images.save(image, site.home.parent / "agent.tar").open("rb") as file:
        agent = site.api("POST", "agents/", data={"name": request.param}, files={"image": file})
    wait_for(lambda: site.get(f"agents/{agent['id']}/")["state"] == "ready", "the check", 600)
    return agent["id"]


def run(site, scaffold, api, **entry):
    listed = f"scripted-{'anthropic' if api == 'anthropic' else 'openai'}"
    settings = {
        "arguments": f"--model {MODELS[api]} --api {api} --steps 3",
        "model_aliases": {MODELS[api]: listed},
    }
    agent = site.api("POST", "agents/", json={"name": api, "from_agent": scaffold, **settings})
    entry |= {"agent": agent["id"], "competitions": [TITANIC], "seeds": 1, "time_limit_s": 150}
    [run_id] = site.api("POST", "entries/", json=entry)["runs"]
    ended, log = site.ended(run_id), site.get(f"runs/{run_id}/log/")
    print(log[-6000:], ended["score"])
    return ended, site.attempts(run_id)[-1], log


@pytest.mark.parametrize("api", MODELS)
def test_it_trains_and_hands_in_a_valid_file(site, scaffold, api):
    ended, attempt, _ = run(site, scaffold, api)
    assert ended["reason_code"] == "exited"
    assert ended["score"] > 0.7
    assert attempt["validations"] >= 1
    assert attempt["cost_usd"] > 0


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_it_stops_when_its_budget_is_spent(site, scaffold, api):
    ended, attempt, log = run(site, scaffold, api, budget_tokens=1)
    assert (ended["reason_code"], attempt["budget_spent"]) == ("exited", True)
    assert "Ended: the budget is spent." in log
