"""Archives of runs, as entrants send them."""

import io
import random
import tarfile
import zipfile
from itertools import count

import pytest

from benchmark import unpacking
from benchmark.unpacking import BadArchive

FILES = {"runs/list.jsonl": b"{}\n" * 40, "runs/a.csv": b"id,y\n1,2\n"}


@pytest.fixture
def unpack(tmp_path):
    numbers = count()

    def run(content):
        archive, folder = tmp_path / "archive", tmp_path / str(next(numbers))
        archive.write_bytes(content)
        folder.mkdir()
        unpacking.unpack(archive, folder)
        files = filter(lambda path: path.is_file(), folder.rglob("*"))
        return {str(path.relative_to(folder)): path.read_bytes() for path in files}

    return run


def zipped(method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in FILES.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def tarred(mode="w:gz", files=FILES, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.LNKTYPE, target
            archive.addfile(member)
    return packed.getvalue()


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_whose_inflating_has_no_bound_is_refused(unpack, method):
    with pytest.raises(BadArchive, match="deflate"):
        unpack(zipped(method))


def test_a_zip_of_too_many_files_is_refused_before_any_is_written(unpack, tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_MEMBERS", 1)
    with pytest.raises(BadArchive, match="more than 1 files"):
        unpack(zipped())
    assert not list(tmp_path.glob("*/runs"))


def test_a_hard_link_is_a_copy_of_an_earlier_member_and_of_nothing_else(unpack):
    links = [("runs/b.csv", "runs/a.csv"), ("runs/c.csv", "../archive")]
    assert unpack(tarred(links=links)) == FILES | {"runs/b.csv": FILES["runs/a.csv"]}


def test_hard_links_count_toward_the_unpacked_size(unpack, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 200)
    assert unpack(tarred()) == FILES
    with pytest.raises(BadArchive, match="unpacks to more than"):
        unpack(tarred(links=[("runs/again.jsonl", "runs/list.jsonl")]))


def test_a_zip_with_any_byte_damaged_is_never_our_fault(unpack):
    whole, refused = zipped(), 0
    assert unpack(whole) == FILES
    for at in range(len(whole)):
        try:
            unpack(whole[:at] + bytes([whole[at] ^ 0x7F]) + whole[at + 1 :])
        except BadArchive:
            refused += 1
    assert refused > len(whole) / 3


def test_a_tar_that_is_damaged_within_a_skipped_member_is_refused(unpack):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2", compresslevel=1) as archive:
        member = tarfile.TarInfo("skipped")
        member.type, member.size = b"Z", 300_000
        archive.addfile(member, io.BytesIO(random.Random(0).randbytes(member.size)))
    whole = packed.getvalue()
    assert unpack(whole) == {}
    with pytest.raises(BadArchive, match="not a whole"):
        unpack(whole[:250_000] + bytes(100) + whole[250_100:])
