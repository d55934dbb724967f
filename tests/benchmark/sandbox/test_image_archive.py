import gzip
import hashlib
import json
import platform
import uuid

import pytest
import zstandard

from benchmark.executors.docker.executor import DockerExecutor
from benchmark.images import archive as module
from benchmark.images.archive import ImageInfo, inspect_archive, read_digests
from benchmark.sandbox.errors import BadImage
from tests import images
from tests.archives import LAYER, image_archive, tar_of


@pytest.fixture
def inspect(tmp_path):
    def inspect(content):
        (tmp_path / "image").write_bytes(content)
        return inspect_archive(tmp_path / "image", scratch=tmp_path)

    return inspect


def test_compression_does_not_change_the_image(inspect):
    plain = inspect(image_archive())
    assert plain.architecture == "amd64"
    assert inspect(gzip.compress(image_archive())) == plain
    assert inspect(image_archive(layer=gzip.compress(LAYER))) == plain


REFUSED = {
    "empty": (b"", "not a whole tar"),
    "a CSV": (b"id,colour\n" * 200, "not a whole tar"),
    "cut short": (image_archive()[:3000], "not a whole tar"),
    "gzip cut short": (gzip.compress(image_archive())[:-30], "not a whole tar"),
    "an export": (tar_of({"bin/sh": b""}), "no manifest.json"),
    "many files": (tar_of({str(number): b"" for number in range(2001)}), "over 2000 files"),
    "two images": (image_archive(images=2), "2 images"),
    "not JSON": (tar_of({"manifest.json": b"{"}), "malformed"),
    "deep JSON": (tar_of({"manifest.json": b"[" * 100_000}), "malformed"),
    "odd config": (image_archive(config=3), "malformed"),
    "path out": (
        tar_of({"manifest.json": b'[{"Config": "../../etc/passwd", "Layers": []}]'}),
        "lacks a file",
    ),
    "Windows": (image_archive(os="windows"), "only Linux"),
    "another layer": (image_archive(layer=tar_of({"other": b""})), "does not match its digest"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_not_one_whole_linux_image_is_refused_with_the_cause(inspect, case):
    content, cause = REFUSED[case]
    with pytest.raises(BadImage, match=cause):
        inspect(content)


def test_a_layer_that_unpacks_past_the_limit_is_refused(inspect, monkeypatch):
    monkeypatch.setattr(module, "MAX_UNPACKED_BYTES", 1024**2)
    with pytest.raises(BadImage, match="unpacks to more than"):
        inspect(image_archive(layer=gzip.compress(bytes(3 * 1024**2))))


def test_loading_moves_no_tag_and_drops_declared_volumes(engine, inspect, tmp_path):
    trusted = images.busybox_base(engine)
    before = engine.images.get(trusted).id
    settings = {"Volumes": {"/a": {}}, "volumes": {"/b": {}}, "Env": [f"ID={uuid.uuid4()}"]}
    facts = inspect(image_archive(tags=[trusted], config=settings, layer=gzip.compress(LAYER)))

    tag = DockerExecutor(engine, tmp_path).load_image(
        tmp_path / "image", facts.digest, scratch=tmp_path
    )

    loaded = engine.images.get(tag).attrs["Config"]
    engine.images.remove(tag)
    assert engine.images.get(trusted).id == before
    assert not loaded.get("Volumes")
    assert loaded["Env"] == settings["Env"]


def test_zstd_layers_are_checked_and_loaded(engine, tmp_path):
    (archive := tmp_path / "image").write_bytes(image_archive(layer=zstandard.compress(LAYER)))
    facts = inspect_archive(archive, scratch=tmp_path)
    engine.images.remove(
        DockerExecutor(engine, tmp_path).load_image(archive, facts.digest, scratch=tmp_path)
    )
    archive.write_bytes(image_archive(layer=zstandard.compress(LAYER + bytes(512))))
    with pytest.raises(BadImage, match="does not match its digest"):
        inspect_archive(archive, scratch=tmp_path)


@pytest.mark.parametrize("host", ["amd64", "arm64"])
def test_of_two_platforms_saved_on_a_mac_the_hosts_is_taken(tmp_path, monkeypatch, host):
    monkeypatch.setattr(platform, "machine", lambda: host)
    files = {}

    def stored(content, **facts):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        files[f"blobs/sha256/{hashlib.sha256(content).hexdigest()}"] = content
        return {"digest": f"sha256:{hashlib.sha256(content).hexdigest()}", **facts}

    layer, manifests, configs = stored(LAYER), [], {}
    for system, architecture in [("unknown", "unknown"), ("linux", "amd64"), ("linux", "arm64")]:
        kind = {"os": system, "architecture": architecture}
        config = stored(kind | {"rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}})
        manifests.append(stored({"config": config, "layers": [layer]}, platform=kind))
        configs[architecture] = config["digest"]
    config, layer = (
        f"blobs/{each.replace(':', '/')}" for each in (configs["arm64"], layer["digest"])
    )
    files["index.json"] = json.dumps({"manifests": [stored({"manifests": manifests})]}).encode()
    files["manifest.json"] = json.dumps([{"Config": config, "Layers": [layer]}]).encode()
    (archive := tmp_path / "image").write_bytes(tar_of(files))

    assert inspect_archive(archive, scratch=tmp_path) == ImageInfo(configs[host], host)
    assert (
        inspect_archive(archive, scratch=tmp_path, digest=configs["arm64"]).architecture == "arm64"
    )
    assert read_digests(archive) == [configs["arm64"], configs["amd64"]]
