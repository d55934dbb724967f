import csv
import shutil

import pytest

from benchmark.preparing import bundled_recipe
from benchmark.upstream import prepared
from benchmark.upstream.checkout import Checkout
from medalboard.cli import main
from tests import needs
from tests.archives import zip_of
from tests.site import Site

NOMAD = "nomad2018-predict-transparent-conductors"
TITANIC = "spaceship-titanic"
BUNDLED = [
    "detecting-insults-in-social-commentary",
    NOMAD,
    "playground-series-s3e18",
    TITANIC,
    "spooky-author-identification",
]


@pytest.fixture
def prepare(tmp_path, capsys, without_a_site, in_this_process):
    def run(competition, raw, *more):
        arguments = [competition, "--raw", raw, "--data-dir", tmp_path / "data", *more]
        status = main(["prepare", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


def real(competition):
    return needs.shared(f"mlebench/data/{competition}/raw")


def assert_upstreams(tmp_path, competition):
    checksums = Checkout(needs.shared("mlebench/checkout")).checksums(competition)
    folder = prepared.prepared_dir(tmp_path / "data", competition)
    made = {
        str(path.relative_to(folder)): prepared.file_md5(path) for path in folder.glob("*/*.csv")
    }
    assert made == checksums


def test_the_bundled_recipes_give_every_md5_of_upstreams_and_can_be_imported(prepare, tmp_path):
    for competition in BUNDLED:
        status, said = prepare(competition, real(competition))
        assert (status, "The data is verified" in said) == (0, True)
        assert ("geometry.xyz" in said) == (competition == NOMAD)
        assert_upstreams(tmp_path, competition)
    checkout = needs.shared("mlebench/checkout")
    done = Site(tmp_path / "home").command("import", checkout, "--data-dir", tmp_path / "data")
    assert "checked and installed: 5." in done.stdout
    assert "will not be able to read" not in done.stderr


def test_nomads_geometry_follows_its_rows_out_of_kaggles_zips(prepare, tmp_path):
    table = (real(NOMAD) / "train.csv").read_text()
    rows = dict(line.split(",", 1) for line in table.splitlines()[1:])
    raw = tmp_path / "raw"
    raw.mkdir()
    (raw / "train.csv.zip").write_bytes(zip_of({"train.csv": table}))
    (raw / "train.zip").write_bytes(zip_of({f"train/{n}/geometry.xyz": rows[n] for n in rows}))
    assert prepare(NOMAD, raw)[0] == 0
    assert_upstreams(tmp_path, NOMAD)
    folder = prepared.prepared_dir(tmp_path / "data", NOMAD)
    for part, name in (("train", "public/train.csv"), ("test", "private/test.csv")):
        for number, *cells in csv.reader((folder / name).read_text().splitlines()[1:]):
            assert (folder / "public" / part / number / "geometry.xyz").read_text() == ",".join(
                cells
            )


def test_a_zipped_table_alone_is_not_taken_for_kaggles_zip(prepare, tmp_path):
    (raw := tmp_path / "raw").mkdir()
    table = (real(TITANIC) / "train.csv").read_bytes()
    (raw / "train.csv.zip").write_bytes(zip_of({"train.csv": table}))
    assert prepare(TITANIC, raw)[0] == 0
    assert_upstreams(tmp_path, TITANIC)


def test_other_raw_data_is_refused_unless_asked_for_and_never_replaces_upstreams(prepare, tmp_path):
    raw = tmp_path / "raw"
    raw.mkdir()
    with (real(TITANIC) / "train.csv").open() as source, (raw / "train.csv").open("w") as target:
        target.writelines(source.readlines()[:100])
    status, said = prepare(TITANIC, raw)
    assert (status, "These differ from MLE-bench's" in said) == (1, True)
    assert not (tmp_path / "data").exists()
    status, said = prepare(TITANIC, raw, "--skip-verification")
    assert (status, "no site will install it" in said) == (0, True)
    prepare(TITANIC, real(TITANIC))
    status, said = prepare(TITANIC, raw, "--skip-verification")
    assert (status, "so it was kept" in said) == (1, True)
    (recipe := tmp_path / "recipe.yaml").write_text(bundled_recipe(TITANIC))
    status, said = prepare(TITANIC, raw, "--recipe", recipe)
    assert (status, "they were kept" in said) == (1, True)
    recipe.write_text(bundled_recipe(TITANIC) + "hide: [Name]\n")  # the answers stay the same
    status, said = prepare(TITANIC, real(TITANIC), "--recipe", recipe)
    assert (status, "they were kept" in said) == (1, True)
    assert_upstreams(tmp_path, TITANIC)


def test_a_secret_seed_comes_from_a_file_or_the_environment(prepare, tmp_path, monkeypatch):
    recipe, seed_file, seed = tmp_path / "recipe.yaml", tmp_path / "seed", str(2**128 - 5)
    recipe.write_text(
        "{table: train.csv, id: PassengerId, targets: Transported, split: {seed: secret}}"
    )
    seed_file.write_text(f"{seed}\n")
    arguments = ("mine", real(TITANIC), "--recipe", recipe)
    monkeypatch.delenv("MEDALBOARD_SECRET_SEED", raising=False)
    status, said = prepare(*arguments)
    assert (status, "MEDALBOARD_SECRET_SEED" in said) == (1, True)
    status, said = prepare(*arguments, "--secret-seed-file", seed_file)
    assert (status, "Digest" in said, seed in said) == (0, True, False)
    shutil.rmtree(tmp_path / "data")
    monkeypatch.setenv("MEDALBOARD_SECRET_SEED", seed)
    assert prepare(*arguments) == (0, said)


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        (["leaf-classification"], ["is not a folder"]),
        (["leaf-classification", "--skip-verification", "--test-size", "5"], ["no fixed count"]),
        (["spaceship-titanik"], ["Did you mean `spaceship-titanic`?", "--recipe"]),
        ([TITANIC], ["is not a folder"]),
        ([TITANIC, "--secret-seed-file", "seed"], ["needs a recipe"]),
        (["mine", "--recipe", "absent.yaml"], ["absent.yaml does not exist"]),
        (["../mine", "--recipe", "absent.yaml"], ["cannot name a folder"]),
    ],
)
def test_a_refusal_says_what_to_do_and_writes_nothing(prepare, tmp_path, arguments, phrases):
    status, said = prepare(arguments[0], tmp_path / "absent", *arguments[1:])
    assert status == 1
    assert [phrase for phrase in phrases if phrase not in said] == []
    assert not list(tmp_path.iterdir())
