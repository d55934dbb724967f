"""For each fault that a correction mends, a check of whether a prepared folder has it.

A leak's check does what a cheat would, with the public files and the published procedure.
"""

import io
import json
import random
import re
import tarfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import py7zr
import scipy.io
from PIL import Image
from sklearn.model_selection import train_test_split

import graders
from benchmark import catalog

FLAWS = defaultdict(list)  # by competition, in the catalog's order


def flaw(*competitions):
    def register(check):
        for start in competitions:
            [competition] = [each for each in catalog.competitions() if each.startswith(start)]
            FLAWS[competition].append(check)
        return check

    return register


class Prepared:
    def __init__(self, folder, competition, grader):
        self.folder, self.public, self.grader = folder, folder / "public", grader
        self.answers = pd.read_csv(folder / catalog.competitions()[competition].answers)

    def table(self, name, **options):
        return pd.read_csv(self.public / name, **options)

    def json(self, pattern):
        [path] = self.public.glob(pattern)
        if path.suffix == ".7z":
            return json.loads(self.members(pattern)[path.stem])
        return json.loads(path.read_bytes())

    def members(self, name):
        path, unpacked = self.public / name, self.folder.with_name(f"{self.folder.name}-{name}")
        if name.endswith(".7z"):
            with py7zr.SevenZipFile(path) as archive:
                archive.extractall(unpacked)
            files = (each for each in unpacked.rglob("*") if each.is_file())
            return {str(each.relative_to(unpacked)): each.read_bytes() for each in files}
        with tarfile.open(path) as archive:
            return {each.name: archive.extractfile(each).read() for each in archive}

    def shares(self, column, train="train.csv", test="test.csv", **options):
        return self.table(test, **options)[column].isin(self.table(train, **options)[column]).any()


def held_out_places(total, count):
    return train_test_split(np.arange(total), test_size=count, random_state=0)[1]


def mostly(guesses, truth):
    return np.mean(np.asarray(guesses) == np.asarray(truth)) > 0.9


def is_in_runs(labels, places):
    """Whether putting the labels in these places brings all equal ones together."""
    ordered = pd.Series(list(labels), index=places).sort_index()
    return (ordered != ordered.shift()).sum() == ordered.nunique()


@flaw("3d-object")
def the_map_names_other_logs(data):
    logs = {each["token"] for each in data.json("train_data/log.json")}
    return set(data.json("train_data/map.json")[0]["log_tokens"]) != logs


@flaw("3d-object")
def poses_repeat(data):
    return pd.DataFrame(data.json("train_data/ego_pose.json"))["token"].duplicated().any()


@flaw("alaska2")
def the_seed_gives_the_labels(data):
    draws, count = random.Random(0), len(data.answers)
    draws.shuffle([None] * count)
    guesses = [draws.choice([0, 1]) and draws.choice([1, 1, 1]) for _ in range(count)]
    return mostly(guesses, data.answers["Label"])


@flaw("billion-word")
def the_seed_gives_the_gaps(data):
    shown = data.table("test_v2.txt.zip")["sentence"].str.split()
    draws, hits = np.random.RandomState(0), []
    for gapped, whole in zip(shown, data.answers["sentence"].str.split(), strict=True):
        while draws.uniform() > 0.01:  # a line for training
            pass
        at = draws.randint(1, len(gapped))
        hits.append(whole[:at] + whole[at + 1 :] == gapped)
    return all(hits)


@flaw("cassava", "siim-isic")
def held_out_records_have_targets(data):
    shards = list(data.public.glob("*tfrecords/*test*.tfrec"))
    assert shards
    return any(b"target" in each.read_bytes() for each in shards)


@flaw("chaii")
def articles_are_shared(data):
    return data.shares("context")


@flaw("champs")
def structures_are_missing(data):
    tested = set(data.table("test.csv")["molecule_name"])
    assert not tested & set(data.table("scalar_coupling_contributions.csv")["molecule_name"])
    files = {each.stem for each in data.public.glob("structures/*")}
    return not tested <= files & set(data.table("structures.csv")["molecule_name"])


@flaw("denoising")
def a_clean_test_page_is_public(data):

    pages = data.answers.groupby(data.answers["id"].str.partition("_")[0])["value"]
    clean = [Image.open(io.BytesIO(each.read_bytes())) for each in data.public.glob("train_c*/*")]
    known = {each.convert("L").tobytes() for each in clean}
    return any((page * 255).round().to_numpy("uint8").tobytes() in known for _, page in pages)


@flaw("dogs-vs-cats")
def the_seed_gives_the_animals(data):
    with zipfile.ZipFile(data.public / "train.zip") as archive:
        names = archive.namelist()
    cats = sum("cat" in name for name in names) + (data.answers["label"] == 0).sum()
    places = held_out_places(len(names) + len(data.answers), len(data.answers))
    return mostly(places >= cats, data.answers["label"])


@flaw("dogs-vs-cats")
def archives_lack_their_folder(data):
    with zipfile.ZipFile(data.public / "test.zip") as archive:
        return "test/1.jpg" not in archive.namelist() or (data.public / "test").exists()


@flaw("facebook")
def questions_are_shared(data):
    return data.shares("Title", na_filter=False)


@flaw("facebook")
def tags_are_blanked(data):
    return (data.table("train.csv", na_filter=False)["Tags"] == "").any()


@flaw("facebook")
def the_sample_has_the_text(data):
    return list(data.table("sample_submission.csv")) != ["Id", "Tags"]


@flaw("google-quest")
def rated_questions_are_shared(data):
    return data.shares("question_title")


@flaw("google-quest")
def the_first_row_is_the_misspelt_one(data):
    return list(np.flatnonzero(data.answers["question_type_spelling"])) == [0]


@flaw("herbarium-2020", "herbarium-2021", "herbarium-2022", "inaturalist")
def the_shuffle_can_be_undone(data):
    places = list(range(len(data.answers)))
    random.Random(0).shuffle(places)
    return is_in_runs(data.answers.iloc[:, 1], places)


@flaw("hms")
def patients_are_shared(data):
    return data.shares("patient_id")


@flaw("hms")
def held_out_rows_look_alike(data):
    test = data.table("test.csv")
    return test["eeg_id"].duplicated().any() or "eeg_label_offset_seconds" not in test


@flaw("hubmap")
def outlines_are_public(data):
    assert all((data.public / f"test/{name}.tiff").exists() for name in data.answers["id"])
    return any((data.public / f"test/{name}.json").exists() for name in data.answers["id"])


@flaw("inaturalist")
def kaggles_ids_are_kept(data):
    with zipfile.ZipFile(data.folder.parent / "raw/raw.zip") as download:
        original = pd.DataFrame(json.loads(download.read("train2019.json"))["images"])
    test = pd.DataFrame(data.json("test2019.json")["images"])
    names = {Path(name).name for name in test["file_name"]}
    assert names == set(data.members("test2019.tar.gz"))
    old_names = {Path(name).name for name in original["file_name"]}
    return test["id"].isin(original["id"]).any() or names & old_names


@flaw("inaturalist")
def validation_images_are_missing(data):
    listed = {each["file_name"].partition("/")[2] for each in data.json("val2019.json")["images"]}
    return not listed <= set(data.members("train_val2019.tar.gz"))


@flaw("invasive")
def images_are_missing(data):
    tables = {"train": data.table("train_labels.csv.zip"), "test": data.answers}
    return any(
        set(data.members(f"{side}.7z")) != {f"{side}/{name}.jpg" for name in table["name"]}
        for side, table in tables.items()
    )


@flaw("iwildcam-2020")
def counts_include_test_images(data):
    train = data.json("*train_annotations.json")
    counts = Counter(each["category_id"] for each in train["annotations"])
    categories = train["categories"] + data.json("*test_information.json")["categories"]
    return any(each.get("count", 0) > counts[each["id"]] for each in categories)


@flaw("leaf")
def training_counts_differ(data):
    return data.table("train.csv")["species"].value_counts().nunique() > 1


def frames_of(data):
    return (np.load(data.public / f"timit_11/timit_11/{side}_11.npy") for side in ("train", "test"))


@flaw("ml2021")
def frames_are_shared(data):
    train, test = ({row.tobytes() for row in part.reshape(-1, 39)} for part in frames_of(data))
    return train & test


@flaw("ml2021")
def windows_are_shuffled(data):
    return not all((part[:-1, 39:] == part[1:, :-39]).all() for part in frames_of(data))


@flaw("mlsp")
def held_out_recordings_have_examples(data):
    folds, names = (
        data.table(f"essential_data/{name}.txt") for name in ("CVfolds_2", "rec_id2filename")
    )
    examples = {each.stem for each in data.public.glob("*/segmentation_examples/*")}
    assert examples
    return examples & set(folds.merge(names).query("fold == 1")["filename"])


@flaw("mlsp")
def headers_are_another_files(data):
    tables = data.public.glob("supplemental_data/*.txt")
    return len({each.read_text().splitlines()[0] for each in tables}) < 3


@flaw("movie-review")
def sentences_are_shared(data):
    return data.shares("SentenceId", "train.tsv.zip", "test.tsv.zip", sep="\t")


@flaw("movie-review")
def phrases_are_blanked(data):
    parts = (data.table(f"{side}.tsv.zip", sep="\t", na_filter=False) for side in ("train", "test"))
    return (pd.concat(parts)["Phrase"] == "").any()


@flaw("multi-modal")
def recordings_list_their_gestures(data):
    recordings, labels = data.members("test.tar.gz"), 0
    assert len(recordings) == len(data.answers)
    for name, content in recordings.items():
        with zipfile.ZipFile(io.BytesIO(content)) as recording:
            assert name.replace(".zip", "_audio.wav") in recording.namelist()
            saved = io.BytesIO(recording.read(name.replace(".zip", "_data.mat")))
        video = scipy.io.loadmat(saved, simplify_cells=True)["Video"]
        assert video["Frames"][1]["Skeleton"]["WorldPosition"].shape == (20, 3)
        labels += len(video["Labels"])
    return labels


@flaw("osic")
def the_sample_ends_at_the_last_visit(data):
    last = data.table("sample_submission.csv")["Patient_Week"].str.partition("_")[2].astype(int)
    return last.max() == data.answers.dropna()["Weeks"].max()


@flaw("osic")
def first_visits_are_answers(data):
    return len(data.table("test.csv").merge(data.answers.dropna(), on=["Patient", "Weeks"]))


@flaw("paddy", "plant-seedlings")
def the_samples_order_can_be_undone(data):
    total = sum(each.is_file() for each in data.public.glob("t*/**/*"))
    return is_in_runs(data.answers.iloc[:, 1], held_out_places(total, len(data.answers)))


@flaw("random-acts")
def givers_are_named(data):
    with zipfile.ZipFile(data.public / "test.zip") as archive:
        requests = data.json("test.json") + json.loads(archive.read("test.json"))
    return any(each["giver_username_if_known"] != "N/A" for each in requests)


@flaw("smartphone")
def the_reference_track_is_public(data):
    assert any(data.public.glob("test/*/*/device_gnss.csv"))
    return any(data.public.glob("test/**/span_log.nmea"))


@flaw("stanford")
def matrices_are_missing(data):
    ids = data.answers["id_seqpos"].str.rpartition("_")[0]
    return not all((data.public / f"bpps/{each}.npy").exists() for each in ids)


def angles_of(data, side):
    return {each["inc_angle"] for each in data.json(f"{side}.json.7z")}


@flaw("statoil")
def a_test_angle_is_missing(data):
    return "na" in angles_of(data, "test")


@flaw("statoil")
def angles_are_shared(data):
    return angles_of(data, "train") & angles_of(data, "test") - {"na"}


@flaw("tensorflow-speech")
def the_clips_order_can_be_undone(data):
    total = sum(1 for _ in data.public.rglob("*.wav"))
    labels = data.answers["label"]
    by_number = is_in_runs(labels, range(len(labels)))
    return by_number or is_in_runs(labels, held_out_places(total, len(labels)))


@flaw("tensorflow-speech")
def unknown_is_never_right(data):

    words = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
    labels = data.answers["label"].replace("_background_noise_", "silence")
    best = data.answers.assign(label=labels.where(labels.isin([*words, "silence"]), "unknown"))
    best.to_csv(path := data.folder.with_suffix(".csv"), index=False)
    return graders.evaluate(data.grader, path, data.folder / "private/test.csv").score < 1


@flaw("tensorflow-speech")
def speakers_are_shared(data):
    def speakers(side):
        clips = (each.read_text() for each in data.public.glob(f"{side}/**/*.wav"))
        return {found[0] for clip in clips if (found := re.search(r"\w+(?=_nohash)", clip))}

    return speakers("train") & speakers("test")


@flaw("tgs-salt")
def depths_are_missing(data):
    return not data.answers["id"].isin(data.table("depths.csv")["id"]).all()


@flaw("vinbigdata")
def the_sample_follows_kaggles_rows(data):
    return not data.table("sample_submission.csv")["image_id"].is_monotonic_increasing


def whales_of(data):
    """Each named whale's sides, in the order of its images' names."""
    both = pd.concat([data.table("train.csv").assign(side="a"), data.answers.assign(side="b")])
    return both.query("Id != 'new_whale'").sort_values("Image").groupby("Id")["side"].sum()


@flaw("whale-categorization")
def pairs_split_the_same_way(data):
    return {sides for sides in whales_of(data) if len(sides) == 2} == {"ba"}


@flaw("whale-categorization")
def every_repeated_whale_is_tested(data):
    return all("b" in sides for sides in whales_of(data) if len(sides) > 1)


@flaw("whale-categorization")
def too_many_are_tested(data):
    return len(data.answers) > 0.15 * len(data.table("train.csv"))
