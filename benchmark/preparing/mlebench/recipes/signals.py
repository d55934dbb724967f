"""Competitions on sound, video and sensors' readings."""

import io
import random
import re
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import scipy.io

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.mlebench.download import Download, Source
from benchmark.preparing.mlebench.output import Output
from benchmark.preparing.mlebench.toolkit import (
    class_names,
    partition,
    publish_media,
    recipe,
    require,
    sample,
    secret_order,
    split,
    split_groups,
)
from benchmark.preparing.raw_folder import FREESOUND_LABELS, FREESOUND_URL
from graders.lazy import pl

BIRD_SPECIES = 19
WINDOW_FRAMES = 11
MAT_HEADER = b"MATLAB 5.0 MAT-file".ljust(116)  # SciPy's own has the time


@recipe("freesound-audio-tagging-2019")
def freesound(raw: Download, out: Output) -> None:
    if FREESOUND_LABELS not in raw:
        raise PreparationError(
            f"The answers are not on Kaggle. Save {FREESOUND_URL} "
            f"in the raw folder as {FREESOUND_LABELS}."
        )
    table = raw.archive(FREESOUND_LABELS).read_csv("FSDKaggle2019.meta/test_post_competition.csv")
    test = table[table["usage"] == "Private"]
    labels = [set(cell.split(",")) for cell in test["labels"]]
    classes = class_names("freesound-audio-tagging-2019")
    answers = sample(
        test, "fname", {name: [int(name in each) for each in labels] for name in classes}
    )
    guess = raw.read_csv("sample_submission.csv")
    require(
        sorted(guess["fname"]) == sorted(test["fname"]) and list(guess) == list(answers),
        "its sample submission does not match the answers",
    )
    out.tables({"private/test.csv": answers})
    out.publish(
        raw, *(name for name in raw.walk("") if "FSDKaggle2019.meta" not in name.partition("/")[0])
    )


@recipe("hms-harmful-brain-activity-classification")
def hms(raw: Download, out: Output, corrected: bool = False) -> None:
    train, test = split_groups(
        raw.read_csv("train.csv"), "patient_id" if corrected else "spectrogram_id"
    )
    shown = ["spectrogram_id", "eeg_id", "patient_id"]
    if corrected:
        test = test.drop_duplicates("eeg_id")
        shown += ["eeg_label_offset_seconds", "spectrogram_label_offset_seconds"]
    votes = test[[name for name in test if name.endswith("_vote")]]
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[shown],
            "public/sample_submission.csv": sample(test, "eeg_id", dict.fromkeys(votes, 1 / 6)),
            "private/test.csv": test,
            "private/gold_submission.csv": test[["eeg_id"]].join(
                votes.div(votes.sum(axis=1), axis=0)
            ),
        }
    )
    for path in ("eegs/{eeg_id}.parquet", "spectrograms/{spectrogram_id}.parquet"):
        publish_media(raw, out, (train, test), f"train_{path}", f"test_{path}")
    out.publish(raw, "example_figures/")


@recipe("icecube-neutrinos-in-deep-ice")
def icecube(raw: Download, out: Output) -> None:
    events = pl.scan_parquet(raw.extract("train_meta.parquet"))
    batches = events.select(pl.col("batch_id").unique(maintain_order=True)).collect()["batch_id"]
    train_batches, test_batches = split(batches.to_list())
    train, test = (
        events.filter(pl.col("batch_id").is_in(each)) for each in (train_batches, test_batches)
    )
    train.sink_parquet(out.path("public/train_meta.parquet"), compression="snappy")
    test.drop("azimuth", "zenith").sink_parquet(
        out.path("public/test_meta.parquet"), compression="snappy"
    )
    angles = test.select("event_id", "azimuth", "zenith").collect()
    answers = pd.DataFrame({column.name: column.to_numpy() for column in angles})
    out.tables(
        {
            "private/test.csv": answers,
            "public/sample_submission.csv": answers.assign(azimuth=1, zenith=1),
        }
    )
    sides = dict.fromkeys(train_batches, "train") | dict.fromkeys(test_batches, "test")
    for name in raw.listdir("train/", ".parquet"):
        if side := sides.get(int(name.removesuffix(".parquet").rpartition("_")[2])):
            out.copy(f"public/{side}/{name}", raw[f"train/{name}"])
    out.publish(raw, "sensor_geometry.csv")


@recipe("ml2021spring-hw2")
def timit(raw: Download, out: Output, corrected: bool = False) -> None:
    folder = "timit_11/timit_11/"
    frames, labels, kaggle_test = (
        np.load(raw.extract(f"{folder}{name}_11.npy"), mmap_mode="r")
        for name in ("train", "train_label", "test")
    )
    train, test = split(np.arange(len(frames)), len(kaggle_test) / (len(frames) + len(kaggle_test)))
    if corrected:  # the last stretch, after a gap that no window spans
        train, test = np.arange(len(train) - WINDOW_FRAMES + 1), np.arange(len(train), len(frames))
    for name, values, rows in (
        ("train", frames, train),
        ("train_label", labels, train),
        ("test", frames, test),
    ):
        np.save(out.path(f"public/{folder}{name}_11.npy"), np.ascontiguousarray(values[rows]))
    answers = pd.DataFrame({"Id": range(len(test)), "ClassId": labels[test]})
    out.tables(
        {"private/answers.csv": answers, "public/sampleSubmission.csv": answers.assign(ClassId=0)}
    )


@recipe("mlsp-2013-birds")
def birds(raw: Download, out: Output, corrected: bool = False) -> None:
    data, root = raw.archive("mlsp_contest_dataset.zip"), "mlsp_contest_dataset/"
    folds, names = (
        data.read_csv(f"{root}essential_data/{name}.txt")
        for name in ("CVfolds_2", "rec_id2filename")
    )
    new_ids = {old: new for new, old in enumerate(folds.loc[folds["fold"] == 0, "rec_id"])}
    held_out = set(
        np.random.RandomState(0).permutation(len(new_ids))[: round(0.2 * len(new_ids))].tolist()
    )
    names = names[names["rec_id"].isin(new_ids)]
    out.tables(
        {
            "public/essential_data/CVfolds_2.txt": pd.DataFrame(
                {
                    "rec_id": new_ids.values(),
                    "fold": [int(new in held_out) for new in new_ids.values()],
                }
            ),
            "public/essential_data/rec_id2filename.txt": names.assign(
                rec_id=names["rec_id"].map(new_ids)
            ),
        }
    )

    def read_lines(name: str) -> list[tuple[int, str]]:
        cut = [
            line.partition(",")
            for line in data[root + name].read().decode().splitlines()[1:]
            if line
        ]
        return [(new_ids[int(old)], rest) for old, _, rest in cut if int(old) in new_ids]

    def write_lines(name: str, header: str, lines: Iterable[str]) -> None:
        out.path(f"public/{name}").write_text(
            "".join(f"{line}\n" for line in [header, *lines]), "utf-8"
        )

    labels_name = "essential_data/rec_labels_test_hidden.txt"
    labels = read_lines(labels_name)
    shown = [(new, "?" if new in held_out else rest) for new, rest in labels]
    write_lines(
        labels_name,
        "rec_id,[labels]",
        (f"{new},{rest}" if rest else str(new) for new, rest in shown),
    )
    for kind in ("histogram_of_segments", "segment_features", "segment_rectangles"):
        name = f"supplemental_data/{kind}.txt"
        own_header = data[root + name].read().decode().splitlines()[0]
        write_lines(
            name,
            own_header if corrected else "rec_id,[histogram of segment features]",
            (f"{new},{rest}" for new, rest in read_lines(name)),
        )

    heard = {
        new: {int(each) for each in rest.split(",") if each.strip()}
        for new, rest in labels
        if new in held_out
    }
    answers = pd.DataFrame(
        [
            (100 * new + species, int(species in heard[new]))
            for new in heard
            for species in range(BIRD_SPECIES)
        ],
        columns=["Id", "Probability"],
    )
    out.tables(
        {
            "private/answers.csv": answers,
            "public/sample_submission.csv": answers.sort_values("Id").assign(Probability=0),
        }
    )

    copies = [
        "essential_data/species_list.txt",
        "supplemental_data/segment_clusters.bmp",
        "supplemental_data/segment_mosaic.bmp",
    ]
    for old, name in zip(names["rec_id"], names["filename"], strict=True):
        copies.append(f"essential_data/src_wavs/{name}.wav")
        copies += [
            f"supplemental_data/{kind}/{name}.bmp"
            for kind in ("spectrograms", "filtered_spectrograms", "supervised_segmentation")
        ]
        example = f"supplemental_data/segmentation_examples/{name}.bmp"
        if root + example in data and not (corrected and new_ids[old] in held_out):
            copies.append(example)
    out.copy_all("public/", {name: data[root + name] for name in copies})


@recipe("multi-modal-gesture-recognition")
def gestures(raw: Download, out: Output, corrected: bool = False) -> None:
    with raw["training4.tar.gz"].open() as file, tarfile.open(fileobj=file, mode="r|*") as archive:
        members = [member.name.removeprefix("./") for member in archive]
    ids = sorted(name[-8:-4] for name in members if "/" not in name and name.endswith(".zip"))
    table, draws = raw.read_csv("training.csv", dtype=str), random.Random(0)
    train, test = partition(table, table["Id"].isin(ids))
    require(sorted(test["Id"]) == ids, "a test recording does not have exactly one row")
    guesses = pd.DataFrame(
        {"Id": ids, "Sequence": [" ".join(map(str, draws.sample(range(1, 21), 20))) for _ in ids]}
    )
    out.tables(
        {
            "public/training.csv": train,
            "public/test.csv": guesses[["Id"]],
            "public/randomPredictions.csv": guesses,
            "private/test.csv": test,
        }
    )
    if corrected:
        _write_unlabelled_recordings(raw["training4.tar.gz"], out.path("public/test.tar.gz"))
    else:
        out.copy("public/test.tar.gz", raw["training4.tar.gz"])
    out.publish(
        raw,
        *(f"{kind}{number}.tar.gz" for kind in ("training", "validation") for number in (1, 2, 3)),
    )
    out.publish(raw, "devel01-40.7z", "valid_all_files_combined.7z", "sample_code_mmrgc.zip")


def _write_unlabelled_recordings(source: Source, target: Path) -> None:
    with (
        source.open() as file,
        tarfile.open(fileobj=file, mode="r|*") as labelled,
        tarfile.open(target, "x:gz", compresslevel=1) as archive,
    ):
        for member in labelled:
            if member.name.endswith(".zip") and (recording := labelled.extractfile(member)):
                content = _without_labels(recording.read())
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def _without_labels(recording: bytes) -> bytes:
    """A recording's zip, with `Video.Labels` emptied. A .mat that cannot be read is left out."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(recording)) as old, zipfile.ZipFile(result, "w") as new:
        for member in old.infolist():
            content = old.read(member)
            if member.filename.endswith(".mat"):
                if not content.startswith(b"MATLAB 5.0"):
                    continue
                video, saved = scipy.io.loadmat(io.BytesIO(content))["Video"], io.BytesIO()
                video["Labels"][0, 0] = np.empty((0, 0))
                scipy.io.savemat(saved, {"Video": video})
                content = MAT_HEADER + saved.getvalue()[len(MAT_HEADER) :]
            new.writestr(zipfile.ZipInfo(member.filename), content)
    return result.getvalue()


@recipe("nfl-player-contact-detection")
def nfl(raw: Download, out: Output) -> None:
    train, test = parts = split_groups(raw.read_csv_inexactly("train_labels.csv"), "game_play")
    out.tables(
        {
            "public/train_labels.csv": train,
            "public/sample_submission.csv": sample(test, "contact_id", {"contact": 0}),
            "private/test.csv": test,
        }
    )
    for name in ("baseline_helmets", "player_tracking", "video_metadata"):
        table = raw.read_csv_inexactly(f"train_{name}.csv")
        for side, part in {"train": train, "test": test}.items():
            out.tables(
                {
                    f"public/{side}_{name}.csv": table[
                        table["game_play"].isin(part["game_play"].unique())
                    ]
                }
            )
    for view in ("All29", "Endzone", "Sideline"):
        publish_media(
            raw, out, parts, f"train/{{game_play}}_{view}.mp4", f"test/{{game_play}}_{view}.mp4"
        )


@recipe("predict-volcanic-eruptions-ingv-oe")
def volcanic_eruptions(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train.csv"))
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(time_to_eruption=0),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{segment_id}.csv", "test/{segment_id}.csv")


@recipe("seti-breakthrough-listen")
def seti(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train_labels.csv"))
    out.tables(
        {
            "public/train_labels.csv": train,
            "public/sample_submission.csv": test.assign(target=0.5),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{id[0]}/{id}.npy", "test/{id[0]}/{id}.npy")
    out.publish(raw, "old_leaky_data/")


@recipe("smartphone-decimeter-2022")
def smartphone(raw: Download, out: Output, corrected: bool = False) -> None:
    def date_of(path: list[str]) -> str:
        return "{}-{:0>2}-{:0>2}".format(*path[0].split("-"))

    paths = sorted(name.split("/") for name in raw.walk("train/") if "/" in name)
    _, test_dates = split(sorted(set(map(date_of, paths))))
    trips = []
    for path in paths:
        name = "/".join(path)
        if date_of(path) not in test_dates:
            out.publish(raw, f"train/{name}")
        elif corrected and name.endswith(".nmea"):
            continue
        elif path[-1] != "ground_truth.csv":
            out.copy(f"public/test/{name}", raw[f"train/{name}"])
        elif len(path) == 3:
            truth = raw.read_csv_inexactly(f"train/{name}")
            trips.append(truth.assign(tripId=f"{path[0]}-{path[1]}"))
    answers = pd.concat(trips)[["tripId", "UnixTimeMillis", "LatitudeDegrees", "LongitudeDegrees"]]
    guess = answers.assign(LatitudeDegrees=37.904611315634504, LongitudeDegrees=-86.48107806249548)
    out.tables({"private/test.csv": answers, "public/sample_submission.csv": guess})
    out.publish(raw, "metadata/")


@recipe("tensorflow-speech-recognition-challenge")
def speech_commands(raw: Download, out: Output, corrected: bool = False) -> None:
    files = raw.archive("train.7z").walk("train/audio/")
    clips = [PurePosixPath("audio", name) for name in files if name.endswith(".wav")]
    train, test = split(sorted(clips, key=lambda clip: f"{clip.parent.name}_{clip.name}"))
    if corrected:  # the few long recordings of noise have no speaker, and are all for training
        speakers = {clip: clip.name.rpartition("_nohash_")[0] for clip in clips}
        held_out = set(split(sorted(set(speakers.values()) - {""}))[1])
        train = [clip for clip in clips if speakers[clip] not in held_out]
        test = [clip for clip in clips if speakers[clip] in held_out]
        test = secret_order(test, lambda clip: files[str(clip.relative_to("audio"))])
    answers = pd.DataFrame(
        {
            "fname": [f"clip_{number:08}.wav" for number in range(len(test))],
            "label": [clip.parent.name for clip in test],
        }
    )
    targets = [f"train/audio/{clip.parent.name}/{clip.name}" for clip in train] + [
        f"test/audio/{name}" for name in answers["fname"]
    ]
    for target, clip in zip(targets, train + test, strict=True):
        out.copy(f"public/{target}", files[str(clip.relative_to("audio"))])
    out.tables(
        {
            "private/test.csv": answers,
            "public/sample_submission.csv": answers.assign(label="silence"),
        }
    )


@recipe("the-icml-2013-whale-challenge-right-whale-redux")
def right_whales(raw: Download, out: Output) -> None:
    clips = raw.archive("train2.zip")
    names = clips.listdir("train2/", ".aif")
    days = sorted({name.partition("_")[0] for name in names})
    require(len(days) == 4, "its clips are not from four days")
    train, test = (
        [name for name in names if name.partition("_")[0] in part] for part in (days[:2], days[2:])
    )
    renamed = {
        "train2": {
            re.sub(r"TRAIN\d+", f"TRAIN{number}", name): name for number, name in enumerate(train)
        },
        "test2": {
            f"{name.partition('TRAIN')[0]}Test{number}.aif": name
            for number, name in enumerate(test)
        },
    }
    for folder, part in renamed.items():
        out.pack(
            f"public/{folder}.zip",
            {f"{folder}/{new}": clips[f"train2/{old}"] for new, old in part.items()},
        )
    answers = pd.DataFrame(
        {
            "clip": list(renamed["test2"]),
            "probability": [name.removesuffix(".aif")[-1] for name in test],
        }
    )
    out.tables(
        {"private/test.csv": answers, "public/sampleSubmission.csv": answers.assign(probability=0)}
    )
