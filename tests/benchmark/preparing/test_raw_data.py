import gzip
import io
import json
import shutil
import stat
import tarfile
import zipfile

import pytest

from benchmark.preparing import PreparationError, archives, gather_raw, preview, survey
from tests.archives import tar_of, zip_of

TABLE = b"id,y\n1,0\n"
WRAPPED = {"data/train.csv": TABLE, "data/images/1.png": b"1", "__MACOSX/data/._train.csv": b""}
TWO = {"a": b"a" * 512, "b": b"b"}


@pytest.fixture
def gather(tmp_path):
    def run(uploads):
        stored = {name: tmp_path / f"upload{n}" for n, name in enumerate(uploads)}
        for name, path in stored.items():
            path.write_bytes(uploads[name])
        raw = tmp_path / "site" / "raw"
        gather_raw(stored, raw)
        return {str(p.relative_to(raw)): p.read_bytes() for p in raw.rglob("*") if p.is_file()}

    return run


def tar_with(kind, size=0):
    member = tarfile.TarInfo("odd")
    member.type, member.linkname, member.size = kind, "train.csv", size
    return tar_of({"train.csv": TABLE})[:1024] + member.tobuf() + bytes(1024)


def zip_with(*, mode=stat.S_IFREG, method=zipfile.ZIP_STORED):
    buffer, member = io.BytesIO(), zipfile.ZipInfo("odd")
    member.external_attr, member.compress_type = mode << 16, method
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "train.csv")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "upload",
    [
        {"a.ZIP": zip_of(WRAPPED)},
        {"a.tar": tar_of(WRAPPED)},
        {"a.tgz": gzip.compress(tar_of(WRAPPED))},
    ],
)
def test_an_archive_is_unpacked_without_its_wrapping(gather, upload):
    assert gather(upload) == {"train.csv": TABLE, "images/1.png": b"1"}


def test_several_uploads_keep_their_folders_and_get_safe_names(gather):
    workbook = zip_of({"content.xml": b""})
    uploads = {
        "..\\../labels.csv": TABLE,
        "book.xlsx": workbook,
        "train.zip": zip_of({"1.png": b"a", "2.png": b"b"}),
        "test.zip": zip_of({"test/1.png": b"c"}),
        "more.zip": zip_of({"test/2.png": b"d"}),
    }
    images = {"train/1.png": b"a", "train/2.png": b"b", "test/1.png": b"c", "test/2.png": b"d"}
    assert gather(uploads) == {"labels.csv": TABLE, "book.xlsx": workbook, **images}


BAD_UPLOADS = {
    "zip-escape": ({"a.zip": zip_of({"ok": b"", "../../../../out": b""})}, "leads out"),
    "tar-absolute": ({"a.tar": tar_of({"/out": b""})}, "leads out"),
    "zip-link": ({"a.zip": zip_with(mode=stat.S_IFLNK)}, "link or a device"),
    "tar-link": ({"a.tar": tar_with(tarfile.SYMTYPE)}, "link or a device"),
    "tar-hard-link": ({"a.tar": tar_with(tarfile.LNKTYPE)}, "link or a device"),
    "tar-device": ({"a.tar": tar_with(tarfile.CHRTYPE)}, "link or a device"),
    "tar-bomb": ({"a.tar": tar_with(tarfile.REGTYPE, 2**32)}, "200 times"),
    "bzip2": ({"a.zip": zip_with(method=zipfile.ZIP_BZIP2)}, "deflate"),
    "zip-cut": ({"a.zip": zip_of(TWO)[:-30]}, "not a whole"),
    "zip-garbled": ({"a.zip": zip_with().replace(b"train", b"brain")}, "not a whole"),
    "tar-cut-between-files": ({"a.tar": tar_of(TWO)[:1024]}, "not a whole"),
    "tgz-cut": ({"a.tgz": gzip.compress(tar_of(TWO))[:-4]}, "not a whole"),
    "web-page": ({"a.zip": b"<html>"}, "not a whole"),
    "only-clutter": ({"a.zip": zip_of({"__MACOSX/a": b""})}, "no files"),
    "twice": ({"train.csv": TABLE, "a.zip": zip_of({"train.csv": TABLE})}, "comes twice"),
    "no-name": ({"..": TABLE}, "cannot be a file's name"),
    "nothing": ({}, "from 1 to"),
}


@pytest.mark.parametrize("case", BAD_UPLOADS)
def test_a_bad_upload_is_refused_and_the_earlier_data_stays(gather, tmp_path, case):
    gather({"earlier.csv": TABLE})
    uploads, said = BAD_UPLOADS[case]
    with pytest.raises(PreparationError, match=said):
        gather(uploads)
    left = {path.name for path in tmp_path.rglob("*") if not path.name.startswith("upload")}
    assert left == {"site", "raw", "earlier.csv"}


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zip_of), ("a.tar", tar_of)])
@pytest.mark.parametrize(
    ("limit", "said"), [("MAX_MEMBERS", "more than 1 files"), ("MAX_UNPACKED_BYTES", "the limit")]
)
def test_each_limit_is_enforced(gather, monkeypatch, tmp_path, name, pack, limit, said):
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(PreparationError, match=said):
        gather({name: pack(TWO)})
    assert not (tmp_path / "site").exists()


def test_what_the_disk_cannot_hold_is_refused(gather, monkeypatch, tmp_path):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    for upload in ({"a.zip": zip_of(TWO)}, {"a.csv": TABLE}):
        with pytest.raises(PreparationError, match="of disk"):
            gather(upload)


@pytest.mark.parametrize(
    ("name", "pack"),
    [("train.csv.gz", gzip.compress), ("train.csv.zip", lambda data: zip_of({"train.csv": data}))],
)
def test_a_bomb_inside_the_raw_folder_is_refused_too(bench, monkeypatch, name, pack):
    monkeypatch.setattr(archives, "ANY_RATIO_BYTES", 2**20)
    bench.put(name, pack(bytes(2**23)))
    assert "200 times" in bench.refusal()


def test_a_survey_shows_the_tables_and_names_what_it_cannot_read(bench):
    bench.table(x=lambda n: "long" * 100)
    bench.put("images/1.png", b"\x89PNG")
    bench.put("images.zip", zip_of({"1.png": b""}))
    bench.put("test.csv.zip", zip_of({"test.csv": TABLE}))
    bench.put("more/twice.csv", "a,a\n1,2\n")
    bench.put("more/cut.csv.gz", gzip.compress(TABLE)[:-9])
    (bench.root / "outside.csv").write_bytes(TABLE)
    (bench.raw / "link.csv").symlink_to(bench.root / "outside.csv")
    found = survey(bench.raw)
    assert json.loads(json.dumps(found)) == found
    assert (found["files"], found["complete"]) == (6, True)
    assert found["listing"][:2] == ["images.zip", "images/"]
    tables = {table.pop("path"): table for table in found["tables"]}
    assert set(tables) == {"train.csv", "test.csv.zip", "more/twice.csv", "more/cut.csv.gz"}
    assert tables["test.csv.zip"] == {"columns": ["id", "y"], "rows": [["1", "0"]]}
    assert [len(row[1]) for row in tables["train.csv"]["rows"]] == [61] * 5
    assert "more than once" in tables["more/twice.csv"]["problem"]
    assert "damaged" in tables["more/cut.csv.gz"]["problem"]


def test_a_survey_is_bounded(bench, monkeypatch):
    for n in range(100):
        bench.put(f"{n}.csv", TABLE)
    monkeypatch.setattr(preview, "MAX_ENTRIES", 80)
    found = survey(bench.raw)
    assert (found["files"], found["bytes"], found["complete"]) == (80, 80 * len(TABLE), False)
    assert (len(found["listing"]), len(found["tables"])) == (50, 30)
