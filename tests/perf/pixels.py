"""Seeded files for denoising-dirty-documents: one row for each pixel of 29 scanned pages."""

from pathlib import Path

import numpy as np
import polars as pl

_WIDTH = 540
_HEIGHTS = (420,) * 20 + (258,) * 9


def denoising(folder: Path, scale: float = 1.0, *, shuffled: bool = False) -> tuple[Path, Path]:
    """(submission, answers) of 5.8 million rows at full precision. `scale` stretches the pages."""
    random = np.random.default_rng(4)
    ids = pl.concat(_page_ids(2 + 7 * page, round(h * scale)) for page, h in enumerate(_HEIGHTS))
    truth = (255 - random.exponential(25, ids.height)).clip(0, 255).round() / 255
    predicted = ids.with_columns(value=(truth + random.normal(0, 0.03, ids.height)).clip(0, 1))
    folder.mkdir(parents=True, exist_ok=True)
    submission, answers = folder / "submission.csv", folder / "answers.csv"
    (predicted[random.permutation(ids.height)] if shuffled else predicted).write_csv(submission)
    ids.with_columns(value=truth).write_csv(answers)
    return submission, answers


def spoiled(folder: Path, *, row: bytes) -> tuple[Path, Path]:
    """The same, with `row` put into the middle of the submission."""
    submission, answers = denoising(folder)
    data = submission.read_bytes()
    middle = data.index(b"\n", len(data) // 2) + 1
    submission.write_bytes(data[:middle] + row + b"\n" + data[middle:])
    return submission, answers


def _page_ids(page: int, height: int) -> pl.DataFrame:
    pixel = pl.int_range(height * _WIDTH)
    return pl.select(id=pl.format(f"{page}_{{}}_{{}}", pixel // _WIDTH + 1, pixel % _WIDTH + 1))
