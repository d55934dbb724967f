"""The real md5s that follow from names and counts alone, and so need no download."""

import hashlib
import io
from functools import partial
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmark.preparing.mlebench import pipeline
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.preparing.mlebench.output import write_rows
from benchmark.preparing.mlebench.recipes import nature

SAMPLE, OTHER_SAMPLE = "public/sample_submission.csv", "public/sampleSubmission.csv"


def assert_real(competition, out, names):
    """`out` is a mock, so that only these tables are spelt out and no file is copied."""
    written = {
        name: (table, call.kwargs)
        for call in out.tables.call_args_list
        for name, table in call.args[0].items()
    }
    for name in names:
        (table, options), digest = written[name], hashlib.md5()
        write_rows(table, digest.update, **options)
        assert digest.hexdigest() == checksums()[competition].tables[name], name


def with_table(**columns):
    def arrange(raw, _):
        raw.read_csv.return_value = pd.DataFrame({name: make() for name, make in columns.items()})

    return arrange


def zeros(*names):
    return dict.fromkeys(names, int)


def alaska(raw, _):
    raw.listdir.return_value = [f"{number:05}.jpg" for number in range(75_000)]


def denoising(raw, _):
    def page(name):
        number, content = int(name.split("/")[1].removesuffix(".png")), io.BytesIO()
        Image.new("L", (540, 258 if number <= 72 else 420)).save(content, "png")
        return MagicMock(read=content.getvalue)

    raw.archive().listdir.return_value = sorted(f"{n}.png" for n in range(2, 217) if n % 3 != 1)
    raw.archive().__getitem__.side_effect = page


def hubmap(raw, _):
    ids = list("abcdefghijklmno")
    places = np.random.RandomState(0).permutation(len(ids))
    for place, held_out in zip(places, ["8242609fa", "0486052bb", "095bf7a1f"], strict=False):
        ids[place] = held_out
    columns = {"id": ids, "image_file": ids, "width_pixels": 1, "height_pixels": 1}
    raw.read_csv.side_effect = [
        pd.DataFrame(columns)[["id"]],
        pd.DataFrame(columns).drop(columns="id"),
    ]


def timit(raw, folder):
    for name, rows in (("train", 1_229_932), ("test", 451_552)):
        np.save(folder / name, np.zeros(rows, "int8"))
    raw.extract.side_effect = lambda name: folder / f"{'test' if 'test' in name else 'train'}.npy"


def birds(raw, _):
    raw.archive().read_csv.side_effect = [
        pd.DataFrame({"rec_id": range(322), "fold": 0}),
        pd.DataFrame({"rec_id": range(322), "filename": "a"}),
    ]
    lines = "header\n" + "".join(f"{number},1\n" for number in range(322))
    raw.archive()["any"].read.return_value = lines.encode()


def speech(raw, _):
    raw.archive().walk.return_value = dict.fromkeys(f"yes/{n}.wav" for n in range(64_727))


def vesuvius(raw, _):
    raw.walk()["ir.png"].open.return_value = io.BytesIO(bytes(24))
    raw.read_csv.return_value = pd.DataFrame({"Id": ["3"], "Predicted": ["1 2"]})


CASES = {
    "alaska2-image-steganalysis": (alaska, SAMPLE, "private/test.csv"),
    "denoising-dirty-documents": (denoising, OTHER_SAMPLE),
    "hubmap-kidney-segmentation": (hubmap, SAMPLE),
    "invasive-species-monitoring": (
        with_table(name=lambda: range(1, 2_296), **zeros("invasive")),
        "private/sample_submission.csv",
    ),
    "ml2021spring-hw2": (timit, OTHER_SAMPLE),
    "mlsp-2013-birds": (birds, SAMPLE),
    "movie-review-sentiment-analysis-kernels-only": (
        with_table(PhraseId=lambda: range(1, 156_061), **zeros("Sentiment")),
        OTHER_SAMPLE,
    ),
    "plant-pathology-2020-fgvc7": (
        with_table(
            image_id=lambda: range(1_821), **zeros("healthy", "multiple_diseases", "rust", "scab")
        ),
        SAMPLE,
        "public/test.csv",
    ),
    "tabular-playground-series-dec-2021": (
        with_table(Id=lambda: range(4_000_000), **zeros("Cover_Type")),
        SAMPLE,
    ),
    "tabular-playground-series-may-2022": (
        with_table(id=lambda: range(900_000), **zeros("target")),
        SAMPLE,
    ),
    "tensorflow-speech-recognition-challenge": (speech, SAMPLE),
    "ventilator-pressure-prediction": (
        with_table(breath_id=lambda: np.arange(6_036_000) // 80, **zeros("id", "pressure")),
        SAMPLE,
    ),
    "vesuvius-challenge-ink-detection": (vesuvius, SAMPLE),
}


@pytest.mark.parametrize("competition", CASES)
def test_a_download_of_the_real_shape_gives_real_md5s(competition, tmp_path):
    (arrange, *names), raw, out = CASES[competition], MagicMock(), MagicMock()
    arrange(raw, tmp_path)
    out.path.side_effect = lambda name: tmp_path / name.rpartition("/")[2]
    out.copy = lambda *_: None  # a mock would record 280,000 calls

    class Files:
        __getattr__ = staticmethod(partial(getattr, raw))
        __getitem__ = staticmethod(str)

    recipe = pipeline.get_recipe(competition)
    recipe.function(Files(), out, *filter(None, [recipe.test_size]))
    assert_real(competition, out, names)


@pytest.mark.parametrize(
    ("competition", "rows", "guess"),
    [
        ("herbarium-2020-fgvc7", 219_124, 0),
        ("herbarium-2021-fgvc8", 477_806, 0),
        ("herbarium-2022-fgvc9", 174_052, 42),
    ],
)
def test_the_herbaria_s_real_test_sizes_give_their_samples(competition, rows, guess):
    nature._write_numbered_answers(
        out := MagicMock(), [({"category_id": 1}, {})] * rows, guess=guess
    )
    assert_real(competition, out, [SAMPLE])
