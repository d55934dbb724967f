"""Leaks in the sample submission and in any other public table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from benchmark.vetting.clues import Clue, Role, weigh
from benchmark.vetting.dossier import Dossier
from benchmark.vetting.findings import CannotCheck, Outcome, UnusableData, Verdict
from benchmark.vetting.leaks import column_clues, one_hot_clues
from benchmark.vetting.tables import (
    DIGEST,
    KEY,
    ROW,
    TABLE_SUFFIXES,
    collect,
    digest,
    plain,
    plainly,
)
from graders.report import counted, some_of

MAX_TABLES = 50
_MAX_LINKS = 3
_ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".7z", ".xlsx", ".xls")
_OTHER_DATA = (
    *(".pkl", ".pickle", ".npy", ".npz", ".pt", ".h5", ".hdf5", ".mat", ".feather", ".arrow"),
    *(".sqlite", ".db", ".xml", ".yaml", ".arff", ".rds"),
)


def in_side_tables(dossier: Dossier) -> Outcome:
    sample = dossier.subject.sample_submission
    paths = dossier.public_files["path"].to_list()
    tables = [path for path in paths if path.lower().endswith(TABLE_SUFFIXES)]
    tables += _few(paths, ".txt")
    # Tables near the top come first: deep ones are most often one row's own data.
    tables.sort(key=lambda path: path.count("/"))
    clues: list[Clue] = []
    read, unread = [], tables[MAX_TABLES:]
    for path in (sample, *tables[:MAX_TABLES]):
        try:
            found = list(_clues(dossier, path))
        except (CannotCheck, UnusableData, pl.exceptions.PolarsError):
            unread.append(path)
        else:
            clues += found
            read.append(path)
    if not read:
        raise CannotCheck("Neither the sample submission nor any other table can be read.")
    outcome = weigh(
        clues,
        dossier,
        scope=f"{some_of(read, len(read))}, matched with {dossier.scope}",
        mend="Take the test rows out of that file or, in the sample, predict a constant.",
    )
    unread += [
        path
        for path in paths
        if path.lower().endswith(_ARCHIVES) and not path.lower().endswith(TABLE_SUFFIXES)
    ]
    unread += [path for suffix in _OTHER_DATA for path in _few(paths, suffix)]
    if not unread:
        return outcome
    note = f"{counted(len(unread), 'file')} went unread: {some_of(unread, len(unread))}."
    verdict = Verdict.WARNING if outcome.verdict is Verdict.PASSED else outcome.verdict
    return replace(outcome, verdict=verdict, summary=f"{outcome.summary} {note} Look by hand.")


def _few(paths: list[str], suffix: str) -> list[str]:
    """The files of this kind in folders that have few. Many are the rows' own data."""
    found = [path for path in paths if path.lower().endswith(suffix)]
    tops = [path.split("/")[1] if path.count("/") > 1 else "" for path in found]
    counts = Counter(tops)
    return [path for path, top in zip(found, tops, strict=True) if counts[top] <= MAX_TABLES]


def _clues(dossier: Dossier, path: str) -> Iterator[Clue]:
    table = dossier.open(path)
    is_sample = path == dossier.subject.sample_submission
    for how, rows in _matches(dossier, table, by_id_only=is_sample):
        listed = rows[ROW].is_not_null()
        if not listed.any():
            continue
        covers = None if listed.all() else listed
        if covers is not None:
            marks = plainly(rows[ROW].is_not_null().cast(pl.Int8).replace(0, None))
            yield Clue(f"a row's entry in {path}{how}", Role.FEATURE, marks, is_written=True)
        for values in rows.drop(ROW):
            name = f"`{values.name}` in {path}{how}"
            if is_sample and values.name in dossier.grader.targets:
                yield Clue(name, Role.BOOKKEEPING, values, is_written=True, covers=covers)
            elif values.name not in dossier.grader.key:
                yield from column_clues(name, values, covers=covers)
        yield from one_hot_clues(dossier, rows, f"{path}{how}", covers)


def _matches(
    dossier: Dossier, table: pl.LazyFrame, *, by_id_only: bool
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each way in which an agent could pair the table's rows with test rows."""
    names = table.collect_schema().names()
    if dossier.has_key(table):
        yield "", dossier.by_id(table)
    elif len(dossier.grader.key) == 1:
        ids = plainly(dossier.ids.gather(dossier.rows))
        for name in _id_columns(table, ids):
            yield f", by `{name}`", _paired(table, _as_id(name, ids), ids)
    if by_id_only:
        return
    with suppress(CannotCheck, UnusableData):
        test = dossier.test_rows
        shared = [name for name in dossier.test_columns if name in names]
        if shared:
            ours = test.select(digest(shared)).to_series()
            # Rows that repeat training rows have their own check, and would match a copy of train.
            if set(shared) <= set(dossier.optional_train_rows.columns):
                seen = dossier.train.select(digest(shared))
                twins = collect(seen.filter(pl.col(DIGEST).is_in(ours.implode())))[DIGEST]
                ours = ours.set(ours.is_in(twins.implode()), None)
            yield ", by shared columns", _paired(table, digest(shared), ours).drop(shared)
        if not dossier.has_key(table) and collect(table.select(pl.len())).item() == len(
            dossier.ids
        ):
            yield ", by row number", _paired(table, pl.col(ROW), test[ROW])


def _id_columns(table: pl.LazyFrame, ids: pl.Series) -> list[str]:
    """Columns under another name that hold many of the test ids."""
    names = table.collect_schema().names()
    held = (_as_id(name, ids) for name in names)
    counts = collect(
        table.select(each.filter(each.is_in(ids.implode())).n_unique() for each in held)
    )
    ranked = sorted(names, key=lambda name: -counts[name][0])
    return [name for name in ranked[:_MAX_LINKS] if counts[name][0] >= min(20, len(ids))]


def _as_id(name: str, ids: pl.Series) -> pl.Expr:
    """A cell that is no test id may be the path of a file named after one."""
    cell = plain(pl.col(name))
    stem = plain(pl.col(name).str.extract(r"([^/\\]+)\.[A-Za-z]\w*$"))
    return pl.when(cell.is_in(ids.implode())).then(cell).otherwise(stem)


def _paired(table: pl.LazyFrame, theirs: pl.Expr, ours: pl.Series) -> pl.DataFrame:
    """For each of our values, the table's first row with the same."""
    keyed = table.with_row_index(ROW).with_columns(theirs.alias(KEY))
    found = collect(keyed.filter(pl.col(KEY).is_in(ours.implode())))
    first = found.sort(ROW).unique(KEY, keep="first")
    rows = ours.to_frame(KEY).join(first, on=KEY, how="left", maintain_order="left")
    return rows.select(ROW, *(plain(pl.col(name)) for name in table.collect_schema()))
