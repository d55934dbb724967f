"""Find the images, clips and other files that belong to single rows."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from benchmark.vetting.context import CheckContext
from benchmark.vetting.tables import KEY, collect, normalise, normalise_series
from benchmark.vetting.types import CannotCheck, UnusableData
from graders.units import GIB

MAX_COMPARED_FILES = 200_000
MAX_COMPARED_BYTES = 4 * GIB
_MAX_TEXT_BYTES = 256
_MIN_COMPARED_BYTES = 32  # shorter files repeat by nature
_MAX_NAMING_COLUMNS = 5

_PATH = pl.col("path")
_NAME = _PATH.str.extract(r"([^/]*)$")
_STEM = _NAME.str.replace(r"\.[^.]*$", "")
# The ways in which a path may hold a row's id, the plainest first.
_ID_PATTERNS = (
    _STEM,
    _NAME,
    _PATH.str.strip_prefix("public/"),
    _PATH.str.extract(r"([^/]*/[^/]*)$"),
    _PATH.str.extract(r"([^/]*)/[^/]*$"),
    _PATH.str.extract(r"([^/]*)/[^/]*/[^/]*$"),
    _STEM.str.extract(r"^([^._ -]*)"),
    _STEM.str.extract(r"([^._ -]*)$"),
    _STEM.str.extract(r"^(.*)[._ -]"),
    _STEM.str.extract(r"[._ -](.*)$"),
    _STEM.str.extract(r"(\d+)"),
)


def describe_test_files(context: CheckContext) -> pl.DataFrame:
    """What the sampled test rows' files show, row for row; null for a row without any."""
    name, values, files = _find_test_files(context)
    # Without the id, which its own check covers, only what else the path holds is left.
    rest = _STEM
    if name in context.grader.key:
        rest = pl.struct(stem=_STEM, id=KEY).map_elements(
            lambda file: file["stem"].replace(file["id"], "", 1), pl.String
        )
    folders = _PATH.str.split("/").list.slice(1).list.reverse().list.slice(1).list.reverse()
    is_own = normalise(_PATH.str.extract(r"([^/]*)/[^/]*$")) == pl.col(KEY)
    is_within_own = normalise(_PATH.str.extract(r"([^/]*)/[^/]*/[^/]*$")) == pl.col(KEY)
    folder = folders.list.join("/")
    described = files.with_columns(
        folder=pl.when(is_own)
        .then(folder.str.replace(r"[^/]*$", "*"))
        .when(is_within_own)
        .then(folder.str.replace(r"[^/]*/([^/]*)$", "*/$1"))
        .otherwise(folder),
        extension=_NAME.str.extract(r"(\.[^.]*)$").fill_null(""),
        name=rest,
    )
    by_row = described.group_by(KEY).agg(
        pl.col("folder", "extension").unique().sort().head(3).str.join(" "),
        pl.col("name").min(),
        pl.col("size").sum(),
        count=pl.len(),
        text_path=_PATH.filter(pl.col("size") <= _MAX_TEXT_BYTES).sort().first(),
    )
    rows = values.to_frame(KEY).join(by_row, on=KEY, how="left", maintain_order="left")
    texts = [path and _read_text(context.subject.prepared / path) for path in rows["text_path"]]
    return rows.with_columns(text=pl.Series(texts, dtype=pl.String))


def find_duplicate_files(context: CheckContext) -> tuple[int, list[tuple[str, str]]]:
    """How many test files were compared, and each that equals a training row's file."""
    try:
        _, _, test = _find_test_files(context)
        others = context.public_files.join(test, on="path", how="anti", maintain_order="left")
        train = others.filter(_PATH.str.contains(r"(?i)/[^/]*train[^/]*/"))
        if train.is_empty() and context.has_key(context.train):
            ids = collect(context.train.select(context.key_expr()))[KEY]
            train = _match_files(others, {KEY: normalise_series(ids)})[2]
    except CannotCheck:
        return 0, []
    if train.is_empty():
        return 0, []
    # Only files of the same size can be equal. Each size is compared in full, or not at all.
    sizes = (
        pl.concat([test.select("size"), train.select("size")])
        .filter(pl.col("size") >= _MIN_COMPARED_BYTES)
        .join(test, on="size", how="semi")
        .join(train, on="size", how="semi")
        .group_by("size")
        .len()
        .sort("len", "size")
    )
    fits = (pl.col("len").cum_sum() <= MAX_COMPARED_FILES) & (
        (pl.col("len") * pl.col("size")).cum_sum() <= MAX_COMPARED_BYTES
    )
    test = test.join(sizes.filter(~fits), on="size", how="anti", maintain_order="left")

    def hash_files(files: pl.DataFrame) -> Iterator[tuple[bytes, str]]:
        for path in files.join(sizes.filter(fits), on="size", how="semi")["path"].sort():
            with (context.subject.prepared / path).open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest(), path

    known = dict(hash_files(train))
    return test.height, [
        (path, known[digest]) for digest, path in hash_files(test) if digest in known
    ]


def _find_test_files(context: CheckContext) -> tuple[str, pl.Series, pl.DataFrame]:
    columns = {
        values.name: normalise_series(values)
        for values in context.answers.keys[context.sampled_rows]
    }
    with suppress(CannotCheck, UnusableData):
        for values in map(context.test_rows.get_column, context.test_columns):
            is_name = 2 * values.n_unique() > len(values)
            if is_name and not values.str.contains(r"^-?\d*\.\d+$").any():
                columns[values.name] = values
    naming = sorted(columns, key=lambda name: not columns[name].str.contains(r"\.\w+$").any())
    kept = {*context.grader.key, *naming[:_MAX_NAMING_COLUMNS]}
    columns = {name: values for name, values in columns.items() if name in kept}
    name, values, files = _match_files(context.public_files, columns)
    # Where each part is numbered from 1, train/1.png is not the file of test row 1.
    apart = files.filter(~_PATH.str.contains(r"(?i)train"))
    if apart.height and apart[KEY].n_unique() >= 0.9 * files[KEY].n_unique():
        with suppress(CannotCheck, UnusableData):
            known = context.train_rows.get_column(name, default=None)
            if known is not None and not known.is_in(values.implode()).any():
                return name, values, files
        return name, values, apart
    return name, values, files


def _match_files(
    files: pl.DataFrame, columns: dict[str, pl.Series]
) -> tuple[str, pl.Series, pl.DataFrame]:
    """The column that names files for the most rows, and those files with its value as `KEY`."""
    best, most = None, 1
    for pattern in _ID_PATTERNS:
        named = files.with_columns(normalise(pattern).alias(KEY))
        for name, values in columns.items():
            matched = named.filter(pl.col(KEY).is_in(values.drop_nulls().implode()))
            if (rows := matched[KEY].n_unique()) > most:
                best, most = (name, values, matched), rows
        if best and most == best[1].n_unique():
            break
    if best is None:
        raise CannotCheck("No public files are named after the test rows' ids or columns.")
    return best


def _read_text(path: Path) -> str | None:
    with suppress(UnicodeDecodeError):
        return path.read_bytes().decode()
    return None
