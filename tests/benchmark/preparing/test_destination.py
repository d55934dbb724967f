import errno
import hashlib
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from benchmark.preparing import Manifest, PreparationError, staging

KILLED_RUN = """
import os, pathlib, signal, sys
from benchmark.preparing import parse_recipe, prepare

def die(stage, done, total):
    if stage == "Writing public/test.csv":
        os.kill(os.getpid(), signal.SIGKILL)

recipe = parse_recipe("{table: train.csv, id: id, targets: y, split: {seed: 1}}")
prepare(recipe, *map(pathlib.Path, sys.argv[1:]), on_progress=die)
"""


@pytest.fixture(autouse=True)
def table(bench):
    bench.table()


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_manifest_describes_every_file(bench):
    manifest = bench.prepare()
    files = contents(bench.out)
    written = json.loads(files.pop("manifest.json"))
    sha256s = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert written["files"] == {n: {"sha256": sha256s[n], "size": len(files[n])} for n in files}
    listing = "".join(f"{sha256}  {name}\n" for name, sha256 in sha256s.items())
    assert manifest.digest == hashlib.sha256(listing.encode()).hexdigest()
    assert manifest.md5s == {name: hashlib.md5(files[name]).hexdigest() for name in files}
    assert (manifest.file_count, manifest.total_bytes) == (4, sum(map(len, files.values())))
    assert (manifest.train_rows, manifest.test_rows) == (90, 10)
    assert Manifest.from_dict(written) == manifest == pickle.loads(pickle.dumps(manifest))
    assert json.loads(json.dumps(manifest.to_dict())) == manifest.to_dict()


def test_a_description_is_outside_the_digest_and_outlives_preparing_again(bench):
    first = bench.prepare()
    (bench.out / "public/description.md").write_text("Predict y.")
    assert bench.prepare() == first
    assert (bench.out / "public/description.md").read_text() == "Predict y."


def test_only_the_public_part_ignores_the_umask(bench):
    bench.put("extra/deep/notes.txt", "hello").chmod(0o600)
    usual = os.umask(0o077)
    try:
        bench.prepare("copy: [extra]")
    finally:
        os.umask(usual)
    for path in [bench.out / "public", *(bench.out / "public").rglob("*")]:
        assert path.stat().st_mode & 0o777 == (0o755 if path.is_dir() else 0o644)
    assert (bench.out / "private").stat().st_mode & 0o077 == 0


def test_each_stage_reports_from_its_start_to_its_end(bench):
    bench.put("notes.txt", "hello")
    stages = {}
    bench.prepare("copy: notes.txt", on_progress=lambda s, *n: stages.setdefault(s, []).append(n))
    assert {"Reading train.csv", "Writing public/train.csv", "Copying files"} <= set(stages)
    assert all(steps[0][0] == 0 and steps[-1][0] == steps[-1][1] for steps in stages.values())


@pytest.mark.parametrize("earlier", [False, True])
def test_a_killed_run_changes_nothing_and_the_next_clears_up(bench, earlier):
    if earlier:
        bench.prepare()
    before = contents(bench.out)
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, bench.raw, bench.out])
    assert killed.returncode == -signal.SIGKILL
    assert (bench.out.exists(), contents(bench.out)) == (earlier, before)
    assert set(bench.out.parent.iterdir()) - {bench.out}
    bench.prepare()
    assert list(bench.out.parent.iterdir()) == [bench.out]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_preparing_again_replaces_everything(bench, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(staging, "_exchange", lambda *_: False)
    bench.prepare("names: {gold_submission: gold.csv}")
    manifest = bench.prepare("split: {seed: 1}")
    assert set(contents(bench.out)) == {"manifest.json", *manifest.md5s}
    assert list(bench.out.parent.iterdir()) == [bench.out]


def test_data_that_a_killed_run_had_moved_aside_comes_back(bench):
    bench.prepare()
    before = contents(bench.out)
    work = bench.out.with_name(".prepared.partial")
    work.mkdir()
    bench.out.rename(work / "earlier")
    with pytest.raises(PreparationError, match="missing"):
        bench.prepare("hide: nothing")
    assert contents(bench.out) == before


def test_a_second_run_is_refused_while_the_first_goes_on(bench):
    refusals = []
    bench.prepare(before_publishing=lambda _: refusals.append(bench.refusal()))
    assert "Another run" in refusals[0]
    assert len(bench.rows("public/test.csv")) == 10


def test_a_folder_of_other_things_is_never_replaced(bench):
    bench.out.mkdir(parents=True)
    (bench.out / "thesis.tex").touch()
    assert "thesis.tex" in bench.refusal()
    bench.out = bench.raw / "prepared"
    assert "one inside the other" in bench.refusal()


def test_a_disk_that_is_too_small_or_fills_up_is_named(bench, monkeypatch):
    def fill(stage, done, total):
        if stage.startswith("Writing") and done:
            raise OSError(errno.ENOSPC, "No space left on device")

    assert "disk is full" in bench.refusal(on_progress=fill)
    nearly_full = shutil.disk_usage(bench.root)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    assert "of disk" in bench.refusal()


def test_a_table_too_large_for_the_memory_is_refused(bench, monkeypatch):
    scarce = psutil.virtual_memory()._replace(available=5000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: scarce)
    assert "of memory" in bench.refusal()
