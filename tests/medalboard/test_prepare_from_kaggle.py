"""`prepare` without --raw, against stand-ins for Kaggle and GitHub."""

import random
import shutil
import signal
import subprocess
import zipfile
from io import BytesIO
from types import SimpleNamespace

import polars as pl
import psutil
import pytest

from benchmark import catalog
from benchmark.disk import SPARE_BYTES
from benchmark.preparing.mlebench import pipeline, preparation
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.upstream import fetching, prepared
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.splits import competitions_to_prepare
from graders.units import GIB, MIB
from medalboard.cli import main
from tests import needs
from tests.corrected import FIXTURES, PIZZA
from tests.github_server import GitHubServer
from tests.kaggle_server import Competition, Cut, error
from tests.preparing import APTOS, OFFERED, TWEET, sources, take_fixture_as_real, upstream_files
from tests.site import Site, alive, wait_for

TITANIC = "spaceship-titanic"


@pytest.fixture
def servers(monkeypatch):
    with sources(monkeypatch) as both:
        yield both


@pytest.fixture
def kaggle(servers):
    return servers[0]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def prepare(data, capsys, servers, without_a_site, in_this_process, monkeypatch):
    disk = SimpleNamespace(free=100 * GIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)

    def run(*arguments):
        status = main(["prepare", *map(str, arguments), "--data-dir", str(data)])
        return status, "".join(capsys.readouterr())

    run.disk = disk
    return run


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_list_is_downloaded_verified_and_described_and_then_skipped(prepare, servers, data):
    kaggle, github = servers
    (listed := data.with_name("list.txt")).write_text(f"{APTOS}\r\n{TWEET}\r\n", "utf-8-sig")
    kaggle.fail("DownloadDataFiles", error(429, Retry_After=1))
    status, said = prepare("-c", PIZZA, "--list", listed, "--jobs", 3)
    assert status == 0
    assert said.startswith("To prepare: 3. This fetches ")
    assert "Prepared: 3. Already prepared: 0. Failed: 0." in said
    assert "Warning" not in said
    for competition in OFFERED:
        assert names(data / competition) == ["listing", "prepared"]
        folder = prepared.prepared_dir(data, competition)
        prepared.verify(folder, checksums()[competition].tables)
        assert (folder / "public/description.md").read_text() == f"All about {competition}."
        assert prepared.hidden_from_agents(folder / "public") == []

    calls = len(kaggle.calls), len(github.calls)
    assert "Prepared: 0. Already prepared: 3." in prepare(*OFFERED)[1]
    assert (len(kaggle.calls), len(github.calls)) == calls

    (data / TWEET / "prepared/public/train.csv").write_text("spoilt")
    assert "Prepared: 1. Already prepared: 2." in prepare(*OFFERED)[1]


def test_unaccepted_rules_are_listed_together_first_and_stop_no_other(prepare, kaggle, data):
    for competition in (APTOS, PIZZA):
        kaggle.competitions[competition].rules_accepted = False
    status, said = prepare(*OFFERED)
    before, _, after = said.partition(f"Prepared {data / TWEET}")
    for competition in (APTOS, PIZZA):
        assert f"\n  https://www.kaggle.com/competitions/{competition}/rules\n" in before
        assert f"Failed: {competition}" in after
    assert (status, "Prepared: 1. Already prepared: 0. Failed: 2." in said) == (1, True)


def test_rules_that_are_accepted_meanwhile_need_no_second_run(prepare, kaggle):
    kaggle.fail("DownloadDataFiles", error(403, "You must accept this competition's rules"))
    status, said = prepare(APTOS, TWEET, "-j", 1)
    assert (status, f"{APTOS}/rules" in said) == (0, True)
    assert said.index(f"{TWEET}/prepared") < said.index(f"{APTOS}/prepared")


def test_refused_credentials_are_told_once_and_what_is_there_still_counts(prepare, monkeypatch):
    prepare(TWEET)
    monkeypatch.setenv("KAGGLE_API_TOKEN", "expired")
    status, said = prepare(*OFFERED)
    assert (status, said.count("refused the credentials")) == (1, 1)
    assert "Prepared: 0. Already prepared: 1. Failed: 2." in said


def test_too_little_disk_is_refused_before_any_download(prepare, data):
    prepare.disk.free = SPARE_BYTES + 9 * GIB  # the catalog gives 10.22 GB
    status, said = prepare(APTOS)
    assert (status, "needs about 9.518 GiB of disk, and only 9 GiB" in said) == (1, True)
    assert not data.exists()


def test_a_changed_download_is_kept_and_what_is_made_of_it_is_never_taken_for_real(
    prepare, kaggle, data
):
    original = kaggle.competitions[TWEET].archive
    with zipfile.ZipFile(changed := BytesIO(original), "a") as archive:
        archive.writestr("new.txt", "")
    kaggle.competitions[TWEET].archive = changed.getvalue()
    status, said = prepare(TWEET)
    assert (status, "not the download that MLE-bench used" in said) == (1, True)
    assert names(data / TWEET) == ["download"]

    calls = len(kaggle.calls)
    assert prepare(TWEET, "--skip-verification")[0] == 0
    assert len(kaggle.calls) == calls
    with pytest.raises(UpstreamError, match="made with --skip-verification"):
        prepared.verify(data / TWEET / "prepared", checksums()[TWEET].tables)

    kaggle.competitions[TWEET].archive = original
    assert "To prepare: 1." in prepare(TWEET)[1]
    assert names(data / TWEET) == ["listing", "prepared"]


def test_a_download_that_is_no_zip_is_blamed_as_a_whole(prepare, kaggle):
    kaggle.competitions[TWEET].archive = kaggle.competitions[TWEET].archive[:-100]
    assert "not the download that MLE-bench used" in prepare(TWEET)[1]
    assert "The download is damaged" in prepare(TWEET, "--skip-verification")[1]


def test_another_split_is_told_from_another_download(prepare, data, monkeypatch):
    monkeypatch.setitem(checksums()[TWEET].tables, "public/test.csv", "0" * 32)
    status, said = prepare(TWEET)
    assert (status, "public/test.csv. The download is the right one" in said) == (1, True)
    assert names(data / TWEET) == ["download"]


def test_a_kept_download_serves_the_corrected_version_and_stays(prepare, kaggle, data):
    assert prepare(PIZZA, "--keep-raw")[0] == 0
    calls = len(kaggle.calls)
    assert prepare(PIZZA, "--corrected")[0] == 0
    assert len(kaggle.calls) == calls
    assert names(data / PIZZA) == ["corrected", "listing", "prepared", "raw"]
    assert names(data / PIZZA / "raw") == [f"{PIZZA}.zip"]
    assert "Already prepared: 1." in prepare(PIZZA, "--corrected")[1]


def test_data_is_prepared_without_github_and_gets_its_description_later(prepare, servers, data):
    servers[1].fail("raw", *[error(500)] * 4)
    status, said = prepare(TWEET)
    assert (status, said.count("Not fetched"), "has no description" in said) == (1, 1, True)
    status, said = prepare(TWEET)
    assert (status, "Already prepared: 1." in said) == (0, True)
    assert (data / TWEET / "prepared/public/description.md").is_file()


def test_an_outage_of_minutes_is_waited_out_and_one_of_hours_is_not(prepare, kaggle):
    kaggle.fail("file", None, *[error(503)] * 30, error(429, Retry_After=900))
    assert prepare(TWEET)[0] == 0
    kaggle.fail("file", None, *[error(429, Retry_After=2000)] * 2)
    assert "Try again in 34 min" in prepare(PIZZA)[1]


def test_lost_images_are_noticed_in_our_own_result_and_warned_of_in_anothers(prepare, data):
    prepare(APTOS)
    next((data / APTOS).rglob("*.png")).unlink()
    assert "To prepare: 1." in prepare(APTOS)[1]
    assert "Warning" not in prepare(APTOS)[1]
    (data / APTOS / "listing").unlink()
    assert "only its tables could be checked" in prepare(APTOS)[1]


def test_partly_unpacked_files_replace_no_verified_data(prepare, data, monkeypatch):
    take_fixture_as_real(osic := "osic-pulmonary-fibrosis-progression", monkeypatch)
    monkeypatch.delenv("MEDALBOARD_UPSTREAM")
    shutil.unpack_archive(FIXTURES / osic / "raw.zip", raw := data.with_name("raw"))
    for _ in range(2):
        status, said = prepare(osic, "--raw", raw)
        assert status == 0, said
    max((list(each.iterdir()) for each in raw.glob("train/*")), key=len)[0].unlink()
    assert "gives fewer files" in prepare(osic, "--raw", raw)[1]


def test_a_killed_runs_scratch_is_cleared_and_a_download_is_not(prepare, data):
    prepare(PIZZA)
    for name in (".prepared.partial/scratch/file", f"download/{PIZZA}.zip"):
        fetching.write_whole(data / PIZZA / name, b"left")
    assert "is left from an earlier run" in prepare(PIZZA)[1]
    assert names(data / PIZZA) == ["download", "listing", "prepared"]


def test_corrected_data_is_downloaded_beside_unpacked_files(prepare, data):
    shutil.unpack_archive(FIXTURES / PIZZA / "raw.zip", data / PIZZA / "raw")
    before = names(data / PIZZA / "raw")
    assert prepare(PIZZA, "--corrected", "--keep-raw")[0] == 0
    assert names(data / PIZZA / "raw") == before


def test_a_recipe_with_an_inner_archive_is_given_room_for_it(prepare, kaggle):
    kaggle.competitions[name := "inaturalist-2019-fgvc6"] = Competition(archive=b"PK")
    assert "needs about 163.5 GiB of disk, and only" in prepare(name)[1]  # twice 87.76 GB


def test_a_clone_without_the_prompt_is_enough(prepare, tmp_path):
    for name, content in upstream_files([TWEET]).items():
        if name not in fetching.PROMPTS:
            fetching.write_whole(tmp_path / "clone" / name, content)
    status, said = prepare(TWEET, "--upstream", tmp_path / "clone")
    assert (status, "Medalboard's own prompt" in said) == (0, True)


def test_freesounds_labels_are_fetched_from_their_own_host(prepare, servers, monkeypatch):
    (kaggle, github), freesound = servers, "freesound-audio-tagging-2019"
    take_fixture_as_real(freesound, monkeypatch)
    github.files |= upstream_files([freesound])
    labels = preparation.FREESOUND_LABELS
    with (
        zipfile.ZipFile(FIXTURES / freesound / "raw.zip") as whole,
        zipfile.ZipFile(rest := BytesIO(), "w") as archive,
    ):
        github.files[labels] = whole.read(labels)
        for name in set(whole.namelist()) - {labels}:
            archive.writestr(name, whole.read(name))
    kaggle.competitions[freesound] = Competition(archive=rest.getvalue())
    monkeypatch.setattr(
        checksums()[freesound], "download", prepared.stream_md5(BytesIO(rest.getvalue()))
    )
    monkeypatch.setattr(preparation, "FREESOUND_URL", f"{github.url}/raw/{github.commit}/{labels}")
    assert prepare(freesound)[0] == 0


def test_icecubes_parquet_files_are_checked_by_content(tmp_path, monkeypatch):
    take_fixture_as_real(icecube := "icecube-neutrinos-in-deep-ice", monkeypatch)
    (raw := tmp_path / "raw").mkdir()
    shutil.copy(FIXTURES / icecube / "raw.zip", raw)
    pipeline.prepare(icecube, raw, folder := tmp_path / "prepared")
    prepared.verify(folder, checksums()[icecube].tables)
    meta = folder / "public/test_meta.parquet"
    table = pl.read_parquet(meta.read_bytes())
    for wrong in (table.reverse(), table.with_columns(azimuth=0.5)):
        wrong.write_parquet(meta)
        with pytest.raises(UpstreamError, match="do not fit the answers"):
            prepared.verify(folder, checksums()[icecube].tables)


@pytest.mark.parametrize(
    ("arguments", "count"), [(["--lite"], 22), (["--all"], 82), (["mlebench", TITANIC], 76)]
)
def test_flags_and_suites_choose_competitions(prepare, monkeypatch, arguments, count):
    monkeypatch.setenv("KAGGLE_API_TOKEN", "expired")
    assert f"Failed: {count}." in prepare(*arguments)[1]


def test_a_corrected_suite_takes_corrected_data_only_where_there_is_some():
    chosen = dict(competitions_to_prepare([catalog.CORRECTED_SUITE_ID], corrected=False))
    assert chosen == {each: each in catalog.corrections() for each in chosen}
    assert set(chosen.values()) == {False, True}


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ([], 2, "Name a competition"),
        (["mlebench-light"], 1, "Did you mean `mlebench-lite`?"),
        (["--list", "absent.txt"], 1, "absent.txt does not exist"),
        (["--lite", "--raw", "raw"], 2, "for one competition"),
        ([TITANIC, "--corrected"], 1, "None of these has a corrected version"),
        (["mlebench", catalog.CORRECTED_SUITE_ID], 1, "both versions"),
        ([TWEET, "--upstream", "absent"], 1, "neither a web address nor a clone"),
        (["mine", "--recipe", "recipe.yaml"], 2, "needs one name and --raw"),
    ],
)
def test_a_wrong_choice_is_refused_at_once(prepare, kaggle, data, arguments, status, phrase):
    found, said = prepare(*arguments)
    assert (found, phrase in said, kaggle.calls, data.exists()) == (status, True, [], False)


def test_a_killed_command_leaves_no_process_and_resumes_its_download(kaggle, tmp_path, data):
    with zipfile.ZipFile(padded := BytesIO(kaggle.competitions[TWEET].archive), "a") as archive:
        archive.writestr("unused", random.Random(0).randbytes(5 * MIB))
    kaggle.competitions[TWEET].archive = padded.getvalue()
    kaggle.fail("file", None, Cut(after=3 * MIB, stall=True))
    site, partial = Site(tmp_path / "home"), data / TWEET / f"download/.{TWEET}.part"
    arguments = ["prepare", TWEET, "--skip-verification", "--data-dir", data]
    site.environment["MEDALBOARD_UPSTREAM"] = str(needs.shared("mlebench/checkout"))
    with subprocess.Popen([*site.program, *arguments], env=site.environment) as command:
        wait_for(lambda: partial.exists() and partial.stat().st_size == 3 * MIB, "the download")
        (child,) = psutil.Process(command.pid).children()
        command.send_signal(signal.SIGKILL)
    wait_for(lambda: not alive([child]), "its child to end")
    assert f"Prepared {data / TWEET}" in site.command(*arguments, check=False).stdout
    assert kaggle.calls_to("file")[-1].headers["Range"] == f"bytes={3 * MIB}-"


def test_real_data_is_open_on_the_site_with_no_import(tmp_path, data):
    shutil.copytree(needs.shared(f"mlebench/data/{TITANIC}/raw"), data / TITANIC / "raw")
    with GitHubServer(fetching.COMMIT, upstream_files([TITANIC])) as github:
        variables = {"MEDALBOARD_DATA_DIR": str(data), "MEDALBOARD_UPSTREAM": github.url}
        site = Site(tmp_path / "home", no_proxy="127.0.0.1", **variables)
        site.command("rebuild-standings")
        done = site.command("prepare", TITANIC)
    assert ("open on the site: 1." in done.stdout, "Warning" in done.stderr) == (True, False)
    facts = "v.is_open, v.description, v.obfuscated_description, len(v.field_scores)"
    said = site.shell(
        f"v = CompetitionVersion.objects.get(competition={TITANIC!r}); print({facts})"
    )
    teams = catalog.competitions()[TITANIC].teams
    assert said.endswith(f"True All about {TITANIC}. A task. {teams}\n")
