import csv

import pytest

from benchmark.preparing import PreparationError, parse_recipe, prepare


class Bench:
    """A raw folder, and the place where it is prepared."""

    def __init__(self, root):
        self.root, self.raw, self.out = root, root / "raw", root / "data" / "prepared"
        self.raw.mkdir()

    def put(self, name, content):
        path = self.raw / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def table(self, rows=100, name="train.csv", **columns):
        """Sorted by the label `y`. Each column is a function of the row's number."""
        columns = {"id": str, "x": lambda n: f"x{n}", "y": lambda n: 2 * n // rows} | columns
        lines = [",".join(str(cell(n)) for cell in columns.values()) for n in range(rows)]
        return self.put(name, "\n".join([",".join(columns), *lines, ""]))

    def prepare(self, more="", *, start="table: train.csv\nid: id\ntargets: [y]\n", **options):
        return prepare(parse_recipe(start + more), self.raw, self.out, **options)

    def refusal(self, more="", **options):
        before = sorted(self.root.rglob("*"))
        with pytest.raises(PreparationError) as caught:
            self.prepare(more, **options)
        assert sorted(self.root.rglob("*")) == before
        return str(caught.value)

    def rows(self, name):
        with (self.out / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def column(self, name, column):
        return [row[column] for row in self.rows(name)]


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
