"""The files that agents are given."""

import os
from pathlib import Path

import polars as pl

from benchmark.vetting.findings import CannotCheck

MAX_FILES = 3_000_000


def list_public_files(prepared: Path) -> pl.DataFrame:
    """Sorted paths relative to `prepared`, with sizes. Links are not followed."""
    paths, sizes, folders = [], [], ["public"]
    while folders:
        folder = folders.pop()
        with os.scandir(prepared / folder) as entries:
            for entry in entries:
                if not entry.name.isprintable():
                    continue  # no table can name it, and polars holds only UTF-8
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}/{entry.name}")
                elif entry.is_file(follow_symlinks=False):
                    paths.append(f"{folder}/{entry.name}")
                    sizes.append(entry.stat().st_size)
                if len(paths) > MAX_FILES:
                    raise CannotCheck(f"There are more than {MAX_FILES:,} public files.")
    schema = pl.Schema({"path": pl.String, "size": pl.Int64})
    return pl.DataFrame({"path": paths, "size": sizes}, schema).sort("path")
