import shutil

import pytest

from benchmark.upstream.checkout import Checkout
from tests import needs
from webapp.competitions.catalog import load_catalog
from webapp.competitions.importing import import_checkout
from webapp.competitions.models import (
    CompetitionVersion,
    InstalledData,
    Suite,
    UpstreamInstructions,
)
from webapp.competitions.selectors import find_version

TITANIC = "spaceship-titanic"


@pytest.fixture(autouse=True)
def _catalog():
    load_catalog()


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for path in [target, *target.rglob("*")]:
        path.chmod(0o755)
    return target


@pytest.fixture
def clone(tmp_path):
    """Spaceship Titanic's folder in a clone that holds nothing else."""
    folder = f"mlebench/competitions/{TITANIC}"
    return writable_copy(needs.shared(f"mlebench/checkout/{folder}"), tmp_path / "clone" / folder)


@pytest.fixture
def prepared(tmp_path):
    folder = f"data/{TITANIC}/prepared"
    return writable_copy(needs.shared(f"mlebench/{folder}"), tmp_path / folder)


@pytest.fixture
def run_import(tmp_path, clone, prepared):
    return lambda: import_checkout(Checkout(tmp_path / "clone"), data_dir=tmp_path / "data")


def test_the_catalog_loads_once_and_lists_what_is_not_installed(client):
    load_catalog()
    assert CompetitionVersion.objects.count() == 82 + 6 + 35  # with fixed graders, and corrected
    assert Suite.objects.get(pk="mlebench").versions.count() == 75
    listed = client.get("/api/v1/competitions/").json()
    assert (len(listed["results"]), listed["next"]) == (82, None)
    assert not any(each["installed"] for each in listed["results"])
    assert "medalboard prepare AI4Code" in client.get("/competitions/AI4Code/").text
    assert "No entry covers this suite yet" in client.get("/suites/mlebench/").text


@pytest.mark.parametrize(
    ("competition", "badge", "certain"),
    [
        ("siim-isic-melanoma-classification", "critical leak</span>", True),
        ("denoising-dirty-documents", "critical leak, unconfirmed</span>", False),
        ("invasive-species-monitoring", "critical defect</span>", True),
    ],
)
def test_the_page_and_the_api_show_the_faults_of_the_data(client, competition, badge, certain):
    worst = client.get(f"/api/v1/competitions/{competition}/versions/1/").json()["defects"][0]
    assert (worst["severity"], worst["certain"]) == ("critical", certain)
    page = client.get(f"/competitions/{competition}/").text
    assert badge in page
    assert worst["summary"] in page


def test_faults_of_mlebench_s_files_are_not_claimed_of_other_data(client):
    assert "known fault" not in client.get(f"/competitions/{TITANIC}/").text
    version = CompetitionVersion.objects.get(competition="leaf-classification", number=1)
    assert version.defects
    version.data_digest = "0" * 64
    assert version.defects == ()


def test_the_real_data_is_checked_and_referenced_in_place():
    data = needs.shared("mlebench/data")
    for _ in range(2):
        report = import_checkout(Checkout(needs.shared("mlebench/checkout")), data_dir=data)
        assert (report.leaderboards, len(report.installed), report.refused) == (82, 5, [])
    assert InstalledData.objects.count() == 5
    version = find_version(TITANIC)
    assert version.data.prepared_dir == data.resolve() / TITANIC / "prepared"
    assert version.is_open
    assert "Transported" in version.description
    assert version.obfuscated_description not in ("", version.description)
    assert len(version.field_scores) == 2288


@pytest.mark.parametrize("name", ["private/test.csv", "public/train.csv"])
def test_data_that_has_changed_is_named_and_no_longer_installed(run_import, prepared, name):
    assert run_import().installed == [TITANIC]
    with (prepared / name).open("a") as file:
        file.write("\n")
    [refusal] = run_import().refused
    assert f"{name} has md5" in refusal
    assert not find_version(TITANIC).is_installed


def test_a_missing_file_is_named(run_import, prepared):
    (prepared / "public" / "test.csv").unlink()
    assert "public/test.csv cannot be read" in run_import().refused[0]


def test_answers_inside_the_public_folder_are_refused(run_import, prepared):
    shutil.move(prepared / "private", prepared / "public" / "hidden")
    (prepared / "private").symlink_to("public/hidden")
    assert "agents could read it" in run_import().refused[0]


def test_data_that_agents_could_not_read_is_a_warning(run_import, prepared):
    (prepared / "public" / "train.csv").chmod(0o600)
    assert "train.csv" in run_import().warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"rank,points\n1,0.9\n", "must name the columns `score`"),
        (b"rank,score\n1,high\n", "line 2"),
        (b"rank,score\n1,nan\n", "finite"),
        (b"rank,score\n1,0.9\n", "2288 teams"),
        (b"\xe9\xe9", "not UTF-8"),
    ],
)
def test_a_bad_leaderboard_is_named_and_the_rest_imported(run_import, clone, content, cause):
    (clone / "leaderboard.csv").write_bytes(content)
    report = run_import()
    assert cause in report.warnings[0]
    assert report.installed == [TITANIC]
    assert len(find_version(TITANIC).field_scores) == 101


@pytest.mark.parametrize(
    "content", ["", "[", "public: 3\nprivate: {}", "public: {a: b}\nprivate: {}"]
)
def test_without_usable_checksums_nothing_is_installed(run_import, clone, content):
    (clone / "checksums.yaml").write_text(content)
    assert "checksums.yaml" in run_import().refused[0]


def test_upstreams_instructions_are_stored_once_for_each_text(tmp_path):
    (tmp_path / "mlebench/competitions").mkdir(parents=True)
    (folder := tmp_path / "environment").mkdir()

    def stored_after(plain, obfuscated):
        (folder / "instructions.txt").write_bytes(plain)
        (folder / "instructions_obfuscated.txt").write_bytes(obfuscated)
        report = import_checkout(Checkout(tmp_path), data_dir=tmp_path)
        rows = UpstreamInstructions.objects.order_by("pk").values_list("text", "is_obfuscated")
        return list(rows), report.warnings

    first = [("Win $5.", False), ("Solve it.", True)]
    assert stored_after(b"Win $5.", b"Solve it.") == (first, [])
    assert stored_after("Win $5.".encode("utf-16"), b"\n") == (first, [])
    rows, [warning] = stored_after(b"\x89\x00\xff", b"Solve this.")
    assert rows == [*first, ("Solve this.", True)]
    assert "instructions.txt" in warning
