import csv
import io
import json
from pathlib import Path

VECTORS = Path(__file__).with_name("vectors")


def expectations(competition_id):
    return json.loads((VECTORS / competition_id / "expected.json").read_text(encoding="utf-8"))


def answers_of(competition_id):
    return VECTORS / competition_id / expectations(competition_id)["answers"]


def read_rows(path):
    csv.field_size_limit(2**30)
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline="")))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path
