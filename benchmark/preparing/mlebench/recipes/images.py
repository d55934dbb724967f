"""Competitions on images of things, text and scenes."""

import io
import json
import random
import struct
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmark.preparing.mlebench.download import Download, Source
from benchmark.preparing.mlebench.output import Output
from benchmark.preparing.mlebench.toolkit import (
    SECRET_FILES,
    publish_media,
    recipe,
    require,
    sample,
    secret_draws,
    split,
    split_groups,
)

BSON_SIZES = {0x01: 8, 0x10: 4, 0x12: 8}  # of a double and of the two kinds of integer


@recipe("3d-object-detection-for-autonomous-vehicles")
def lyft(raw: Download, out: Output, corrected: bool = False) -> None:
    def read(name: str) -> list[dict[str, Any]]:
        return list(raw.read_json(f"train_data/{name}.json"))

    def having(
        records: list[dict[str, Any]], field: str, tokens: Iterable[str]
    ) -> list[dict[str, Any]]:
        wanted = set(tokens)
        return [record for record in records if record[field] in wanted]

    logs, scenes, samples, recordings = map(read, ("log", "scene", "sample", "sample_data"))
    sensors, poses = (
        {each["token"]: each for each in read(name)} for name in ("calibrated_sensor", "ego_pose")
    )
    train_logs, test_logs = split([log["token"] for log in logs], 0.2)
    table, sample_tokens = raw.read_csv("train.csv"), {}
    for side, tokens in {"train": train_logs, "test": test_logs}.items():
        own_samples = having(samples, "scene_token", tokens)  # a scene and its log share a token
        sample_tokens[side] = [each["token"] for each in own_samples]
        own = having(recordings, "sample_token", sample_tokens[side])
        written = {
            "log": having(logs, "token", tokens),
            "scene": having(scenes, "log_token", tokens),
            "sample": own_samples,
            "sample_data": own,
            "calibrated_sensor": [
                sensors[token]
                for token in dict.fromkeys(each["calibrated_sensor_token"] for each in own)
            ],
            "ego_pose": [poses[each["ego_pose_token"]] for each in own],
            "map": [each | {"log_tokens": test_logs} for each in read("map")],
        }
        if corrected:
            written["map"] = [each | {"log_tokens": tokens} for each in read("map")]
            written["ego_pose"] = list(
                {each["token"]: each for each in written["ego_pose"]}.values()
            )
        for name, records in written.items():
            out.json(f"public/{side}_data/{name}.json", records)
        shared = [f"data/{name}.json" for name in ("attribute", "category", "sensor", "visibility")]
        folders = {"jpeg": "images", "bin": "lidar"}
        media = [
            f"{folders[each['fileformat']]}/{PurePosixPath(each['filename']).name}" for each in own
        ]
        for name in [*shared, *media, "maps/map_raster_palo_alto.png"]:
            out.copy(f"public/{side}_{name}", raw[f"train_{name}"])

    annotations = having(read("sample_annotation"), "sample_token", sample_tokens["train"])
    instances = having(read("instance"), "token", (each["instance_token"] for each in annotations))
    out.json("public/train_data/sample_annotation.json", annotations)
    out.json("public/train_data/instance.json", instances)
    train, test = (table[table["Id"].isin(tokens)] for tokens in sample_tokens.values())
    require(len(train) + len(test) == len(table), "a row of train.csv belongs to no log")
    boxes = [
        " ".join(f"1.0 {' '.join(box)}" for box in _groups(cell, 8))
        for cell in test["PredictionString"]
    ]
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(PredictionString=""),
            "private/test.csv": test.assign(PredictionString=boxes),
        }
    )


def _groups(cell: str, size: int) -> list[list[str]]:
    tokens = cell.split()
    return [tokens[at : at + size] for at in range(0, len(tokens), size)]


@recipe("alaska2-image-steganalysis", test_size=5000)
def alaska2(raw: Download, out: Output, test_size: int, corrected: bool = False) -> None:
    train, test = split(raw.listdir("Cover/", ".jpg"), test_size, seed=42)
    methods, draws, rows = ["JMiPOD", "JUNIWARD", "UERD"], random.Random(0), []
    for number, name in enumerate(train, start=1):
        for folder in ("Cover", *methods):
            out.copy(f"public/{folder}/{number:05}.jpg", raw[f"{folder}/{name}"])
    draws.shuffle(test)
    folders = [draws.choice(methods) if draws.choice([0, 1]) else "Cover" for _ in test]
    if corrected:  # entrants get at most one of an image's four forms
        forms = (f"{folder}/{name}" for name in test[:SECRET_FILES] for folder in methods)
        secret = secret_draws(raw[form].read() for form in forms)
        folders = secret.choice(["Cover"] * len(methods) + methods, len(test)).tolist()
    for number, (name, folder) in enumerate(zip(test, folders, strict=True), start=1):
        out.copy(f"public/Test/{number:04}.jpg", raw[f"{folder}/{name}"])
        rows.append((f"{number:04}.jpg", int(folder != "Cover")))
    answers = pd.DataFrame(rows, columns=["Id", "Label"])
    out.tables(
        {"private/test.csv": answers, "public/sample_submission.csv": answers.assign(Label=0)}
    )


@recipe("bms-molecular-translation")
def bms(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train_labels.csv"), 0.2)
    out.tables(
        {
            "public/train_labels.csv": train,
            "public/sample_submission.csv": test.assign(InChI="InChI=1S/H2O/h1H2"),
            "private/test.csv": test,
        }
    )
    path = "{image_id[0]}/{image_id[1]}/{image_id[2]}/{image_id}.png"
    publish_media(raw, out, parts, f"train/{path}", f"test/{path}")
    out.publish(raw, "extra_approved_InChIs.csv")


@recipe("cdiscount-image-classification-challenge")
def cdiscount(raw: Download, out: Output) -> None:
    total = sum(1 for _ in _bson_documents(raw["train.bson"]))
    held_out, examples, rows = set(split(np.arange(total))[1].tolist()), count(), []
    with (
        out.path("public/train.bson").open("xb") as train,
        out.path("public/train_example.bson").open("xb") as example,
        out.path("public/test.bson").open("xb") as test,
    ):
        for number, document in enumerate(_bson_documents(raw["train.bson"])):
            elements = _bson_elements(document)
            if number in held_out:
                rows.append(
                    [_bson_integer(name, elements[name]) for name in (b"_id", b"category_id")]
                )
                del elements[b"category_id"]
            body = b"".join([elements.pop(b"_id"), *elements.values(), b"\0"])
            document = struct.pack("<i", len(body) + 4) + body
            (test if number in held_out else train).write(document)
            if number not in held_out and next(examples) < 100:
                example.write(document)
    answers = pd.DataFrame(sorted(rows), columns=["_id", "category_id"])
    out.tables(
        {
            "private/answers.csv": answers,
            "public/sample_submission.csv": answers.assign(category_id=1000010653),
        }
    )
    out.publish(raw, "category_names.csv")


def _bson_documents(source: Source) -> Iterator[bytes]:
    """Each document's elements, without the length before them and the zero after."""
    with source.open() as file:
        while length := file.read(4):
            yield file.read(struct.unpack("<i", length)[0] - 4)[:-1]


def _bson_elements(document: bytes) -> dict[bytes, bytes]:
    """The elements by name, each whole. They are numbers, or arrays that give their own size."""
    elements, start = {}, 0
    while start < len(document):
        value = document.index(b"\0", start + 1) + 1
        end = value + (
            BSON_SIZES.get(document[start]) or struct.unpack_from("<i", document, value)[0]
        )
        elements[document[start + 1 : value - 1]], start = document[start:end], end
    return elements


def _bson_integer(name: bytes, element: bytes) -> int:
    return int.from_bytes(element[len(name) + 2 :], "little", signed=True)


@recipe("denoising-dirty-documents")
def denoising(raw: Download, out: Output, corrected: bool = False) -> None:
    noisy, clean = raw.archive("train.zip"), raw.archive("train_cleaned.zip")

    def read_clean(name: str) -> Any:
        return np.asarray(
            Image.open(io.BytesIO(clean[f"train_cleaned/{name}"].read())).convert("L")
        )

    names = noisy.listdir("train/", ".png")
    train, test = split(names, 0.2)
    if corrected:
        table = pd.DataFrame(
            {"name": names, "page": [read_clean(name).tobytes() for name in names]}
        )
        train, test = (list(part["name"]) for part in split_groups(table, "page", 0.2))
    out.publish(noisy, *(f"train/{name}" for name in train))
    out.publish(clean, *(f"train_cleaned/{name}" for name in train))
    pages = []
    for name in sorted(test):
        out.copy(f"public/test/{name}", noisy[f"train/{name}"])
        grey = read_clean(name)
        ids = [
            f"{name.removesuffix('.png')}_{row + 1}_{column + 1}"
            for row, column in np.ndindex(grey.shape)
        ]
        pages.append(pd.DataFrame({"id": ids, "value": grey.ravel() / 255}))
    answers = pd.concat(pages)
    out.tables(
        {"private/answers.csv": answers, "public/sampleSubmission.csv": answers.assign(value=1)}
    )


@recipe("google-research-identify-contrails-reduce-global-warming")
def contrails(raw: Download, out: Output) -> None:
    def load(record: str, name: str) -> Any:
        return np.load(io.BytesIO(raw[f"train/{record}/{name}"].read()))

    test_size = len(raw.read_json("validation_metadata.json"))
    train, test = split(raw.read_json("train_metadata.json"), test_size)
    bands, rows = [f"band_{number:02}.npy" for number in range(8, 17)], []
    for record in (each["record_id"] for each in train):
        names = [*bands, "human_individual_masks.npy", "human_pixel_masks.npy"]
        out.publish(raw, *(f"train/{record}/{name}" for name in names))
    for record in (each["record_id"] for each in test):
        out.copy_all(
            f"public/test/{record}/", {name: raw[f"train/{record}/{name}"] for name in bands}
        )
        pixels = load(record, "human_pixel_masks.npy").ravel(order="F") == 1
        edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False)) + 1
        edges[1::2] -= edges[::2]
        rows.append([record, " ".join(map(str, edges)) or "-", *load(record, bands[0]).shape[:2]])
    answers, draws = (
        pd.DataFrame(rows, columns=["record_id", "encoded_pixels", "height", "width"]),
        random.Random(0),
    )
    masks = [draws.choice(["1 3 10 5", "-"]) for _ in rows]
    out.tables(
        {
            "private/answers.csv": answers,
            "public/sample_submission.csv": answers.assign(encoded_pixels=masks),
        }
    )
    out.json("public/train_metadata.json", train)
    out.publish(raw, "validation/", "validation_metadata.json")


@recipe("hotel-id-2021-fgvc8")
def hotel_id(raw: Download, out: Output) -> None:
    table = raw.read_csv("train.csv")
    train, test = parts = split(table[table["image"] != "ce27d36c9147cc19.jpg"])  # it has two rows
    guess = {"hotel_id": "36363 53586 18807 64314 60181"}
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": sample(test, "image", guess),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train_images/{chain}/{image}", "test_images/{image}")


@recipe("imet-2020-fgvc7")
def imet(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train.csv"), 0.15)
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(attribute_ids="0 1 2"),
            "private/answers.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{id}.png", "test/{id}.png")
    out.publish(raw, "labels.csv")


@recipe("kuzushiji-recognition")
def kuzushiji(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"))
    points = [
        " ".join(f"{code} {int(x) + 1} {int(y) + 1}" for code, x, y, _, _ in _groups(cell, 5))
        for cell in test["labels"]
    ]
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(labels="U+003F 1 1 U+FF2F 2 2"),
            "private/test.csv": test,
            "private/gold_submission.csv": test.assign(labels=points),
        }
    )
    images = raw.archive("train_images.zip")
    for side, part in {"train": train, "test": test}.items():
        out.pack(
            f"public/{side}_images.zip", {name: images[name] for name in part["image_id"] + ".jpg"}
        )
    out.publish(raw, "unicode_translation.csv")


@recipe("statoil-iceberg-classifier-challenge")
def statoil(raw: Download, out: Output, corrected: bool = False) -> None:
    objects = raw.archive("train.json.7z").read_json("data/processed/train.json")
    train, test = split(objects, 0.2)
    if corrected:
        held_out = set(split(sorted({each["inc_angle"] for each in objects} - {"na"}), 0.2)[1])
        train = [each for each in objects if each["inc_angle"] not in held_out]
        test = [each for each in objects if each["inc_angle"] in held_out]
    with raw.archive("test.json.7z")["data/processed/test.json"].open() as file:
        start = file.read(2**22).decode(errors="ignore")  # the first object, of a gigabyte of them
    fields, _ = json.JSONDecoder().raw_decode(start, start.index("{"))
    out.json("public/train.json.7z", train)
    out.json("public/test.json.7z", [{name: each[name] for name in fields} for each in test])
    answers = pd.DataFrame(test)[["id", "is_iceberg"]]
    guess = answers.assign(is_iceberg=0.5)
    out.tables(
        {
            "private/test.csv": answers,
            "private/sample_submission.csv": guess,
            "public/sample_submission.csv.7z": guess,
        }
    )


@recipe("tgs-salt-identification-challenge")
def tgs_salt(raw: Download, out: Output, corrected: bool = False) -> None:
    data, depths = raw.archive("competition_data.zip"), raw.read_csv("depths.csv")
    train, test = (
        part.sort_values("id") for part in split(data.read_csv("competition_data/train.csv"), 0.25)
    )
    with_depth = pd.concat([train, test]) if corrected else train
    out.tables(
        {
            "public/train.csv": train,
            "public/depths.csv": depths[depths["id"].isin(with_depth["id"])].sort_values("id"),
            "public/sample_submission.csv": test.assign(rle_mask="1 1"),
            "private/test.csv": test,
        }
    )
    for side, part, kind in (
        ("train", train, "images"),
        ("train", train, "masks"),
        ("test", test, "images"),
    ):
        out.publish_rows(
            data, part, f"competition_data/train/{kind}/{{id}}.png", f"{side}/{kind}/{{id}}.png"
        )


@recipe("vesuvius-challenge-ink-detection")
def vesuvius(raw: Download, out: Output) -> None:
    out.publish(raw, "train/1/", "train/2/")
    labels = ("inklabels.png", "inklabels_rle.csv", "ir.png")
    fragment = raw.walk("train/3/")
    out.copy_all(
        "public/test/a/",
        {
            name: source
            for name, source in fragment.items()
            if PurePosixPath(name).name not in labels
        },
    )
    with fragment["ir.png"].open() as file:
        width, height = struct.unpack(">16xII", file.read(24))  # from its header
    gold = raw.read_csv("train/3/inklabels_rle.csv", dtype=str).assign(Id="a")
    out.tables(
        {
            "public/sample_submission.csv": gold.assign(Predicted="1 1 5 1"),
            "private/inklabels_rle.csv": gold.assign(width=width, height=height),
            "private/gold_submission.csv": gold,
        }
    )
