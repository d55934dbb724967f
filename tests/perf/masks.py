"""Seeded run-length files at the competitions' real size. Each returns (submission, answers).

Shapes are unions of ellipses. A prediction moves and resizes them, frays their edges, misses
some and invents others. `scale` multiplies the scans, or each image's pixels.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

ORGANS = {"large_bowel": (14, 13), "small_bowel": (22, 9), "stomach": (3, 22)}  # blobs, radius


def uw_madison(
    folder: Path,
    scale: float = 1.0,
    *,
    predict: Callable[[np.random.Generator, int], str] | None = None,
) -> tuple[Path, Path]:
    """50 scans of 144 or 80 slices. `predict(random, pixels)` replaces each predicted mask."""
    random = np.random.default_rng(1)
    rows = []
    for scan in range(max(1, round(50 * scale))):
        height, width = (310, 360) if scan % 3 == 2 else (266, 266)
        depth = 80 if scan % 10 == 9 else 144
        size = np.array([width, height, depth])
        organs = {}
        for organ, (count, radius) in ORGANS.items():
            middle = random.uniform(0.4, 0.6, 3) + random.normal(0, radius**-1, (count, 3))
            true = np.hstack([middle * size, random.uniform(0.6, 1.4, (count, 3)) * radius])
            organs[organ] = true, _imperfect(random, true, size)
        for z in range(depth):
            for organ, (true, predicted) in organs.items():
                answer = _mask(random, _section(true, z), height, width, fray=0)
                if predict is None:
                    guess = _mask(random, _section(predicted, z), height, width, fray=0.7)
                else:
                    guess = predict(random, height * width)
                name = f"case{scan // 3}_day{scan % 3}_slice_{z + 1:04}"
                rows.append((name, organ, guess, answer, float(width), float(height)))
    sizes = ["image_width", "image_height"]
    return _write(folder, rows, ["id", "class"], "predicted", "predicted", sizes)


def hubmap(folder: Path, scale: float = 1.0) -> tuple[Path, Path]:
    """3 images of about a billion pixels, with some 500 glomeruli each."""
    random = np.random.default_rng(2)
    rows = []
    for sides in ((31_295, 40_429), (42_360, 38_160), (25_784, 34_937)):
        width, height = (round(side * scale**0.5) for side in sides)
        masks = _flat_masks(random, height, width, count=500 * scale, radius=170)
        rows.append((f"{random.integers(16**9):09x}", *masks, width, height))
    return _write(folder, rows, ["id"], "predicted", "encoding", ["width_pixels", "height_pixels"])


def vesuvius(folder: Path, scale: float = 1.0) -> tuple[Path, Path]:
    """One image of 40 million pixels, about a sixth of them ink."""
    random = np.random.default_rng(3)
    width, height = (round(side * scale**0.5) for side in (5_249, 7_606))
    # Pixels are numbered along rows here, so the image is drawn transposed.
    masks = _flat_masks(random, width, height, count=4_000 * scale, radius=24)
    rows = [("a", *masks, width, height)]
    return _write(folder, rows, ["Id"], "Predicted", "Predicted", ["width", "height"])


def _flat_masks(random, height, width, *, count, radius):
    size, shape = np.array([width, height]), (max(1, round(count)), 2)
    true = np.hstack([random.random(shape) * size, random.uniform(0.6, 1.4, shape) * radius])
    guess = _mask(random, _imperfect(random, true, size), height, width, fray=2)
    return guess, _mask(random, true, height, width, fray=0)


def _imperfect(random, blobs, size):
    """A blob is a row of its centre's coordinates, then its radii."""
    centres, radii = np.hsplit(blobs[random.random(len(blobs)) > 0.08], 2)
    moved = centres + random.normal(0, 0.12, radii.shape) * radii
    found = np.hstack([moved, radii * random.uniform(0.85, 1.15, radii.shape)])
    invented = blobs[random.random(len(blobs)) < 0.06] / 2
    invented[:, : len(size)] = random.uniform(0.15, 0.85, (len(invented), len(size))) * size
    return np.vstack([found, invented])


def _section(ellipsoids, z):
    x, y, centre, radius_x, radius_y, radius_z = ellipsoids.T
    share = np.sqrt(np.maximum(1 - ((z - centre) / radius_z) ** 2, 0))
    return np.column_stack([x, y, radius_x * share, radius_y * share])[share > 0]


def _mask(random, ellipses, height, width, *, fray):
    if not len(ellipses):
        return None
    spans = (2 * ellipses[:, 2]).astype(int) + 1
    x, y, radius_x, radius_y = np.repeat(ellipses, spans, axis=0).T
    steps = np.arange(spans.sum()) - np.repeat(spans.cumsum() - spans, spans)
    columns = np.ceil(x - radius_x) + steps
    half = radius_y * np.sqrt(np.maximum(1 - ((columns - x) / radius_x) ** 2, 0))
    edges = np.stack([y - half, y + half]) + random.normal(0, fray, (2, len(y)))
    top, bottom = edges.round().clip(0, height)
    drawn = (top < bottom) & (columns >= 0) & (columns < width)
    if not drawn.any():
        return None
    begins, ends = (np.sort((columns * height + edge)[drawn]) for edge in (top, bottom))
    gaps = begins[1:] > ends[:-1]
    begins, ends = begins[np.append(True, gaps)], ends[np.append(gaps, True)]
    numbers = np.column_stack([begins + 1, ends - begins]).astype(np.int64)
    return " ".join(map(str, numbers.ravel().tolist()))


def _write(folder, rows, key, predicted, true, sizes):
    schema = [*key, "guess", "answer", *sizes]
    frame = pl.DataFrame(rows, schema=schema, orient="row", infer_schema_length=None)
    folder.mkdir(parents=True, exist_ok=True)
    submission, answers = folder / "submission.csv", folder / "answers.csv"
    frame.select(*key, pl.col("guess").alias(predicted)).write_csv(submission)
    frame.select(*key, pl.col("answer").alias(true), *sizes).write_csv(answers)
    return submission, answers
