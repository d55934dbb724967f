"""Preparing a large download, beside hashing it, unpacking it and then copying it.

python -m tests.perf.preparing [images] [taxi]
"""

import csv
import hashlib
import json
import os
import shutil
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

from tests.perf.processes import measure
from tests.perf.report import report

APTOS, TAXI = "aptos2019-blindness-detection", "new-york-city-taxi-fare-prediction"
IMAGES, IMAGE_BYTES, TAXI_ROWS = 100_000, 50_000, 55_423_856
MIB, GIB = 1024**2, 1024**3


def write_images(path, image_bytes):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        rows = "".join(f"i{n:07},{n % 5}\n" for n in range(IMAGES))
        archive.writestr("train.csv", f"id_code,diagnosis\n{rows}")
        for n in range(IMAGES):
            archive.writestr(f"train_images/i{n:07}.png", os.urandom(image_bytes))


def write_taxi(path):
    import numpy as np

    random = np.random.default_rng(0)
    block = "".join(
        f"2012-04-21 04:30:42.@{n:05},{fare:.2f},2012-04-21 04:30:42 UTC,"
        f"{a - 74:.6f},{b + 40:.6f},{c - 74:.6f},{d + 40:.6f},{n % 6}\n"
        for n, (fare, a, b, c, d) in enumerate(random.random((8_192, 5)) * [50, 1, 1, 1, 1])
    )
    header = "key,fare_amount,pickup_datetime,pickup_longitude,pickup_latitude,"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("GCP-Coupons-Instructions.rtf", "{}")
        with archive.open("train.csv", "w", force_zip64=True) as file:
            file.write(f"{header}dropoff_longitude,dropoff_latitude,passenger_count\n".encode())
            for number in range(-(-TAXI_ROWS // 8_192)):
                file.write(block.replace("@", f"{number:04}").encode())


def md5_of(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def baseline(_, archive, out, md5):
    """The least that unpacking and then copying can cost: it loads no pandas."""
    assert md5_of(archive) == md5
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(out / "raw")
    for folder in ("train", "test"):
        (out / folder).mkdir()
    with (out / "raw/train.csv").open() as file:
        for number, row in enumerate(csv.DictReader(file)):
            name, side = f"{row['id_code']}.png", "train" if number % 10 else "test"
            shutil.copyfile(f"{out}/raw/train_images/{name}", f"{out}/{side}/{name}")


def ours(competition, archive, out, md5):
    from benchmark.preparing.mlebench.checksums import checksums
    from benchmark.preparing.mlebench.preparation import Preparation

    expected = checksums()[competition]
    expected.download, expected.tables = md5, {}
    Preparation(competition, out, raw=archive.parent).run(lambda *_: None)


def run(method, competition, archive, md5):
    """The process's measurement, the most disk that it added, and what it left."""
    # Nothing is deleted until the end, since that would keep the disk busy during the next run.
    out, peak, ended = Path(tempfile.mkdtemp(dir=archive.parent.parent)), 0, threading.Event()
    os.sync()
    before = shutil.disk_usage(out).used

    def watch():
        nonlocal peak
        while not ended.wait(0.1):
            peak = max(peak, shutil.disk_usage(out).used - before)

    threading.Thread(target=watch, daemon=True).start()
    arguments = map(str, [method, competition, archive, out, md5])
    measured = measure([sys.executable, "-m", __spec__.name, "--child", *arguments])
    ended.set()
    left = shutil.disk_usage(out).used - before
    return measured, max(peak, left), left


def images(archive):
    write_images(archive, 100)
    small, _, _ = run("ours", APTOS, archive, md5_of(archive))
    write_images(archive, IMAGE_BYTES)
    md5, size = md5_of(archive), archive.stat().st_size
    theirs, their_peak, _ = run("baseline", APTOS, archive, md5)
    mine, peak, result = run("ours", APTOS, archive, md5)
    ratio = theirs.wall / mine.wall
    share, growth = (size + peak) / (size + result), (mine.peak_bytes - small.peak_bytes) / MIB
    return [
        (f"{IMAGES:,} images: baseline, ours", f"{theirs.wall:.1f}, {mine.wall:.1f} s"),
        ("… in CPU time", f"{theirs.cpu:.1f}, {mine.cpu:.1f} s"),
        ("… speed-up", f"{ratio:.2f}×", "≥ 2×", ratio >= 2),
        ("… peak disk over download and result", f"{share:.3f}", "≤ 1.1", share <= 1.1),
        ("… the baseline's", f"{(size + their_peak) / (size + result):.3f}"),
        ("… peak memory", f"{mine.peak_bytes / MIB:.0f} MiB"),
        ("… more than with 100-byte images", f"{growth:.0f} MiB", "< 64 MiB", growth < 64),
    ]


def taxi(archive):
    write_taxi(archive)
    mine, peak, result = run("ours", TAXI, archive, md5_of(archive))
    memory = mine.peak_bytes / GIB
    return [
        (f"Taxi, {TAXI_ROWS:,} rows", f"{mine.wall:.0f} s"),
        ("… peak memory, mapped file included", f"{memory:.1f} GiB", "≤ 16 GiB", memory <= 16),
        ("… peak disk, and the result", f"{peak / GIB:.1f}, {result / GIB:.1f} GiB"),
    ]


CASES = {"images": images, "taxi": taxi}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        method, competition, archive, out, md5 = sys.argv[2:]
        {"baseline": baseline, "ours": ours}[method](competition, Path(archive), Path(out), md5)
        print(json.dumps({}))
    else:
        with tempfile.TemporaryDirectory() as folder:
            (archive := Path(folder, "raw/download.zip")).parent.mkdir()
            sys.exit(
                report([row for case in sys.argv[1:] or CASES for row in CASES[case](archive)])
            )
