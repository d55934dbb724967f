"""Corrected data, made from a fixture that stands in for Kaggle's download."""

import hashlib
import shutil
from pathlib import Path
from unittest.mock import patch

from benchmark.preparing.mlebench import pipeline
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.upstream.prepared import corrected_dir, prepared_dir

PIZZA = "random-acts-of-pizza"  # its corrected answers are the published ones
FIXTURES = Path(__file__).parent / "benchmark/preparing/mlebench"


def make_data(data_dir, competition=PIZZA, *, corrected=True, verify=True):
    (raw := data_dir / competition / "raw").mkdir(parents=True, exist_ok=True)
    download = Path(shutil.copy(FIXTURES / competition / "raw.zip", raw))
    folder = (corrected_dir if corrected else prepared_dir)(data_dir, competition)
    md5 = hashlib.md5(download.read_bytes()).hexdigest()
    with patch.object(checksums()[competition], "download", md5):
        pipeline.prepare(competition, raw, folder, corrected=corrected, verify=verify)
    return folder
