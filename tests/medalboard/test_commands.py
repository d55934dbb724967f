import json
import sys
from pathlib import Path

import pytest

from medalboard.cli import main, root
from tests import needs
from tests.site import Site

VECTORS = needs.REPOSITORY / "tests/graders/vectors/spaceship-titanic"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "home")


def score(site, file, *more, competition="spaceship-titanic"):
    answers = VECTORS / "answers.csv"
    return site.command(
        "score", competition, VECTORS / file, "--answers", answers, *more, check=False
    )


def test_token_prints_only_a_token_even_before_the_first_start(site):
    first, second = (site.command("token", "ada") for _ in range(2))
    assert len(first.stdout.split()) == 1
    assert first.stdout != second.stdout
    assert first.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([], 2, "Usage: medalboard"),
        (["serve", "--port", "99999"], 2, "1 to 65535"),
        (["serve", "--keep-runs", "--stop-runs"], 2, "not allowed with"),
        (["token", "two words"], 1, "valid username"),
        (["import", "nowhere"], 1, "not a clone"),
    ],
)
def test_a_mistake_gets_a_sentence_and_its_exit_status(site, arguments, status, said):
    done = site.command(*arguments, check=False)
    assert done.returncode == status
    assert said in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("aggregate --grading-reports a b --split c", {"grading_reports": (Path("a"), Path("b"))}),
        ("grant ada --gpu -84", {"gpu_hours": -84}),
        ("board --sort=-gold starter", {"sort": "-gold", "open_source": None}),
        ("download -o=out run-7", {"output": Path("out")}),
        ("token -- -ada", {"name": "-ada"}),
        ("try a -eB=c d -- -h -- e", {"env": (("B", "c"),), "arguments": ["-h", "--", "e"]}),
    ],
)
def test_lists_abbreviations_and_dashes_are_read(line, expected):
    name, *arguments = line.split()
    assert root.commands[name].make_context(name, arguments).params.items() >= expected.items()


@pytest.mark.parametrize(
    "line", ["submit a b --name --private", "submit a b --n c", "agent push a b", "token -x"]
)
def test_a_missing_value_or_a_stray_word_is_wrong_usage(line):
    assert main(line.split()) == 2


def test_a_bad_setting_stops_the_start(tmp_path):
    site = Site(tmp_path / "home", MEDALBOARD_GRADING_SECONDS="soon")
    done = site.command("token", "ada", check=False)
    assert (done.returncode, "soon" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_import_names_what_it_installed(site):
    assert "  spaceship-titanic\n" in site.import_real_data().stdout


def test_score_needs_no_site_and_no_django(tmp_path):
    site = Site(tmp_path / "home", program=[sys.executable, "-X", "importtime", "-m", "medalboard"])
    done = score(site, "perfect.csv", "--json")
    expected = {"valid": True, "score": 1, "medal": "gold", "problems": [], "notices": []}
    assert json.loads(done.stdout).items() >= expected.items()
    assert "polars" in done.stderr
    assert "django" not in done.stderr
    assert not site.home.exists()


def test_score_refuses_with_status_1(site):
    invalid = score(site, "missing-row.csv", "--json")
    assert (invalid.returncode, json.loads(invalid.stdout)["valid"]) == (1, False)
    unknown = score(site, "perfect.csv", competition="spaceship-titanik")
    assert (unknown.returncode, "spaceship-titanic" in unknown.stderr) == (1, True)


def test_a_new_password_revokes_every_token_but_not_while_an_account_is_set_up(site):
    site.command("token", "entrant")
    assert site.command("password", "entrant").stderr == ""
    assert "Revoked the user's 1 API token." in site.command("password", "entrant").stderr
