"""The identity of corrected data, for which upstream has no checksums."""

import hashlib
import os
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import py7zr

from benchmark.preparing.corrected import CorrectionRecord, list_files, listing_digest
from benchmark.upstream.prepared import file_md5
from graders.progress import Progress

BATCH = 200
GZIP_MAGIC = b"\x1f\x8b"


def record_correction(
    competition_id: str, folder: Path, *, verified: bool, on_progress: Progress
) -> None:
    names, digest = list_files(folder), hashlib.sha256()
    batches = [names[at : at + BATCH] for at in range(0, len(names), BATCH)]
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for number, lines in enumerate(pool.map(partial(_describe, folder), batches)):
            digest.update(lines)
            on_progress("Hashing files", number * BATCH, len(names))
    finally:
        pool.shutdown(cancel_futures=True)
    tables = [name for name in names if name.count("/") == 1 and name.endswith((".csv", ".json"))]
    md5s = {name: file_md5(folder / name) for name in tables}
    record = CorrectionRecord(
        competition_id, verified, digest.hexdigest(), listing_digest(folder), md5s
    )
    record.write(folder)


def _describe(folder: Path, names: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{_fingerprint(folder / name)}  {name}\n" for name in names))


def _fingerprint(path: Path) -> str:
    """An archive counts by its members, since its own bytes vary with the library and the hour."""
    if path.suffix == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return str([(each.filename, each.file_size, each.CRC) for each in archive.infolist()])
    if path.suffix == ".7z" and py7zr.is_7zfile(path):
        with py7zr.SevenZipFile(path) as packed:
            return str([(each.filename, each.uncompressed, each.crc32) for each in packed.list()])
    with path.open("rb") as file:
        if path.suffix == ".gz" and file.peek().startswith(GZIP_MAGIC):
            file.seek(-8, os.SEEK_END)
            return file.read().hex()  # the CRC and the size of what it holds
        return hashlib.file_digest(file, "sha256").hexdigest()
