"""Reading a Parquet table as CSV, so that one reader checks every table."""

from pathlib import Path

from graders.errors import Unreadable
from graders.lazy import pl
from graders.reading.formats import Format, detect_format
from graders.report import column_names

PANDAS_INDEX = "__index_level_0__"


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return detect_format(file.read(8)) is Format.PARQUET


def parquet_as_csv(path: Path, *, rows: int | None = None) -> bytes:
    try:
        frame = pl.read_parquet(path, n_rows=rows, glob=False, hive_partitioning=False)
        frame = frame.drop(PANDAS_INDEX, strict=False)
        if unfit := [c.name for c in frame if c.dtype.is_nested() or c.dtype == pl.Binary]:
            raise Unreadable(
                f"A CSV cannot hold the lists, records or bytes in {column_names(unfit)}. "
                "Turn them into text or files, or remove them."
            )
        return frame.write_csv().encode()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise Unreadable(f"The Parquet file cannot be read: {cause}") from None
