"""Each corrected recipe beside the published one, on a tiny synthetic download."""

import hashlib
import io
import json
import shutil
import struct
import tarfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import py7zr
import pytest
import scipy.io

import graders
from benchmark import catalog
from benchmark.preparing import PreparationError
from benchmark.preparing.corrected import CorrectionRecord
from benchmark.preparing.mlebench import pipeline, tfrecords
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.preparing.mlebench.download import Source
from tests.archives import tar_of, zip_of
from tests.benchmark.preparing.flaws import FLAWS, Prepared

FIXTURES = Path(__file__).with_name("mlebench")
DIGESTS = FIXTURES / "corrected-digests.json"
HUBMAP, ALASKA = "hubmap-kidney-segmentation", "alaska2-image-steganalysis"
DOGS, GESTURES = "dogs-vs-cats-redux-kernels-edition", "multi-modal-gesture-recognition"


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}


def seven_zip_of(files):
    with py7zr.SevenZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(content, name)
    return buffer.getvalue()


def edit_table(content, edit):
    table = pd.read_csv(io.BytesIO(content), dtype=str, na_filter=False)
    return edit(table).to_csv(index=False)


def with_repeated_pages(files):
    names = sorted(pages := unzip(files["train_cleaned.zip"]))
    twins = {name: pages[names[at // 4]] for at, name in enumerate(names)}
    return {"train_cleaned.zip": zip_of(twins)}


def with_repeated(column):
    def repeat(table):
        return table.assign(**{column: table[column].to_numpy()[table.index // 3]})

    return lambda files: {"train.csv": edit_table(files["train.csv"], repeat)}


def with_ten_leaves_each(files):
    def relabel(table):
        rows = table.head(40)
        return rows.assign(species=rows["species"].unique()[rows.index % 4])

    table = edit_table(unzip(files["train.csv.zip"])["train.csv"], relabel)
    return {"train.csv.zip": zip_of({"train.csv": table})}


def with_matlab_files(files):
    frames = np.array([({"WorldPosition": np.ones((20, 3))},)] * 2, [("Skeleton", object)])
    labels = np.array([("vattene", 1, 2)], [("Name", object), ("Begin", object), ("End", object)])
    video = {"NumFrames": 2, "Frames": frames, "Labels": labels}
    scipy.io.savemat(saved := io.BytesIO(), {"Video": video}, do_compression=True)
    with tarfile.open(fileobj=io.BytesIO(files["training4.tar.gz"])) as archive:
        recordings = {each.name: unzip(archive.extractfile(each).read()) for each in archive}
    for name, members in recordings.items():
        members[name.replace(".zip", "_data.mat")] = saved.getvalue()
    return {"training4.tar.gz": tar_of({name: zip_of(each) for name, each in recordings.items()})}


def with_clips_that_name_their_speaker(_):
    words = ("bed", "cat", "no", "yes")
    names = [f"train/audio/{word}/s{n}_nohash_0.wav" for word in words for n in range(30)]
    names.append("train/audio/_background_noise_/tap.wav")
    return {"train.7z": seven_zip_of({name: name for name in names})}


def with_shared_angles(_):
    angles = ["na" if n % 3 == 0 else 30 + n % 20 / 7 for n in range(90)]
    objects = [{"id": f"i{n}", "inc_angle": angle} for n, angle in enumerate(angles)]
    labelled = [each | {"is_iceberg": n % 3 % 2} for n, each in enumerate(objects)]
    parts = {"train.json": labelled, "test.json": objects}
    return {
        f"{name}.7z": seven_zip_of({f"data/processed/{name}": json.dumps(part)})
        for name, part in parts.items()
    }


def with_long_sentences(_):
    lines = (" ".join(f"w{line}-{word}" for word in range(9)) + "\n" for line in range(1000))
    return {"train_v2.txt.zip": zip_of({"train_v2.txt": "".join(lines)})}


def with_many_pets(_):
    names = [f"train/{animal}.{n}.jpg" for animal in ("cat", "dog") for n in range(150)]
    return {"train.zip": zip_of({name: name for name in names})}


# These fixtures lack what the real data is known or thought to have, or are too small to show it.
EDITS = {
    "billion-word-imputation": with_long_sentences,
    "chaii-hindi-and-tamil-question-answering": with_repeated("context"),
    "denoising-dirty-documents": with_repeated_pages,
    DOGS: with_many_pets,
    "google-quest-challenge": with_repeated("question_title"),
    "leaf-classification": with_ten_leaves_each,
    GESTURES: with_matlab_files,
    "statoil-iceberg-classifier-challenge": with_shared_angles,
    "tensorflow-speech-recognition-challenge": with_clips_that_name_their_speaker,
}


def download(competition, folder, edit=None):
    (raw := folder / "raw").mkdir(parents=True)
    shutil.copy(FIXTURES / competition / "raw.zip", raw)
    if edit:
        files = unzip((raw / "raw.zip").read_bytes())
        (raw / "raw.zip").write_bytes(zip_of(files | edit(files)))
    return raw


def prepare(competition, raw, *, corrected=True, verify=False):
    folder = raw.with_name("corrected" if corrected else "prepared")
    size = 30 if competition == ALASKA else None
    pipeline.prepare(competition, raw, folder, corrected=corrected, verify=verify, test_size=size)
    return folder


@pytest.mark.parametrize("competition", catalog.corrections())
def test_each_mended_flaw_shows_before_and_not_after_and_the_result_grades(competition, tmp_path):
    raw, listed = download(competition, tmp_path, EDITS.get(competition)), catalog.competitions()
    spec, folder = listed[competition], prepare(competition, raw)
    grader = graders.get_grader(competition, spec.versions)
    published = prepare(competition, raw, corrected=False)
    before = Prepared(published, competition, graders.get_grader(competition))
    after = Prepared(folder, competition, grader)

    assert len(FLAWS[competition]) == len(catalog.corrections()[competition])
    found = {
        check.__name__: (bool(check(before)), bool(check(after))) for check in FLAWS[competition]
    }
    assert found == dict.fromkeys(found, (True, False))
    result = graders.evaluate(grader, folder / spec.sample_submission, folder / spec.answers)
    assert result.score is not None, result.problems
    # Sites hold this data as a version, so a recipe that gave other files could not be installed.
    record = CorrectionRecord.read(folder)
    assert record.digest[:16] == json.loads(DIGESTS.read_text())[competition]
    assert spec.answers in record.md5s


@pytest.mark.parametrize("competition", [ALASKA, DOGS])
def test_the_answers_depend_on_the_images_and_not_on_names_alone(competition, tmp_path):
    def with_other_images(files):
        if competition == ALASKA:
            return {name: content + b"!" for name, content in files.items()}
        pets = unzip(with_many_pets(files)["train.zip"])
        return {"train.zip": zip_of({name: content + b"!" for name, content in pets.items()})}

    one = prepare(competition, download(competition, tmp_path / "a", EDITS.get(competition)))
    other = prepare(competition, download(competition, tmp_path / "b", with_other_images))
    answers = catalog.competitions()[competition].answers
    assert (one / answers).read_bytes() != (other / answers).read_bytes()


def test_a_shuffled_image_keeps_its_own_answer(tmp_path):
    folder = prepare(DOGS, download(DOGS, tmp_path, with_many_pets))
    images = unzip((folder / "public/test.zip").read_bytes())
    for number, label in pd.read_csv(folder / "private/answers.csv").to_numpy():
        assert (b"dog" in images[f"test/{number}.jpg"]) == label


def test_rewritten_records_have_the_images_and_tfrecords_checksums(tmp_path):
    """The fixture's shards were framed by another writer, so they vouch for this CRC."""

    def records(content):
        while content:
            end = 16 + struct.unpack_from("<Q", content)[0]
            yield content[:end]
            content = content[end:]

    def crc32c(content, crc=0xFFFFFFFF):
        for byte in content:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
        crc ^= 0xFFFFFFFF
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    files = unzip((FIXTURES / "cassava-leaf-disease-classification/raw.zip").read_bytes())
    labelled, unlabelled = tmp_path / "labelled", tmp_path / "unlabelled"
    labelled.write_bytes(next(files[name] for name in files if name.startswith("train_tf")))
    tfrecords.write_unlabelled(Source.of(labelled), unlabelled)
    for path in (labelled, unlabelled):
        for record in records(path.read_bytes()):
            assert (record[8:12], record[-4:]) == (crc32c(record[:8]), crc32c(record[12:-4]))
    old, new = (list(tfrecords._examples(Source.of(path))) for path in (labelled, unlabelled))
    assert new == [{name: each[name] for name in (b"image", b"image_name")} for each in old] != []


def test_a_recording_whose_labels_cannot_be_read_loses_that_file(tmp_path):
    folder = prepare(GESTURES, download(GESTURES, tmp_path))
    with tarfile.open(folder / "public/test.tar.gz", "r:gz") as archive:
        names = [name for each in archive for name in unzip(archive.extractfile(each).read())]
    assert {Path(name).suffix for name in names} == {".mp4", ".wav"}


def test_the_digest_covers_public_files_but_not_the_hour(tmp_path, monkeypatch):
    competition = "invasive-species-monitoring"
    first = CorrectionRecord.read(prepare(competition, download(competition, tmp_path / "a")))
    monkeypatch.setattr(time, "time", lambda: 2e9)
    later = CorrectionRecord.read(prepare(competition, download(competition, tmp_path / "b")))
    images = {"train.7z": seven_zip_of({f"train/{n}.jpg": "other" for n in range(200)})}
    raw = download(competition, tmp_path / "c", lambda _: images)
    other = CorrectionRecord.read(prepare(competition, raw))
    assert first.digest == later.digest != other.digest
    assert first.md5s == other.md5s


def test_only_kaggles_own_zip_gives_verified_data_which_a_trial_never_replaces(
    tmp_path, monkeypatch
):
    raw = download(HUBMAP, tmp_path)
    with pytest.raises(PreparationError, match="not the download that MLE-bench used"):
        prepare(HUBMAP, raw, verify=True)
    assert not CorrectionRecord.read(prepare(HUBMAP, raw)).verified

    md5 = hashlib.md5((raw / "raw.zip").read_bytes()).hexdigest()
    monkeypatch.setattr(checksums()[HUBMAP], "download", md5)
    assert CorrectionRecord.read(prepare(HUBMAP, raw, verify=True)).verified
    with pytest.raises(PreparationError, match="so it was kept"):
        prepare(HUBMAP, raw)

    shutil.unpack_archive(raw / "raw.zip", tmp_path / "unpacked")
    with pytest.raises(PreparationError, match="md5 of Kaggle's zip"):
        prepare(HUBMAP, tmp_path / "unpacked", verify=True)


def test_a_competition_without_a_correction_is_refused(tmp_path):
    with pytest.raises(PreparationError, match="has no corrected version"):
        prepare("lmsys-chatbot-arena", download("lmsys-chatbot-arena", tmp_path))
