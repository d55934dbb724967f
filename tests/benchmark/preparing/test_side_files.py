import os

import pytest

from tests.archives import tar_of, zip_of

IMAGES = "files: [{from: 'images/{id}.png', to: '{part}/{id}.png'}]\n"
BY_CELL = "files: [{from: 'images/{x}', to: '{part}/{x}'}]\n"


@pytest.fixture
def images(bench):
    bench.table(20)
    return [bench.put(f"images/{n}.png", f"x{n}") for n in range(20)]


def assert_followed(bench, name="{id}.png"):
    for part in ("train", "test"):
        rows, folder = bench.rows(f"public/{part}.csv"), bench.out / "public" / part
        assert len(list(folder.iterdir())) == len(rows)
        assert [(folder / name.format(**row)).read_text() for row in rows] == [r["x"] for r in rows]


def test_files_follow_their_rows_under_new_ids_and_lose_their_times(bench, images):
    for number, path in enumerate(images):
        os.utime(path, (number, number))
    manifest = bench.prepare(IMAGES + "renumber_ids: true")
    assert bench.column("public/test.csv", "id") == ["1", "2"]
    assert_followed(bench)
    assert manifest.file_count == 24
    public = bench.out / "public"
    assert len({path.stat().st_mtime for path in [public, *public.rglob("*")]}) == 1


def test_a_row_may_own_a_folder_that_is_filed_under_its_label(bench):
    bench.table(20)
    for n in range(20):
        bench.put(f"{n // 10}/{n}/scans/a.dcm", f"x{n}")
    bench.prepare("files: [{from: '{y}/{id}', to: '{part}/{id}'}]")
    assert_followed(bench, "{id}/scans/a.dcm")


@pytest.mark.parametrize(
    ("name", "pack", "folder"),
    [("images.zip", zip_of, "images/"), ("images.zip", zip_of, ""), ("images.tar", tar_of, "")],
)
def test_files_are_found_in_an_archive_of_their_folder(bench, name, pack, folder):
    bench.table(20)
    bench.put(name, pack({f"{folder}{n}.png": f"x{n}".encode() for n in range(20)}))
    bench.prepare(IMAGES)
    assert_followed(bench)
    assert sorted(path.name for path in bench.raw.iterdir()) == [name, "train.csv"]
    assert "split between the parts" in bench.refusal(IMAGES + f"copy: [{name}]")


def test_optional_files_are_all_there_or_none(bench, images):
    optional = IMAGES.replace("}]", ", optional: true}]")
    images.pop().unlink()
    assert "missing for 1 of 20 rows: 'images/19.png'" in bench.refusal(optional)
    for path in images:
        path.unlink()
    assert "Check the pattern" in bench.refusal(IMAGES)
    assert "No file matches" in bench.prepare(optional).notices[0]


def test_rows_share_a_file_only_within_a_part(bench, images):
    bench.table(20, x=lambda n: f"{n // 4}.png")
    assert "grouped split" in bench.refusal(BY_CELL)
    bench.prepare(BY_CELL + "split: {method: grouped, column: x}")
    assert len(list((bench.out / "public/test").iterdir())) == 1


@pytest.mark.parametrize(
    "cell", ["../train.csv", "../../outside", "/outside", "a\\b", "a" * 300, ""]
)
def test_a_cell_cannot_lead_anywhere_else(bench, images, cell):
    (bench.root / "outside").write_text("secret")
    bench.table(20, x=lambda n: cell if n == 3 else f"{n}.png")
    assert "row 5" in bench.refusal(BY_CELL)


@pytest.mark.parametrize("linked", ["train.csv", "images", "images/3.png"])
def test_a_link_is_followed_only_inside_the_raw_folder(bench, images, linked):
    expected = bench.prepare(IMAGES).digest
    link = bench.raw / linked
    link.symlink_to(link.rename(bench.raw / "moved"))
    assert bench.prepare(IMAGES).digest == expected
    (bench.raw / "moved").rename(bench.root / "outside")
    (bench.raw / "moved").symlink_to(bench.root / "outside")
    assert "leads out of the raw folder" in bench.refusal(IMAGES)


def test_files_and_folders_are_copied_as_they_are(bench):
    bench.table()
    bench.put("meta.csv", b"a;b\r\n")
    bench.put("extra/deep/notes.txt", "hello")
    bench.put("extra/.DS_Store", "clutter")
    assert bench.prepare("copy: [./meta.csv, extra/]").file_count == 6
    assert (bench.out / "public/meta.csv").read_bytes() == b"a;b\r\n"
    assert (bench.out / "public/extra/deep/notes.txt").read_text() == "hello"


@pytest.mark.parametrize(
    ("name", "make", "said"),
    [
        ("link", lambda path, table: path.symlink_to(table), "labelled table"),
        ("backup", lambda path, table: path.write_bytes(table.read_bytes()), "labelled table"),
        ("train.csv.gz", lambda path, table: path.touch(), "labelled table"),
        (
            "all.zip",
            lambda path, table: path.write_bytes(zip_of({"a/train.csv": table.read_bytes()})),
            "labelled table",
        ),
        ("out", lambda path, table: path.symlink_to(table.parent.parent), "leads out"),
        ("loop", lambda path, table: path.symlink_to(path.parent), "link to a folder"),
        ("self", lambda path, table: path.symlink_to(path), "to nothing"),
        ("pipe", lambda path, table: os.mkfifo(path), "neither a file nor a folder"),
    ],
)
def test_a_copied_folder_cannot_smuggle_anything(bench, name, make, said):
    (bench.raw / "extra").mkdir()
    make(bench.raw / "extra" / name, bench.table())
    assert said in bench.refusal("copy: [extra]")


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("copy: [train.csv]", "labelled table"),
        ("copy: [test.csv]", "overwrite a table"),
        ("copy: [nothing]", "not in the raw data"),
        (IMAGES + "copy: [images]", "split between the parts"),
        ("files: [{from: 'images/{id}.png', to: 'test.csv/{id}'}]", "overwrite a table"),
        ("files: [{from: 'images/{id}.png', to: '{id}'}]\nrenumber_ids: true", "both become"),
        ("files: [{from: 'images/{id}.png', to: 'notes/{id}'}]\ncopy: notes", "file and a folder"),
    ],
)
def test_nothing_is_published_over_something_else(bench, images, more, said):
    bench.put("test.csv", "Kaggle's own")
    bench.put("notes", "hello")
    assert said in bench.refusal(more)


def test_renumbering_warns_that_copied_files_keep_the_raw_ids(bench):
    bench.table()
    bench.put("notes.csv", "id,note\n7,odd\n")
    assert not bench.prepare("copy: [notes.csv]").notices
    assert "raw id" in bench.prepare("copy: [notes.csv]\nrenumber_ids: true").notices[0]
