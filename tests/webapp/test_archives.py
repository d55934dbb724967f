import gzip
import io
import json
import tarfile
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from benchmark import unpacking
from tests.archives import tar_of, zip_of
from webapp.entries.models import Archive, Entry

pytestmark = pytest.mark.usefixtures("fruit")


def csv_of(value):
    return f"id,y\na,{value}\nb,{value}\n".encode()


def listing(*runs):
    lines = [json.dumps({"competition_id": id_, "submission_path": path}) for id_, path in runs]
    return "\r\n".join(["// made by hand", *lines, "", "# the end"]).encode()


RUN_IDS = ("apples_1", "pears_2", "apples_3", "pears_4")
GROUP = {
    "group/metadata.json": json.dumps({"runs": dict.fromkeys(RUN_IDS)}).encode(),
    "group/apples_1/submission/submission.csv": csv_of(1),
    "group/apples_1/run.log": b"it began",
    "group/apples_1/logs/journal.jsonl": b"{}",
    "group/apples_1/code/metadata.json": b"{}",
    "group/pears_2/submission/submission.csv": csv_of("oops"),
    "group/pears_4/submission/submission.csv": csv_of(3),
}


@pytest.fixture
def send(owner, work):
    def send(content):
        fields = {"name": "batch", "file": SimpleUploadedFile("runs", content)}
        archive_id = owner.post("/api/v1/archives/", fields).json()["id"]
        work()
        return owner.get(f"/api/v1/archives/{archive_id}/").json()

    return send


def graded(archive):
    runs = Entry.objects.get(pk=archive["entry"]).runs.filter(state="finished")
    return list(runs.values_list("version__competition", "seed", "grades__made", "grades__score"))


def test_archives_take_turns_and_uploads_pass_them(send, upload, apples, work, monkeypatch):
    unpack, meanwhile = unpacking.unpack, {}

    def unpack_beside_others(*arguments):
        monkeypatch.setattr(unpacking, "unpack", unpack)
        meanwhile.update(archive=send(zip_of(GROUP)), run=upload(apples, 1))
        waiting = Archive.objects.filter(pk=meanwhile["archive"]["id"])
        waiting.update(faults=2)
        work()
        meanwhile["faults"] = waiting.get().faults
        unpack(*arguments)

    monkeypatch.setattr(unpacking, "unpack", unpack_beside_others)
    assert send(zip_of(GROUP))["state"] == "accepted"
    assert (meanwhile["archive"]["state"], meanwhile["run"].grade.score) == ("unpacking", 1)
    assert meanwhile["faults"] == 2  # or one that always fails would never be postponed
    work()
    assert Archive.objects.get(pk=meanwhile["archive"]["id"]).state == "accepted"


@pytest.mark.parametrize("pack", [zip_of, lambda files: gzip.compress(tar_of(files))])
def test_a_run_group_makes_one_entry_with_its_logs_and_code(owner, stranger, send, pack):
    archive = send(pack(GROUP))
    assert graded(archive) == [
        ("apples", 1, True, 1),
        ("pears", 1, True, None),
        ("apples", 2, False, None),
        ("pears", 2, True, 3),
    ]
    [row] = owner.get("/api/v1/suites/fruit/leaderboard/").json()["results"]
    assert (row["provenance"], row["any_medal"]["mean"], row["made"]["mean"]) == (
        "uploaded",
        50,
        75,
    )

    first = Entry.objects.get().runs.first().get_absolute_url()
    assert owner.get(f"{first}log/").text == "it began"
    with zipfile.ZipFile(io.BytesIO(owner.get(f"{first}files/").getvalue())) as kept:
        assert kept.namelist() == ["logs/journal.jsonl", "code/metadata.json"]
    assert owner.get(f"/archives/{archive['id']}/").url == f"/entries/{archive['entry']}/"
    assert stranger.get(f"/api/v1/archives/{archive['id']}/").status_code == 404


@pytest.mark.parametrize("prefix", ["", "./", "out/", "/home/someone/runs/out/", "C:\\runs\\out\\"])
def test_a_lists_paths_are_found_however_its_author_wrote_them(send, prefix):
    runs = [("apples", f"{prefix}a/s.csv"), ("pears", f"{prefix}lost/s.csv"), ("pears", None)]
    files = {"out/list.jsonl": listing(*runs), "out/a/s.csv": csv_of(2), "out/s.csv": csv_of(0)}
    assert [score for *_, score in graded(send(zip_of(files)))] == [2, None, None]


def test_neither_a_path_nor_a_link_reaches_the_servers_files(send, apples):
    answers = str(apples.data.answers_path)
    runs = [("apples", path) for path in (answers, "../" * 20 + answers, "link.csv")]
    buffer = io.BytesIO(tar_of({"list.jsonl": listing(*runs)}))
    with tarfile.open(fileobj=buffer, mode="a") as archive:
        link = tarfile.TarInfo("link.csv")
        link.type, link.linkname = tarfile.SYMTYPE, answers
        archive.addfile(link)
    assert [made for _, _, made, _ in graded(send(buffer.getvalue()))] == [False] * 3


REFUSED = {
    "junk": (b"junk", "not a whole zip or tar"),
    "cut tar": (gzip.compress(tar_of(GROUP))[:-60], "not a whole zip or tar"),
    "cut zip": (zip_of(GROUP)[:-60], "not a whole zip or tar"),
    "no list": (zip_of({"s.csv": b"x"}), "neither"),
    "way out": (tar_of({"../x": b"x"}), "leads out"),
    "file and folder": (zip_of({"a": b"x", "a/b": b"x"}), "twice"),
    "long name": (zip_of({"a" * 300: b"x"}), "too long"),
    "bad line": (zip_of({"l.jsonl": b"\n{"}), "l.jsonl, line 2"),
    "bad group": (zip_of({"metadata.json": b'{"runs": 3}'}), "metadata.json must be"),
    "unknown": (zip_of({"l.jsonl": listing(("plums", None))}), "no competition plums"),
    "bomb": (zip_of({"big": bytes(2**21)}), "unpacks to more than"),
    "echo": (
        zip_of({"l.jsonl": listing(*[("apples", "s")] * 9), "s": bytes(2**18)}),
        "too many times",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_archive_is_rejected_with_the_cause(send, settings, monkeypatch, case):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 2**20)
    content, cause = REFUSED[case]
    archive = send(content)
    assert (archive["state"], archive["entry"]) == ("rejected", None)
    assert cause in archive["reason"]
    assert str(settings.HOME) not in archive["reason"]
    assert not Entry.objects.exists()
    assert list(settings.SCRATCH_DIR.iterdir()) == []
