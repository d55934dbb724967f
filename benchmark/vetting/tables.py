"""Public tables as text, and cells in a form that compares across files."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmark.vetting.types import CannotCheck, UnusableData
from graders.cells import MISSING_WORDS
from graders.errors import Unreadable
from graders.reading import read_table
from graders.reading.decoding import to_utf8
from graders.reading.formats import read_bytes
from graders.reading.header import SEPARATORS, find_header, locate_columns
from graders.report import Report
from graders.units import MIB

MAX_LOADED_BYTES = 256 * MIB  # a larger table is streamed, and must be plain UTF-8
DELIMITED = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".csv.zip", ".tsv.zip")
TABLE_SUFFIXES = (*DELIMITED, ".parquet", ".json", ".jsonl")
SEED = 0

# The columns that the checks add. No real header starts with a NUL.
KEY, ROW, DIGEST = "\0key", "\0row", "\0digest"


def open_table(path: Path, key: Sequence[str], targets: Sequence[str] = ()) -> pl.LazyFrame:
    """Open every flat column as text. `key` finds the header. Given names keep their spelling."""
    name = path.name.lower()
    if not path.is_file():
        raise UnusableData(f"{path} is missing. Prepare the data again.")
    is_large = path.stat().st_size > MAX_LOADED_BYTES
    if not name.endswith((*TABLE_SUFFIXES, ".txt")) or (
        is_large and name.endswith((".json", ".zip", ".gz"))
    ):
        raise CannotCheck(f"{path.name} is of a kind or size that the checks do not read.")
    try:
        if name.endswith(".parquet"):
            table = pl.scan_parquet(path, glob=False)
        elif name.endswith(".jsonl"):
            table = pl.scan_ndjson(path)
        elif name.endswith(".json"):
            table = _read_json(path).lazy()
        elif is_large:
            separator = "\t" if name.endswith(".tsv") else ","
            table = pl.scan_csv(
                path, separator=separator, infer_schema=False, encoding="utf8-lossy", glob=False
            )
        else:
            table = _read_delimited(path, key, [*dict.fromkeys((*key, *targets))]).lazy()
        flat = [
            pl.nth(position).cast(pl.String).alias(_escape_name(column))
            for position, (column, kind) in enumerate(table.collect_schema().items())
            if not kind.is_nested() and kind != pl.Binary
        ]
    except (Unreadable, csv.Error, pl.exceptions.PolarsError) as error:
        raise UnusableData(f"{path} cannot be read as a table. {error}") from error
    return table.select(flat)


def _read_json(path: Path) -> pl.DataFrame:
    """Read a list of records, or one object that maps ids to values."""
    with path.open("rb") as file:
        if not file.read(1024).lstrip().startswith(b"{"):
            return pl.read_json(path, infer_schema_length=None)
    try:
        pairs = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Unreadable("It is not JSON.") from error
    if any(isinstance(value, dict | list) for value in pairs.values()):
        raise CannotCheck(f"{path.name} is nested, and the checks read only flat tables.")
    values = [None if value is None else str(value) for value in pairs.values()]
    return pl.DataFrame({"key": list(pairs), "value": values}, {"key": str, "value": str})


def _read_delimited(path: Path, key: Sequence[str], known: Sequence[str]) -> pl.DataFrame:
    report = Report()
    data = to_utf8(read_bytes(path, report), report)
    try:
        # Not by the targets: classes such as 0 and 1 would make a row of data look like it.
        header = find_header(data, key, report)
    except Unreadable:
        line = next(iter(data[:MIB].decode(errors="replace").strip().splitlines()), "")
        names = next(csv.reader([line], delimiter=max(SEPARATORS, key=line.count)), [])
    else:
        names = list(header.names)
        for name, position in locate_columns(header, known, Report(), {}).items():
            names[position] = name
    del data
    # A column with no name is a saved index, which says no more than the row order.
    wanted = {name.strip(): str for name in names if name.strip()}
    if not wanted:
        raise Unreadable("It has no header.")
    table = read_table(path, wanted, report)
    if report.problems:
        raise Unreadable(" ".join(report.problems))
    if table.separator == ",":
        return table.frame
    return table.frame.select(pl.all().str.replace(r"^([+-]?\d+),(\d+([eE][+-]?\d+)?)$", "$1.$2"))


def _escape_name(name: str) -> str:
    """A name that polars will not take for a pattern."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def normalise(cells: pl.Expr, *, missing: Sequence[str] = MISSING_WORDS) -> pl.Expr:
    """Give each value one spelling: `1`, `1.0` and `True` agree, and `N/A` is null."""
    text = cells.cast(pl.String).str.strip_chars()
    number = text.cast(pl.Float64, strict=False)
    normalised = (
        pl.when(text.is_in(["", *missing]))
        .then(None)
        .when(text.is_in(["True", "true", "TRUE"]))
        .then(pl.lit("1"))
        .when(text.is_in(["False", "false", "FALSE"]))
        .then(pl.lit("0"))
        # Long runs of digits are ids, which a float would merge.
        .when(number.abs() < 2**53)
        .then(number.cast(pl.String).str.strip_suffix(".0"))
        .otherwise(text)
    )
    return normalised.alias(cells.meta.output_name())


def normalise_series(values: pl.Series) -> pl.Series:
    return values.to_frame("_").select(normalise(pl.col("_"))).to_series().alias(values.name)


def as_classes(values: pl.Series) -> pl.Series:
    """Normalise the values, but keep `None` and `NA` as classes like any other."""
    return (
        values.to_frame("_")
        .select(normalise(pl.col("_"), missing=()))
        .to_series()
        .alias(values.name)
    )


def row_hash(names: Sequence[str]) -> pl.Expr:
    """A 64-bit hash of these columns' normalised cells."""
    cells = (normalise(pl.col(name)).fill_null("") for name in names)
    return pl.concat_str(cells, separator="\x1f").hash(SEED).alias(DIGEST)


def as_numbers(values: pl.Series) -> NDArray[np.float64] | None:
    """The values as floats, NaN where empty, or None unless nearly all filled ones are numbers."""
    numbers = values.cast(pl.Float64, strict=False)
    filled = values.count()
    if not filled or numbers.count() < 0.98 * filled:
        return None
    found = numbers.to_numpy()
    return np.where(np.isfinite(found), found, np.nan)


def is_prose(values: pl.Series) -> bool:
    """Whether most cells have three words or more."""
    filled = values.drop_nulls().head(1_000).cast(pl.String)
    return 2 * int(filled.str.contains(r"\S\s+\S+\s+\S").sum()) > len(filled)


def sample_rows(count: int, limit: int) -> NDArray[np.int64]:
    """The positions of all rows, or of a seeded sample of them, in order."""
    if count <= limit:
        return np.arange(count)
    return np.sort(np.random.default_rng(SEED).choice(count, limit, replace=False))


def collect(query: pl.LazyFrame) -> pl.DataFrame:
    return query.collect(engine="streaming")
