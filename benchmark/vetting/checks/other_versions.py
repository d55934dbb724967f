"""A check across versions, since two splits of the same data give each other's answers away."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.vetting.types import CannotCheck, Finding, Outcome, UnusableData, Verdict

if TYPE_CHECKING:
    import polars as pl

CHECK = "other-versions"
TITLE = "No version's test rows are another's training rows"
FAILING_SHARE = 0.05


@dataclass(frozen=True)
class Split:
    name: str
    train: Path | None
    test: Path | None
    is_open: bool = True  # a retired version's answers need no more guarding


def compare_with_versions(ours: Split, others: Sequence[Split], key: Sequence[str]) -> Finding:
    pairs = [(ours, other) for other in others]
    pairs += [(other, ours) for other in others if other.is_open]
    shares, unread = [], []
    for tested, trained in pairs:
        try:
            shares.append((*_count_exposed_rows(tested, trained, key), tested.name, trained.name))
        except (CannotCheck, UnusableData) as reason:
            unread.append(str(reason))
    return _summarise(shares, unread).as_finding(CHECK, TITLE)


def _summarise(shares: list[tuple[int, int, str, str]], unread: list[str]) -> Outcome:
    columns = ("Test rows of", "Among the training rows of", "Rows", "Of")
    rows = [(tested, trained, count, total) for count, total, tested, trained in shares]
    count, total, tested, trained = max(
        shares, key=lambda each: each[0] / max(each[1], 1), default=(0, 0, "", "")
    )
    if count:
        summary = (
            f"{count:,} of the {total:,} test rows of {tested} are training rows of {trained}, "
            "with their labels. Keep the earlier split's method, fraction and seed."
        )
        verdict = Verdict.FAILED if count / total >= FAILING_SHARE else Verdict.WARNING
        return Outcome(verdict, summary, columns, rows)
    if unread:
        return Outcome(Verdict.UNCHECKED, unread[0], columns, rows)
    return Outcome(Verdict.PASSED, "No test row has moved into training data.", columns, rows)


def _count_exposed_rows(tested: Split, trained: Split, key: Sequence[str]) -> tuple[int, int]:
    """Count the test rows that only the other split has trained on, and all test rows.

    Rows are matched by their features, since ids may be renumbered, or else by id and features.
    """
    import polars as pl

    from benchmark.vetting.tables import open_table

    if not (tested.test and tested.train and trained.train):
        raise CannotCheck(f"{tested.name} or {trained.name} has no train and test tables here.")
    tables = [open_table(path, key) for path in (tested.test, tested.train, trained.train)]
    shared = sorted(set.intersection(*(set(table.collect_schema()) for table in tables)))
    features = [name for name in shared if name not in key]
    if not shared:
        raise CannotCheck(f"{tested.name} and {trained.name} have no column in common.")
    found = []
    for names in filter(None, (features, shared)):
        test, own, other = (_row_hashes(table, names) for table in tables)
        repeats = test.is_in(own.implode())
        if not repeats.all():
            found.append(test.is_in(other.implode()) & ~repeats)
    if not found:
        raise CannotCheck(f"Neither ids nor features tell the rows of {tested.name} apart.")
    exposed = pl.select(pl.any_horizontal(found)).to_series()
    return int(exposed.sum()), len(exposed)


def _row_hashes(table: "pl.LazyFrame", names: Sequence[str]) -> "pl.Series":
    from benchmark.vetting.tables import collect, row_hash

    return collect(table.select(row_hash(names))).to_series()
