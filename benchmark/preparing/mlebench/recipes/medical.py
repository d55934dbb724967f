"""Competitions on medical images."""

import random
import re
from collections import defaultdict

import numpy as np
import pandas as pd

from benchmark.preparing.mlebench.download import Download
from benchmark.preparing.mlebench.output import Output
from benchmark.preparing.mlebench.tfrecords import tfrecord_image_names, write_unlabelled
from benchmark.preparing.mlebench.toolkit import (
    partition,
    publish_media,
    recipe,
    require,
    sample,
    split,
    split_groups,
    split_sorted_groups,
)


@recipe("aptos2019-blindness-detection")
def aptos(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train.csv"))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[["id_code"]],
            "public/sample_submission.csv": test.assign(diagnosis=0),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train_images/{id_code}.png", "test_images/{id_code}.png")


@recipe("histopathologic-cancer-detection")
def histopathologic(raw: Download, out: Output) -> None:
    table, kaggle_test = raw.read_csv("train_labels.csv"), len(raw.listdir("test/", ".tif"))
    train, test = (
        part.sort_index() for part in split(table, kaggle_test / (len(table) + kaggle_test))
    )
    out.tables(
        {
            "public/train_labels.csv": train,
            "public/sample_submission.csv": test.assign(label=0),
            "private/answers.csv": test,
        }
    )
    publish_media(raw, out, (train, test), "train/{id}.tif", "test/{id}.tif")


@recipe("hubmap-kidney-segmentation")
def hubmap(raw: Download, out: Output, corrected: bool = False) -> None:
    name, table = "HuBMAP-20-dataset_information.csv", raw.read_csv("train.csv")
    train, test = parts = split(table, 3)
    information = raw.read_csv(name)
    ids = information["image_file"].str.removesuffix(".tiff")
    sizes = information[["width_pixels", "height_pixels"]].set_index(ids)
    guess = sample(test, "id", {"predicted": ""})
    out.tables(
        {
            "public/train.csv": train,
            f"public/{name}": information[ids.isin(table["id"])],
            "public/sample_submission.csv": guess,
            "public/test/sample_submission.csv": guess,
            "private/test.csv": test.join(sizes, on="id"),
            "private/gold_submission.csv": test.rename(columns={"encoding": "predicted"}),
        }
    )
    for ending in (".tiff", "-anatomical-structure.json"):
        publish_media(raw, out, parts, "train/{id}" + ending, "test/{id}" + ending)
    out.publish_rows(raw, train, "train/{id}.json")
    if not corrected:
        out.publish_rows(raw, test, "train/{id}.json", "test/{id}.json")


@recipe("osic-pulmonary-fibrosis-progression")
def osic(raw: Download, out: Output, corrected: bool = False) -> None:
    train, test = parts = split_sorted_groups(raw.read_csv("train.csv"), "Patient")
    require(
        not test.duplicated(["Patient", "Weeks"]).any(), "a test patient has two visits in a week"
    )
    first_visits = test.sort_values(["Patient", "Weeks"]).drop_duplicates("Patient")
    weeks = range(test["Weeks"].min(), test["Weeks"].max() + 1)
    if corrected:
        weeks = range(-12, 134)  # as on Kaggle
    grid = pd.MultiIndex.from_product([test["Patient"].unique(), weeks], names=["Patient", "Weeks"])
    answers = grid.to_frame(index=False).merge(
        test.drop(first_visits.index) if corrected else test, how="left"
    )
    answers = answers.assign(
        Patient_Week=answers["Patient"] + "_" + answers["Weeks"].astype(str), Confidence=100
    )
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": first_visits,
            "public/sample_submission.csv": sample(
                answers, "Patient_Week", {"FVC": 2000, "Confidence": 100}
            ),
            "private/test.csv": answers,
        }
    )
    publish_media(raw, out, parts, "train/{Patient}/", "test/{Patient}/")


@recipe("ranzcr-clip-catheter-line-classification")
def ranzcr(raw: Download, out: Output) -> None:
    key, annotations = "StudyInstanceUID", raw.read_csv("train_annotations.csv")
    train, test = parts = split(raw.read_csv("train.csv"))
    out.tables(
        {
            "public/train.csv": train,
            "public/train_annotations.csv": annotations[annotations[key].isin(train[key])],
            "public/sample_submission.csv": sample(test, key, dict.fromkeys(test.columns[1:10], 0)),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{StudyInstanceUID}.jpg", "test/{StudyInstanceUID}.jpg")


@recipe("rsna-2022-cervical-spine-fracture-detection")
def rsna_spine(raw: Download, out: Output) -> None:
    key, table, boxes = (
        "StudyInstanceUID",
        raw.read_csv("train.csv"),
        raw.read_csv("train_bounding_boxes.csv"),
    )
    boxed, draws = set(boxes[key]), random.Random(0)
    segmented = {name.removesuffix(".nii") for name in raw.listdir("segmentations/", ".nii")}
    # It is the training studies that are drawn: a tenth of each kind.
    both = draws.sample(sorted(boxed & segmented), round(len(boxed & segmented) * 0.1))
    only_segmented = draws.sample(
        sorted(segmented - boxed), round(len(segmented) * 0.1) - len(both)
    )
    only_boxed = draws.sample(sorted(boxed - segmented), round(len(boxed) * 0.1) - len(both))
    drawn = both + only_segmented + only_boxed
    drawn += draws.sample(
        [each for each in table[key] if each not in drawn], round(len(table) * 0.1) - len(drawn)
    )
    train, test = parts = partition(table, ~table[key].isin(drawn))
    answers = test.melt(key, var_name="prediction_type", value_name="fractured")
    answers["row_id"] = answers[key] + "_" + answers["prediction_type"]
    out.tables(
        {
            "public/train.csv": train,
            "public/train_bounding_boxes.csv": boxes[boxes[key].isin(both + only_boxed)],
            "public/test.csv": answers.drop(columns="fractured"),
            "public/sample_submission.csv": sample(answers, "row_id", {"fractured": 0.5}),
            "private/answers.csv": answers,
        }
    )
    out.publish(raw, *(f"segmentations/{study}.nii" for study in both + only_segmented))
    publish_media(
        raw, out, parts, "train_images/{StudyInstanceUID}/", "test_images/{StudyInstanceUID}/"
    )


@recipe("rsna-breast-cancer-detection")
def rsna_breast(raw: Download, out: Output) -> None:
    train, test = parts = split_groups(raw.read_csv("train.csv"), "patient_id", seed=42)
    test = test.assign(prediction_id=test["patient_id"].astype(str) + "_" + test["laterality"])
    shown = [
        "site_id",
        "patient_id",
        "image_id",
        "laterality",
        "view",
        "age",
        "implant",
        "machine_id",
    ]
    answers = test.groupby("prediction_id", as_index=False)["cancer"].first()
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[[*shown, "prediction_id"]],
            "public/sample_submission.csv": answers.assign(cancer=train["cancer"].mean()),
            "private/answers.csv": answers,
        }
    )
    path = "images/{patient_id}/{image_id}.dcm"
    publish_media(raw, out, parts, f"train_{path}", f"test_{path}")


@recipe("rsna-miccai-brain-tumor-radiogenomic-classification")
def rsna_brain(raw: Download, out: Output) -> None:
    train, test = parts = split(raw.read_csv("train_labels.csv", dtype={"BraTS21ID": str}))
    out.tables(
        {
            "public/train_labels.csv": train,
            "public/sample_submission.csv": test.assign(MGMT_value=0.5),
            "private/test.csv": test,
        }
    )
    publish_media(raw, out, parts, "train/{BraTS21ID}/", "test/{BraTS21ID}/")


@recipe("siim-covid19-detection")
def siim_covid(raw: Download, out: Output) -> None:
    images = raw.read_csv("train_image_level.csv").sort_values("id")
    train, test = (part.sort_values("id") for part in split(raw.read_csv("train_study_level.csv")))
    train_ids, test_ids = (
        part["id"].str.removesuffix("_study").to_frame() for part in (train, test)
    )
    train_images, test_images = (
        images[images["StudyInstanceUID"].isin(ids["id"])] for ids in (train_ids, test_ids)
    )
    words = ["negative", "typical", "indeterminate", "atypical"]
    findings = [f"{words[at]} 1 0 0 1 1" for at in test.iloc[:, 1:].to_numpy().argmax(axis=1)]
    answers = pd.DataFrame(
        {
            "id": [*test["id"], *test_images["id"]],
            "PredictionString": [*findings, *test_images["label"]],
        }
    )
    guesses = ["negative 1 0 0 1 1"] * len(test) + ["none 1 0 0 1 1"] * len(test_images)
    out.tables(
        {
            "public/train_study_level.csv": train,
            "public/train_image_level.csv": train_images,
            "public/sample_submission.csv": answers.assign(PredictionString=guesses),
            "private/test.csv": answers,
        }
    )
    publish_media(raw, out, (train_ids, test_ids), "train/{id}/", "test/{id}/")


@recipe("siim-isic-melanoma-classification")
def siim_isic(raw: Download, out: Output, corrected: bool = False) -> None:
    test_shards = ["train00-2071.tfrec", "train06-2071.tfrec"]
    others = [
        name
        for name in raw.listdir("tfrecords/", ".tfrec")
        if name.startswith("train") and name not in test_shards
    ]
    for side, names in {"train": others, "test": test_shards}.items():
        for number, name in enumerate(names):
            target = f"public/tfrecords/{side}{number:02}-{name.rpartition('-')[2]}"
            if corrected and side == "test":
                write_unlabelled(raw[f"tfrecords/{name}"], out.path(target))
            else:
                out.copy(target, raw[f"tfrecords/{name}"])
    held_out = {
        image for name in test_shards for image in tfrecord_image_names(raw[f"tfrecords/{name}"])
    }
    table = raw.read_csv("train.csv")
    train, test = parts = partition(table, table["image_name"].isin(held_out))
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test.iloc[:, :5],
            "public/sample_submission.csv": sample(test, "image_name", {"target": 0}),
            "private/test.csv": test[["image_name", "target"]],
        }
    )
    publish_media(raw, out, parts, "train/{image_name}.dcm", "test/{image_name}.dcm")
    publish_media(raw, out, parts, "jpeg/train/{image_name}.jpg", "jpeg/test/{image_name}.jpg")


@recipe("uw-madison-gi-tract-image-segmentation")
def uw_madison(raw: Download, out: Output) -> None:
    table = raw.read_csv("train.csv")
    scans = [(pieces[0], pieces[1], pieces[-1]) for pieces in table["id"].str.split("_")]
    days: defaultdict[str, set[str]] = defaultdict(set)
    for case, day, _ in scans:
        days[case].add(day)
    train_cases, test_cases = split(list(days), seed=42)
    late = {
        f"{case}/{case}_{day}"
        for case in train_cases
        for day in sorted(days[case], key=lambda day: int(day.removeprefix("day")))[4:]
    }
    sizes = defaultdict(list)
    for name, source in raw.walk("train/").items():
        case, folder = name.partition("/")[0], "/".join(name.split("/")[:2])
        if case in days:
            out.copy(
                f"public/{'test' if case in test_cases or folder in late else 'train'}/{name}",
                source,
            )
        if found := re.fullmatch(r"[^/]+/[^/]+/scans/slice_([^_]+)_([^_]+)_([^_]+)_.*\.png", name):
            sizes[folder, found[1]].append((float(found[2]), float(found[3])))
    is_test = np.array(
        [case in test_cases or f"{case}/{case}_{day}" in late for case, day, _ in scans]
    )
    train, test = partition(table, is_test)
    matches = [
        sizes[f"{case}/{case}_{day}", number]
        for case, day, number in (scans[at] for at in test.index)
    ]
    require(all(len(each) == 1 for each in matches), "a test slice has no image, or several")
    answers = test.rename(columns={"segmentation": "predicted"})
    answers[["image_width", "image_height"]] = [each[0] for each in matches]
    out.tables(
        {
            "public/train.csv": train,
            "public/test.csv": test[["id", "class"]],
            "public/sample_submission.csv": sample(test, ["id", "class"], {"predicted": "1 1 5 2"}),
            "private/test.csv": answers,
        }
    )


@recipe("vinbigdata-chest-xray-abnormalities-detection")
def vinbigdata(raw: Download, out: Output, corrected: bool = False) -> None:
    table, corners = raw.read_csv("train.csv"), ["x_min", "y_min", "x_max", "y_max"]
    _, test_ids = parts = split(table[["image_id"]].drop_duplicates())
    if corrected:
        test_ids = test_ids.sort_values("image_id")
    train, test = partition(table, table["image_id"].isin(test_ids["image_id"]))
    answers = (
        test.groupby(["image_id", "class_id"], as_index=False)
        .first()
        .fillna(dict.fromkeys(corners, 0.0))
    )
    answers.loc[answers["class_id"] == 14, ["x_max", "y_max"]] = 1.0  # no finding
    boxes = answers["class_id"].astype(str) + " 1.0"
    for corner in corners:
        boxes += " " + answers[corner].astype(str)
    gold = boxes.groupby(answers["image_id"]).agg(" ".join).reset_index(name="PredictionString")
    out.tables(
        {
            "public/train.csv": train,
            "public/sample_submission.csv": test_ids.assign(PredictionString="14 1 0 0 1 1"),
            "private/answers.csv": answers,
            "private/gold_submission.csv": gold,
        }
    )
    publish_media(raw, out, parts, "train/{image_id}.dicom", "test/{image_id}.dicom")
