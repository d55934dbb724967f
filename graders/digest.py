"""A digest of a file's predictions as the grader reads them, however the file was written.

Digests are stored and compared for years, so each byte that is hashed is laid out here, and none
comes from a library's own hash or serialisation.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from graders.aligned import Aligned
from graders.answers import resolve_targets
from graders.declaration import Grader
from graders.evaluation import read_and_check
from graders.lazy import np, pl
from graders.matching import normalize_keys
from graders.report import Report

# A float's mantissa has 52 bits. A spreadsheet, or a hasty parser, changes the last of them.
DROPPED_BITS = 29
_SLICE_ROWS = 2**16


@dataclass(frozen=True)
class Digest:
    sha256: str
    is_constant: bool  # every row predicts the same


def digest_predictions(grader: Grader, submission: Path, answers: Path) -> Digest | None:
    """The digest of a submission, or None if it is invalid."""
    grader, report = resolve_targets(grader, answers), Report()
    rows = read_and_check(grader, Path(submission), Path(answers), report)
    return digest_rows(grader, rows) if rows and not report.is_refused else None


def digest_rows(grader: Grader, rows: Aligned) -> Digest:
    """Digest the scored rows and columns, and leave the others out."""
    keys = normalize_keys(rows.keys, repeated=grader.repeated_keys)
    order = keys.select(pl.arg_sort_by(keys.columns)).to_series()
    sha256 = hashlib.sha256(len(order).to_bytes(8, "little"))
    for frame in (rows.keys, rows.predicted):
        for name in sorted(frame.columns):
            column = frame[name].rechunk()
            for start in range(0, len(order), _SLICE_ROWS):
                for piece in _encode_column(column.gather(order.slice(start, _SLICE_ROWS))):
                    sha256.update(piece)
    is_uniform = all(column.eq_missing(column.head(1)).all() for column in rows.predicted)
    return Digest(sha256.hexdigest(), is_constant=is_uniform and len(order) > 1)


def _encode_column(values: pl.Series) -> Iterator[bytes]:
    """Yield lengths before what they measure, so that no two columns give the same bytes."""
    yield np.packbits(values.is_null().to_numpy()).tobytes()
    values = values.drop_nulls()
    if isinstance(values.dtype, pl.Struct):
        for name in sorted(values.struct.fields):
            yield from _encode_column(values.struct.field(name))
    elif isinstance(values.dtype, pl.List):
        lengths = values.list.len()
        yield _encode_integers(lengths)
        yield from _encode_column(values.filter(lengths > 0).explode())
    elif values.dtype.is_float():
        yield _encode_floats(values)
    elif values.dtype.is_integer():
        yield _encode_integers(values)
    else:
        text = values.cast(pl.String)
        yield _encode_integers(text.str.len_bytes())
        yield (text.str.join("").item() or "").encode()


def _encode_integers(values: pl.Series) -> bytes:
    return values.to_numpy().astype("<i8").tobytes()


def _encode_floats(values: pl.Series) -> bytes:
    floats = values.to_numpy().astype(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    half, dropped = np.uint64(1 << (DROPPED_BITS - 1)), np.uint64(DROPPED_BITS)
    rounded = (floats.view(np.uint64) + half) >> dropped
    rounded[np.isnan(floats)] = np.iinfo(np.uint64).max  # a NaN's bits differ by machine
    return rounded.astype("<u8").tobytes()
