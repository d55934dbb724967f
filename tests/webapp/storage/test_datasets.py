"""Competition data on a host with a home of its own."""

import json
import os
import random
import shutil
from itertools import count
from pathlib import Path
from stat import S_IMODE

import pytest
from django.utils import timezone

from benchmark import disk
from tests.corrected import PIZZA, make_data
from tests.site import wait_for
from webapp.competitions.catalog import load_catalog
from webapp.competitions.corrections import install_corrected
from webapp.competitions.models import InstalledData
from webapp.core.errors import NoRoomForCopy, StorageOutage
from webapp.core.storage.backends import get_storage as storage
from webapp.datasets import background, cache, manifest, mirror
from webapp.datasets.models import Dataset
from webapp.datasets.progress import DataPending
from webapp.entries.models import Track
from webapp.execution.jobs import get_local_data, maintain_data_cache
from webapp.submissions import launching
from webapp.workers.models import SiteMark

BLOCK = 64 * 1024


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch, gpu_host, settings):
    monkeypatch.setattr(manifest, "BLOCK_BYTES", BLOCK)
    monkeypatch.setattr(cache, "MIN_FREE_SHARE", 0)
    settings.SANDBOX_ROOT = gpu_host / "sandboxes"


@pytest.fixture
def source(tmp_path, apples):
    """The site's folder, with one of everything."""
    public, chance = tmp_path / "apples/public", random.Random(0)
    (public / "images/empty").mkdir(parents=True, mode=0o700)
    for number in range(100):
        (public / f"images/{number}.png").write_bytes(chance.randbytes(500))
    (public / "large.bin").write_bytes(chance.randbytes(10 * BLOCK + 1))
    (public / "nothing").touch(mode=0o600)
    (public / os.fsdecode(b"odd \xff\n name")).write_text("odd")
    (public / "link").symlink_to("images/1.png")
    (public / "leak").symlink_to("../private/answers.csv")
    (public.parent / "private/unneeded.csv").write_text("x")
    return public.parent


@pytest.fixture
def get(publish):
    """The folder that a run launched just now is given."""
    numbers = count()

    def get(version, name=None):
        asked = {"sandbox_name": name or f"run-{next(numbers)}", "as_of": timezone.now()}

        def turn():
            try:
                return get_local_data(version, **asked)
            except DataPending as pending:
                get.said.append(str(pending))
                publish()

        return wait_for(turn, "the data").prepared_dir

    get.said = []
    return get


@pytest.fixture
def brief_holds(monkeypatch):
    monkeypatch.setattr(cache, "HELD_FOR_SECONDS", -1)


def content(folder):
    def of(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()

    paths = [*(folder / "public").rglob("*"), folder / "private/answers.csv"]
    return {path.relative_to(folder): of(path) for path in paths}


def blocks_in(keys):
    return [key for key in keys if "manifest" not in key]


def test_a_host_gets_what_a_run_needs_and_only_when_one_needs_it(bucket, apples, source, get):
    mask = os.umask(0o077)
    try:
        copy = get(apples)
    finally:
        os.umask(mask)
    assert copy.is_relative_to(cache.root())
    assert content(copy) == content(source)
    assert not (copy / "private/unneeded.csv").exists()
    assert [each.location for each in Dataset.objects.all()] == ["apples"]
    assert len(bucket.sizes()) < 40  # small files travel together

    public = [each for each in (copy / "public").rglob("*") if not each.is_symlink()]
    assert {S_IMODE(each.stat().st_mode) for each in [copy / "public", *public]} == {0o644, 0o755}
    assert S_IMODE((copy / "private/answers.csv").stat().st_mode) == 0o600
    assert S_IMODE(cache.root().stat().st_mode) == 0o700

    bucket.requests.clear()
    assert (get(apples), bucket.requests) == (copy, [])


def test_a_worker_with_the_sites_home_reads_in_place(bucket, apples, at_site, get, settings):
    SiteMark.objects.update(home_key=settings.SITE_KEY)
    with at_site():
        assert get(apples) == apples.data.prepared_dir
    assert (get.said, bucket.requests, Dataset.objects.count()) == ([], [], 0)


def test_publishing_goes_in_steps_that_repeat_nothing(bucket, apples, source, get, monkeypatch):
    monkeypatch.setattr(mirror, "STEP_SECONDS", 0)
    monkeypatch.setattr(mirror, "WORK_PER_LISTING", 0)
    shutil.rmtree(source / "public/images")
    assert content(get(apples)) == content(source)
    assert sorted(bucket.made("PutObject")) == sorted(bucket.sizes())
    for stage in ("listing", "publishing"):
        assert len({each for each in get.said if f"the site is {stage} it (" in each}) > 2


def test_runs_that_start_together_share_one_download(bucket, apples, source, publish, monkeypatch):
    monkeypatch.setattr(background, "WAIT_SECONDS", 0)
    launched = timezone.now()

    def ask(name):
        try:
            return get_local_data(apples, sandbox_name=name, as_of=launched)
        except DataPending:
            publish()

    wait_for(lambda: [bool(ask(name)) for name in "abc"] == [True] * 3, "the data")
    assert sorted(bucket.made("GetObject")) == sorted(bucket.sizes())


def test_a_download_that_was_cut_goes_on(bucket, apples, source, get):
    requests = count()

    def cut(**_):
        if next(requests) >= 12:
            raise StorageOutage

    storage().client.meta.events.register("before-call.s3.GetObject", cut)
    with pytest.raises(StorageOutage):
        get(apples)
    storage().client.meta.events.unregister("before-call.s3.GetObject", cut)
    bucket.requests.clear()
    assert content(get(apples)) == content(source)
    assert len(bucket.made("GetObject")) == len(bucket.sizes()) - 12


@pytest.mark.usefixtures("brief_holds")
def test_of_data_that_changed_only_the_change_travels(bucket, apples, source, get):
    get(apples)
    before = bucket.sizes()
    (source / "public/images/0.png").unlink()
    (source / "public/images/empty").rmdir()
    (source / "public/images/empty").write_text("a file now")
    bucket.requests.clear()
    assert content(get(apples)) == content(source)
    assert 0 < len(blocks_in(bucket.made("GetObject"))) <= len(bucket.made("PutObject")) <= 4
    assert len(before.keys() - bucket.sizes().keys()) >= 2  # the old manifest and pack are gone


def test_a_run_keeps_the_data_that_it_began_with(apples, source, get):
    first = get(apples)
    (source / "public/sample.csv").write_text("changed")
    assert content(get(apples)) == content(source)
    assert (first / "public/sample.csv").read_text() != "changed"


def test_a_damaged_cache_is_mended(apples, source, get):
    public = get(apples) / "public"
    times = (public / "large.bin").stat()
    with (public / "large.bin").open("r+b") as file:
        file.write(b"flipped")
    os.utime(public / "large.bin", ns=(times.st_atime_ns, times.st_mtime_ns))
    shutil.rmtree(public / "images")
    (public / "images").symlink_to(source / "public/images")
    (public / "stray/deep").mkdir(parents=True)
    (public / "stray/deep/answers.csv").touch()
    (public / "sample.csv").chmod(0o600)
    (public.parent / "private/answers.csv").write_text("")
    for note in ("manifest", "ledger"):
        with (public.parent.parent / note).open("ab") as file:
            file.write(b'["torn')
    assert content(get(apples)) == content(source)
    assert S_IMODE((public / "sample.csv").stat().st_mode) == 0o644
    assert len(list((source / "public/images").iterdir())) == 101


@pytest.mark.parametrize("damage", ["altered", "cut", "emptied", "manifest"])
def test_a_damaged_bucket_is_published_again(bucket, apples, source, get, damage):
    get(apples)
    shutil.rmtree(cache.root())
    key, size = max(bucket.sizes().items(), key=lambda each: each[1])
    if damage == "emptied":  # as after a restored backup
        for key in bucket.sizes():
            bucket.delete(key)
    elif damage == "manifest":
        bucket.put(Dataset.objects.get().manifest_name, b"x")
    else:
        bucket.put(key, bytes(size if damage == "altered" else 1))
    assert content(get(apples)) == content(source)
    assert "publish it again" in "".join(get.said)


def test_data_that_the_site_has_lost_is_waited_for(apples, source, publish, get):
    away = source.rename(source.with_name("away"))
    for _ in range(2):
        with pytest.raises(DataPending) as pending:
            get_local_data(apples, sandbox_name="a", as_of=timezone.now())
        publish()
    assert "an operator has to install it" in str(pending.value)
    assert str(source) not in str(pending.value)
    away.rename(source)
    assert content(get(apples)) == content(source)


def test_data_that_is_no_longer_installed_leaves_the_bucket(bucket, apples, pears, get, publish):
    get(apples)
    apples.data.delete()
    get(pears)
    publish()
    assert {str(Path(key).parent) for key in bucket.sizes()} == {
        Dataset.objects.get().bucket_folder
    }


@pytest.mark.usefixtures("brief_holds")
def test_the_least_recently_used_data_that_no_run_holds_is_evicted(
    make_version, get, settings, monkeypatch
):
    versions = {name: make_version(name) for name in ("held", "recent", "old", "new")}
    for name, version in versions.items():
        InstalledData.objects.filter(version=version).update(location=name)
        version.refresh_from_db()
    (settings.SANDBOX_ROOT / "running").mkdir(parents=True)
    copies = {"held": get(versions["held"], "running")}
    settings.DATA_CACHE_BYTES = 3 * Dataset.objects.get().size
    copies |= {name: get(versions[name]) for name in ("recent", "old", "recent", "new")}
    assert [name for name, copy in copies.items() if copy.exists()] == ["held", "recent", "new"]

    monkeypatch.setattr(cache, "MIN_FREE_SHARE", 1)  # which makes any disk short
    maintain_data_cache()
    assert [name for name, copy in copies.items() if copy.exists()] == ["held"]
    (settings.SANDBOX_ROOT / "running").rmdir()
    maintain_data_cache()
    assert [each.name for each in cache.root().iterdir()] == ["lock"]


def test_nothing_is_downloaded_without_room(bucket, apples, source, get, monkeypatch):
    with monkeypatch.context() as short:
        short.setattr(disk, "room_in", lambda folder: 5 * BLOCK)
        with pytest.raises(NoRoomForCopy):
            get(apples)
    assert blocks_in(bucket.made("GetObject")) == []
    assert content(get(apples)) == content(source)


def test_data_for_waiting_runs_is_published_ahead(owner, agent, apples, pears, get, publish):
    get(apples)
    track = Track.objects.create(id="small", cpus=1, memory_mb=64, disk_mb=64, time_limit_s=300)
    launching.launch_entry(owner=owner.user, agent=agent, versions=[pears], seeds=[1], track=track)
    maintain_data_cache()
    publish()
    assert Dataset.objects.get(location="pears").is_published


def test_a_mount_is_read_in_place_and_nothing_is_uploaded(bucket, apples, source, get, settings):
    apples.data.location = str(source)
    apples.data.save()
    assert get(apples) == source  # at the site's own path

    settings.DATA_MOUNT = str(source.parent / "mount")
    mounted = shutil.copytree(source, Path(settings.DATA_MOUNT, "apples"), symlinks=True)
    assert get(apples) == mounted
    assert (blocks_in(bucket.sizes()), cache.root().exists()) == ([], False)


@pytest.mark.parametrize("path", ["public/sample.csv", "public/extra.csv", "private/answers.csv"])
def test_a_mount_that_differs_is_not_used(apples, source, get, settings, caplog, path):
    settings.DATA_MOUNT = str(source.parent / "mount")
    mounted = shutil.copytree(source, Path(settings.DATA_MOUNT, "apples"), symlinks=True)
    assert get(apples) == mounted
    (mounted / path).write_text("id,y\na,1\nb,1\n")  # as long as before
    assert content(get(apples)) == content(source)
    assert "is not the site's data" in caplog.text


def test_a_host_gets_corrected_data_and_not_the_published_files_beside_it(tmp_path, bucket, get):
    load_catalog()
    make_data(tmp_path, corrected=False, verify=False)
    version = install_corrected(PIZZA, make_data(tmp_path))
    requests = json.loads((get(version) / "public/test.json").read_text())
    assert {each["giver_username_if_known"] for each in requests} == {"N/A"}
