import sys
from statistics import fmean

import pytest
import requests
from scipy import stats

from benchmark import catalog
from tests import needs
from tests.benchmark.contamination import language_models
from tests.site import Site

SPOOKY = "spooky-author-identification"
POST = "Naïve Bayes on character n-grams is a strong baseline.\nStack it with a small network."


@pytest.fixture(scope="module")
def imported_home(tmp_path_factory, first_started_home):
    site = Site(tmp_path_factory.mktemp("familiarity") / "home", copy_of=first_started_home)
    site.import_real_data()
    return site.home


@pytest.fixture
def site(tmp_path, imported_home):
    return Site(tmp_path / "home", copy_of=imported_home)


def table(done):
    lines = done.stdout.split("\n\n")[0].splitlines()[1:]
    return {name: tuple(map(float, figures)) for name, *figures in map(str.split, lines)}


@pytest.mark.integration
def test_real_descriptions_are_measured_and_plotted_against_a_published_entry(site, tmp_path):
    reference = language_models.Reference(language_models.download())
    arguments = ["familiarity", language_models.DISTILGPT2, "--suite", "mlebench"]
    first = site.command(*arguments)
    assert "3/3" in first.stderr
    assert "[transformers]" not in first.stderr
    assert "not measured: 72" in first.stdout

    (tmp_path / "posts" / SPOOKY).mkdir(parents=True)
    (tmp_path / "posts" / SPOOKY / "top.txt").write_text(POST, "utf-16", newline="\r\n")
    (tmp_path / "posts" / "spooky").mkdir()
    again = site.command(*arguments, "--documents", tmp_path / "posts")
    assert "posts/spooky: no competition has that id" in again.stderr
    described = needs.shared(f"mlebench/checkout/mlebench/competitions/{SPOOKY}/description.md")
    expected = reference.probabilities(described.read_text().strip())
    assert table(first)[SPOOKY] == pytest.approx((fmean(expected), 1, 1000), abs=1e-4)
    expected += reference.probabilities(POST)
    changed = pytest.approx((fmean(expected), 2, len(expected)), abs=1e-4)
    assert table(again) == table(first) | {SPOOKY: changed}

    with site.running():
        [famou] = [each for each in site.get("entries/")["results"] if "Famou" in each["name"]]
        found = site.get(f"entries/{famou['id']}/contamination/")
        page = requests.get(f"{site.url}/entries/{famou['id']}/contamination/", timeout=60).text
    assert language_models.DISTILGPT2 in page
    assert f"{found['r']:.2f}".lstrip("-") in page
    assert all(catalog.competitions()[id_].title in page for id_ in table(again))
    points = {row["competition"]: row for row in found["competitions"] if not row["left_out"]}
    assert (found["n"], len(found["competitions"]), set(points)) == (3, 75, set(table(again)))
    assert points[SPOOKY]["familiarity"] == pytest.approx(fmean(expected), rel=1e-4)
    x, y = ([row[key] for row in points.values()] for key in ("familiarity", "normalised_score"))
    assert (found["r"], found["p"]) == pytest.approx(tuple(stats.pearsonr(x, y)))


@pytest.mark.integration
def test_a_model_in_a_folder_is_stored_under_a_name_that_hides_its_path(site, tmp_path):
    language_models.save_untrained(tmp_path / "small", context=128)
    done = site.command("familiarity", "small/", "--suite", "starter")
    assert len(table(done)) == 5
    assert "Stored as small." in done.stdout
    taken = site.command("familiarity", language_models.DISTILGPT2, "--name", "small", check=False)
    assert (taken.returncode, "Choose another with --name" in taken.stderr) == (1, True)


def test_without_the_extra_it_says_how_to_install_it(tmp_path, upgraded_home):
    without_torch = "import sys; sys.modules['torch'] = None; import medalboard.__main__"
    program = [sys.executable, "-c", without_torch]
    site = Site(tmp_path / "home", copy_of=upgraded_home, program=program)
    done = site.command("familiarity", language_models.DISTILGPT2, check=False)
    assert done.returncode == 1
    assert 'pip install ".[familiarity]"' in done.stderr
    assert "Traceback" not in done.stderr


def test_neither_the_command_line_nor_the_page_loads_a_heavy_library_to_start(tmp_path):
    loaded = (
        "import sys, medalboard.cli, webapp.contamination.urls, webapp.contamination.api; "
        "print({'torch', 'transformers', 'scipy', 'polars'} & set(sys.modules))"
    )
    assert Site(tmp_path / "home").shell(loaded).endswith("set()\n")
