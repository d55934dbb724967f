import json
import os
import subprocess
import sys
import traceback

import pytest

from benchmark.kaggle import KaggleError, download_data, fetch_leaderboard, why_unavailable
from tests.kaggle_server import KEY, REFRESH_TOKEN, TOKEN, USERNAME, Competition, error
from tests.needs import REPOSITORY

KAGGLE_JSON = json.dumps({"username": USERNAME, "key": KEY})
WAYS = {
    "token": ({"KAGGLE_API_TOKEN": TOKEN}, {}),
    "named token file": ({"KAGGLE_API_TOKEN": "{home}/secret"}, {"secret": f"{TOKEN}\n"}),
    "token file": ({}, {".kaggle/access_token": f"{TOKEN}\n"}),
    "Notepad's token file": ({}, {".kaggle/access_token.txt": f"\ufeff{TOKEN}\r\n"}),
    "key": ({"KAGGLE_USERNAME": USERNAME, "KAGGLE_KEY": KEY}, {}),
    "kaggle.json": ({}, {".kaggle/kaggle.json": KAGGLE_JSON}),
    "under .config": ({}, {".config/kaggle/kaggle.json": KAGGLE_JSON}),
    "XDG": ({"XDG_CONFIG_HOME": "{home}/x"}, {"x/kaggle/kaggle.json": KAGGLE_JSON}),
    "chosen folder": ({"KAGGLE_CONFIG_DIR": "{home}/k"}, {"k/kaggle.json": KAGGLE_JSON}),
    "key beside a file": ({"KAGGLE_KEY": KEY}, {".kaggle/kaggle.json": '{"username": "operator"}'}),
    "login": ({}, {".kaggle/credentials.json": json.dumps({"refresh_token": REFRESH_TOKEN})}),
}


@pytest.fixture
def provide(kaggle, home, monkeypatch):
    kaggle.competitions["pets"] = Competition(archive=b"data", scores=[0.9, 0.8])
    monkeypatch.delenv("KAGGLE_API_TOKEN")

    def provide(variables, files):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(home=home))
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)

    return provide


def refusal():
    """The message, and all that a log would show."""
    with pytest.raises(KaggleError) as caught:
        fetch_leaderboard("pets")
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("way", WAYS)
def test_every_kind_of_credentials_signs_in(way, provide, kaggle, home):
    provide(*WAYS[way])
    before = sorted(home.rglob("*"))
    assert (why_unavailable(), kaggle.calls) == ("", [])
    assert fetch_leaderboard("pets").scores == [0.9, 0.8]
    assert sorted(home.rglob("*")) == before


@pytest.mark.parametrize("way", WAYS)
def test_refused_credentials_are_named_by_their_place_and_never_shown(way, provide):
    provide(*({k: v.replace("stand-in", "hush") for k, v in part.items()} for part in WAYS[way]))
    shown = refusal()
    assert "Kaggle refused the credentials in " in shown
    assert "hush" not in shown


def test_a_token_wins_over_a_key(provide):
    provide({"KAGGLE_API_TOKEN": TOKEN, "KAGGLE_USERNAME": USERNAME, "KAGGLE_KEY": "old"}, {})
    assert fetch_leaderboard("pets").scores == [0.9, 0.8]


def test_a_credential_that_kaggle_echoes_is_masked(provide, kaggle):
    provide(*WAYS["token"])
    kaggle.fail("GetCompetition", error(400, f"Bad header: Bearer {TOKEN}"))
    assert "(400). It said: 'Bad header: Bearer …'" in refusal()


@pytest.mark.parametrize(
    ("variables", "files", "message"),
    [
        ({}, {}, "No Kaggle credentials were found"),
        ({"KAGGLE_API_TOKEN": "", "KAGGLE_USERNAME": USERNAME}, {}, "No Kaggle credentials"),
        ({"KAGGLE_KEY": "hush"}, {}, "Set KAGGLE_USERNAME"),
        ({"KAGGLE_API_TOKEN": "hush\nhush"}, {}, "spaces or odd characters"),
        ({"KAGGLE_API_TOKEN": "{home}/absent"}, {}, "missing or empty"),
        ({"KAGGLE_API_TOKEN": "{home}"}, {}, "cannot be read"),
        ({}, {".kaggle/kaggle.json": '{"key": "hush'}, "kaggle.json is not the JSON"),
        ({}, {".kaggle/kaggle.json": '["hush"]'}, "kaggle.json is not the JSON"),
    ],
)
def test_missing_or_broken_credentials_are_explained_without_a_call(
    variables, files, message, provide, kaggle
):
    provide(variables, files)
    assert message in why_unavailable()
    assert why_unavailable() in refusal()
    assert "hush" not in refusal()
    assert kaggle.calls == []


def test_without_the_extra_it_says_what_to_install(kaggle, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "kagglesdk", None)
    assert "pip install 'medalboard[kaggle]'" in why_unavailable()
    with pytest.raises(KaggleError, match="needs an extra"):
        download_data("pets", tmp_path)


def run(script):
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=os.environ, cwd=REPOSITORY, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_importing_and_asking_are_silent_and_light(home):
    output = run(
        "import sys, benchmark.kaggle as kaggle\n"
        "assert kaggle.why_unavailable()\n"
        "print({'kagglesdk', 'numpy', 'polars', 'requests'} & set(sys.modules))"
    )
    assert (output, list(home.iterdir())) == ("set()\n", [])


def test_a_child_process_needs_only_the_environment(kaggle, home):
    kaggle.competitions["pets"] = Competition(archive=b"data", scores=[0.9, 0.8])
    output = run(
        "import pathlib, benchmark.kaggle as kaggle\n"
        "print(kaggle.fetch_leaderboard('pets').scores)\n"
        "kaggle.download_data('pets', pathlib.Path.home())"
    )
    assert (output, list(home.iterdir())) == ("[0.9, 0.8]\n", [home / "pets.zip"])
