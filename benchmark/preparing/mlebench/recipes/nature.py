"""Competitions on images of plants and animals."""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from benchmark.preparing.mlebench.download import Download
from benchmark.preparing.mlebench.output import Output
from benchmark.preparing.mlebench.tfrecords import tfrecord_image_names, write_unlabelled
from benchmark.preparing.mlebench.toolkit import (
    class_names,
    one_hot,
    partition,
    publish_media,
    recipe,
    require,
    sample,
    secret_draws,
    secret_order,
    split,
    split_groups,
)

Json = dict[str, Any]
Sample = tuple[Json, Json]  # an annotation and its image


@recipe("aerial-cactus-identification")
def aerial_cactus(raw: Download, out: Output) -> None:
    train, test = split(raw.read_csv("train.csv"), 0.19)
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(has_cactus=0.5),
            "private/test.csv": test,
        }
    )
    images = raw.archive("train.zip")
    for side, part in {"train": train, "test": test}.items():
        out.pack(f"public/{side}.zip", {name: images[f"train/{name}"] for name in part["id"]})


@recipe("cassava-leaf-disease-classification")
def cassava(raw: Download, out: Output, corrected: bool = False) -> None:
    shards = dict(
        zip(("train", "test"), split(raw.listdir("train_tfrecords/", ".tfrec")), strict=True)
    )
    for side, names in shards.items():
        for number, name in enumerate(names):
            target = f"public/{side}_tfrecords/ld_{side}{number:02}-{name.rpartition('-')[2]}"
            if corrected and side == "test":
                write_unlabelled(raw[f"train_tfrecords/{name}"], out.path(target))
            else:
                out.copy(target, raw[f"train_tfrecords/{name}"])
    held_out = {
        image
        for name in shards["test"]
        for image in tfrecord_image_names(raw[f"train_tfrecords/{name}"])
    }
    table = raw.read_csv("train.csv")
    train, test = parts = partition(table, table["image_id"].isin(held_out))
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(label=4),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train_images/{image_id}", "test_images/{image_id}")
    out.publish(raw, "label_num_to_disease_map.json")


@recipe("dog-breed-identification")
def dog_breed(raw: Download, out: Output) -> None:
    breeds = class_names("dog-breed-identification")
    train, test = parts = split(raw.read_csv("labels.csv"))
    out.tables(
        {
            "public/labels.csv": train,
            "public/sample_submission.csv": sample(
                test, "id", dict.fromkeys(breeds, 1 / len(breeds))
            ),
            "private/test.csv": one_hot(test, "id", "breed", breeds),
        }
    )
    publish_media(raw, out, parts, "train/{id}.jpg", "test/{id}.jpg")


@recipe("dogs-vs-cats-redux-kernels-edition")
def dogs_vs_cats(raw: Download, out: Output, corrected: bool = False) -> None:
    images = raw.archive("train.zip")
    train, test = split(images.listdir("train/", ".jpg"))
    if corrected:
        test = secret_order(test, lambda name: images[f"train/{name}"])
    numbers = {"cat": count(), "dog": count()}
    renamed = {
        "train": {f"{name[:3]}.{next(numbers[name[:3]])}.jpg": name for name in train},
        "test": {f"{number}.jpg": name for number, name in enumerate(test, start=1)},
    }
    for side, names in renamed.items():
        files = {new: images[f"train/{old}"] for new, old in names.items()}
        if corrected:
            files = {f"{side}/{name}": source for name, source in files.items()}
        else:
            out.copy_all(f"public/{side}/", files)
        out.pack(f"public/{side}.zip", files)
    answers = pd.DataFrame(
        {"id": range(1, len(test) + 1), "label": [int(name[:3] == "dog") for name in test]}
    )
    out.tables(
        {"private/answers.csv": answers, "public/sample_submission.csv": answers.assign(label=0.5)}
    )


@recipe("herbarium-2020-fgvc7")
def herbarium_2020(raw: Download, out: Output, corrected: bool = False) -> None:
    _herbarium(raw, out, corrected, root="nybg2020/", encoding="latin-1", source_list="regions")


@recipe("herbarium-2021-fgvc8")
def herbarium_2021(raw: Download, out: Output, corrected: bool = False) -> None:
    _herbarium(raw, out, corrected, root="", encoding="utf-8", source_list="institutions")


def _herbarium(
    raw: Download, out: Output, corrected: bool, *, root: str, encoding: str, source_list: str
) -> None:
    metadata = raw.read_json(f"{root}train/metadata.json", encoding)
    train, test = _split_by_category(metadata, 0.2)
    if corrected:
        test = secret_order(test, lambda each: raw[f"{root}train/{each[1]['file_name']}"])
    _write_metadata(out, f"public/{root}train/metadata.json", _with_samples(metadata, train))
    out.publish(raw, *(f"{root}train/{image['file_name']}" for _, image in train))
    images = []
    for number, (_, image) in enumerate(test):
        name = f"images/{number // 1000:03}/{number}.jpg"
        images.append(image | {"id": str(number), "file_name": name})
        out.copy(f"public/{root}test/{name}", raw[f"{root}train/{image['file_name']}"])
    shown = {
        key: metadata[key] for key in metadata.keys() - {"annotations", "categories", source_list}
    }
    _write_metadata(out, f"public/{root}test/metadata.json", shown | {"images": images})
    _write_numbered_answers(out, test, guess=0)


@recipe("herbarium-2022-fgvc9")
def herbarium_2022(raw: Download, out: Output, corrected: bool = False) -> None:
    metadata = raw.read_json("train_metadata.json")
    train, test = _split_by_category(metadata, 0.2, id_field="image_id", least=0)
    if corrected:
        test = secret_order(test, lambda each: raw[f"train_images/{each[1]['file_name']}"])
    numbers: defaultdict[int, Iterator[int]] = defaultdict(lambda: count(1))
    renamed, images = [], []
    for annotation, image in train:
        new_id = f"{annotation['category_id']:05}__{next(numbers[annotation['category_id']]):03}"
        name = f"{new_id[:3]}/{new_id[3:5]}/{new_id}.jpg"
        renamed.append(
            (annotation | {"image_id": new_id}, image | {"image_id": new_id, "file_name": name})
        )
        out.copy(f"public/train_images/{name}", raw[f"train_images/{image['file_name']}"])
    for number, (_, image) in enumerate(test):
        name = f"{number // 1000:03}/test-{number:06}.jpg"
        images.append(image | {"image_id": str(number), "file_name": name})
        out.copy(f"public/test_images/{name}", raw[f"train_images/{image['file_name']}"])
    _write_metadata(out, "public/train_metadata.json", _with_samples(metadata, renamed))
    _write_metadata(out, "public/test_metadata.json", images)
    _write_numbered_answers(out, test, guess=42)


@recipe("inaturalist-2019-fgvc6")
def inaturalist(raw: Download, out: Output, corrected: bool = False) -> None:
    metadata, files = raw.read_json("train2019.json"), raw.archive("train_val2019.tar.gz")
    train, test = _split_by_category(metadata, 0.12)
    if corrected:
        test = secret_order(test, lambda each: files[each[1]["file_name"]])
    train_names, test_names = ([image["file_name"] for _, image in part] for part in (train, test))
    if corrected:
        validation = raw.read_json("val2019.json")["images"]
        train_names += [image["file_name"] for image in validation]
        first = max(image["id"] for image in metadata["images"] + validation) + 1
        test = [
            (annotation, image | {"id": number, "file_name": f"{number}.jpg"})
            for number, (annotation, image) in enumerate(test, start=first)
        ]
    out.pack(
        "public/train_val2019.tar.gz",
        {name.removeprefix("train_val2019/"): files[name] for name in train_names},
    )
    new_names = [PurePosixPath(image["file_name"]).name for _, image in test]
    out.pack(
        "public/test2019.tar.gz",
        {new: files[old] for new, old in zip(new_names, test_names, strict=True)},
    )
    images = [
        image | {"file_name": f"test2019/{name}"}
        for (_, image), name in zip(test, new_names, strict=True)
    ]
    shown = {key: metadata[key] for key in metadata.keys() - {"annotations", "categories"}}
    _write_metadata(out, "public/train2019.json", _with_samples(metadata, train))
    _write_metadata(out, "public/test2019.json", shown | {"images": images})
    answers = pd.DataFrame(
        [(image["id"], each["category_id"]) for each, image in test], columns=["id", "predicted"]
    )
    out.tables(
        {
            "private/answers.csv": answers,
            "public/kaggle_sample_submission.csv": answers.assign(predicted=654),
        }
    )
    out.publish(raw, "val2019.json")


def _split_by_category(
    metadata: Json, test_size: float, *, id_field: str = "id", least: int = 5
) -> tuple[list[Sample], list[Sample]]:
    """A category of fewer than `least` samples holds out its last, if it has more than one."""
    categories = defaultdict(list)
    for annotation, image in zip(metadata["annotations"], metadata["images"], strict=True):
        require(
            annotation["image_id"] == image[id_field], "its annotations and images do not pair up"
        )
        categories[annotation["category_id"]].append((annotation, image))
    train, test = [], []
    for samples in categories.values():
        cut = max(len(samples) - 1, 1)
        parts = (
            split(samples, test_size) if len(samples) >= least else (samples[:cut], samples[cut:])
        )
        train += parts[0]
        test += parts[1]
    random.Random(0).shuffle(test)
    return train, test


def _with_samples(metadata: Json, samples: list[Sample]) -> Json:
    annotations, images = zip(*samples, strict=True)
    return metadata | {"annotations": annotations, "images": images}


def _write_metadata(out: Output, name: str, metadata: object) -> None:
    out.json(name, metadata, indent=4, sort_keys=True)


def _write_numbered_answers(out: Output, test: list[Sample], *, guess: int) -> None:
    answers = pd.DataFrame(
        {"Id": range(len(test)), "Predicted": [each["category_id"] for each, _ in test]}
    )
    out.tables(
        {
            "private/answers.csv": answers,
            "public/sample_submission.csv": answers.assign(Predicted=guess),
        }
    )


@recipe("invasive-species-monitoring")
def invasive_species(raw: Download, out: Output, corrected: bool = False) -> None:
    train, test = split(raw.read_csv("train_labels.csv.zip"), 0.2)
    guess = test.assign(invasive=0.5)
    out.tables(
        {
            "public/train_labels.csv.zip": train,
            "public/sample_submission.csv.zip": guess,
            "private/sample_submission.csv": guess,
            "private/answers.csv": test,
        }
    )
    images = raw.archive("train.7z") if corrected else None  # upstream's archives hold none
    for side, part in {"train": train, "test": test}.items():
        members = {
            f"{side}/{name}.jpg": images[f"train/{name}.jpg"] for name in part["name"] if images
        }
        out.pack(f"public/{side}.7z", members)


@recipe("iwildcam-2019-fgvc6")
def iwildcam_2019(raw: Download, out: Output) -> None:
    table = raw.read_csv("train.csv")
    train, test = split_groups(table, "location", seed=8)
    require(not train["id"].isin(test["id"]).any(), "an image is at locations on both sides")
    answers = pd.DataFrame({"Id": test["id"], "Category": test["category_id"]})
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="category_id"),
            "private/test.csv": test,
            "private/answers.csv": answers,
        }
    )
    out.tables({"public/sample_submission.csv": answers.assign(Category=0)}, index=True)
    images = raw.archive("train_images.zip")
    for side, part in {"train": train, "test": test}.items():
        out.pack(f"public/{side}_images.zip", {name: images[name] for name in part["id"] + ".jpg"})


@recipe("iwildcam-2020-fgvc7")
def iwildcam_2020(raw: Download, out: Output, corrected: bool = False) -> None:
    train_name, test_name = (
        "iwildcam2020_train_annotations.json",
        "iwildcam2020_test_information.json",
    )
    metadata, kaggle_test = raw.read_json(train_name), raw.read_json(test_name)
    images, annotations = _as_table(metadata["images"]), _as_table(metadata["annotations"])
    train_places, test_places = split(images["location"].unique().tolist(), 0.22)

    def test_share() -> float:
        held_out = int(images["location"].isin(test_places).sum())
        return held_out / (len(images) + held_out)  # upstream counts them twice

    while test_share() < 0.22:
        test_places.append(train_places.pop())
    while test_share() > 0.22:
        train_places.append(test_places.pop())
    train, test = parts = partition(images, images["location"].isin(test_places))
    train_labels, test_labels = (
        annotations[annotations["image_id"].isin(part["id"])] for part in parts
    )
    documents = {
        train_name: (metadata, {"annotations": train_labels, "images": train}),
        test_name: (kaggle_test, {"images": test}),
    }
    for name, (source, lists) in documents.items():
        lists["categories"] = categories = _as_table(source["categories"])
        if corrected and "count" in categories:
            counts = train_labels["category_id"].value_counts()
            categories["count"] = counts.reindex(categories["id"], fill_value=0).to_numpy()
        records = {key: table.to_dict("records") for key, table in lists.items()}
        out.json(f"public/{name}", records | {"info": source["info"]})
    answers = pd.DataFrame({"Id": test_labels["image_id"], "Category": test_labels["category_id"]})
    guesses = np.random.RandomState(0).randint(0, 676, size=len(answers))
    out.tables(
        {
            "private/answers.csv": answers,
            "public/sample_submission.csv": answers.assign(Category=guesses),
        }
    )
    publish_media(raw, out, parts, "train/{id}.jpg", "test/{id}.jpg")
    out.publish(raw, "iwildcam2020_megadetector_results.json")


def _as_table(records: list[Json]) -> pd.DataFrame:
    """As in pandas 2, where a null among texts stays one and does not become NaN."""
    table = pd.DataFrame(records)
    texts = table.select_dtypes("str").columns
    table[texts] = pd.DataFrame(records, columns=texts, dtype=object)
    return table


@recipe("leaf-classification")
def leaf(raw: Download, out: Output, corrected: bool = False) -> None:
    species, table = class_names("leaf-classification"), raw.read_csv("train.csv.zip")
    train, test = split(table)
    if corrected:  # with a known seed, a leaf's being drawn first would narrow down its species
        shuffled = table.sample(
            frac=1, random_state=secret_draws(map(str.encode, table["species"]))
        )
        train, test = partition(table, table["id"].isin(shuffled.drop_duplicates("species")["id"]))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="species"),
            "public/sample_submission.csv": sample(
                test, "id", dict.fromkeys(species, 1 / len(species))
            ),
            "private/test.csv": one_hot(test, "id", "species", species),
        }
    )
    out.publish_rows(raw.archive("images.zip"), table, "images/{id}.jpg")


@recipe("paddy-disease-classification")
def paddy(raw: Download, out: Output, corrected: bool = False) -> None:
    table = raw.read_csv("train.csv")
    train, test = parts = split(table.sort_values("image_id") if corrected else table, 0.25)
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": sample(test, "image_id", {"label": ""}),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train_images/{label}/{image_id}", "test_images/{image_id}")


@recipe("petfinder-pawpularity-score")
def petfinder(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train.csv"))
    guesses = np.random.default_rng(0).uniform(1, 100, len(test)).round(2)
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.drop(columns="Pawpularity"),
            "public/sample_submission.csv": sample(test, "Id", {"Pawpularity": guesses}),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{Id}.jpg", "test/{Id}.jpg")


@recipe("plant-pathology-2020-fgvc7")
def plant_pathology_2020(raw: Download, out: Output) -> None:
    renamed = []
    for prefix, part in zip(("Train", "Test"), split(raw.read_csv("train.csv")), strict=True):
        ids = [f"{prefix}_{number}" for number in range(len(part))]
        out.publish_rows(
            raw, part.assign(new_id=ids), "images/{image_id}.jpg", "images/{new_id}.jpg"
        )
        renamed.append(part.assign(image_id=ids))
    train, test = renamed
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[["image_id"]],
            "public/sample_submission.csv": sample(
                test, "image_id", dict.fromkeys(test.columns[1:], 0.25)
            ),
            "private/test.csv": test,
        }
    )


@recipe("plant-pathology-2021-fgvc8")
def plant_pathology_2021(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train.csv"), 0.2)
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(labels="healthy"),
            "private/answers.csv": test,
        }
    )
    publish_media(raw, out, parts, "train_images/{image}", "test_images/{image}")


@recipe("plant-seedlings-classification")
def plant_seedlings(raw: Download, out: Output, corrected: bool = False) -> None:
    paths = sorted(
        name.split("/")
        for name in raw.walk("train/")
        if name.count("/") == 1 and name.endswith(".png")
    )
    table = pd.DataFrame(paths, columns=["species", "file"])[["file", "species"]]
    _, test = parts = split(table.sort_values(["file", "species"]) if corrected else table, 0.14)
    out.tables(
        {
            "public/sample_submission.csv": test.assign(species="Sugar beet"),
            "private/answers.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{species}/{file}", "test/{file}")


@recipe("whale-categorization-playground")
def whales(raw: Download, out: Output, corrected: bool = False) -> None:
    table, draws = raw.read_csv("train.csv"), np.random.default_rng(0)
    held_out, waiting = [], []
    for _, whale in table.groupby("Id", sort=False):
        if len(whale) > 1:
            _, second, *others = whale.index[np.random.RandomState(0).permutation(len(whale))]
            held_out.append(second)
            waiting += others
        elif draws.random() >= 0.9:
            held_out.append(whale.index[0])
    held_out = split(list(table.index))[1] if corrected else held_out + split(sorted(waiting))[1]
    train, test = partition(table, table.index.isin(held_out))
    test = test.assign(Id=test["Id"].where(test["Id"].isin(train["Id"]), "new_whale"))
    guess = "new_whale w_1287fbc w_98baff9 w_7554f44 w_1eafe46"
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test.assign(Id=guess),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, (train, test), "train/{Image}", "test/{Image}")
