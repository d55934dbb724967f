"""Leaks in the test table's columns, in ids, in row order and in per-row files."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from benchmark.vetting.clues import MAX_LABELS, Clue, Role, weigh
from benchmark.vetting.dossier import Dossier
from benchmark.vetting.findings import CannotCheck, Outcome, UnusableData
from benchmark.vetting.labels import MAX_CLASSES, Kind, Label, is_one_hot
from benchmark.vetting.row_files import describe_test_files
from benchmark.vetting.splits import id_prefixes
from benchmark.vetting.tables import ROW, as_classes, as_numbers, plainly
from graders.report import counted

_PIECE = r"[\p{L}\p{N}]+"
_PLACES = ("first", "second", "third", "fourth")
_MAX_PERIOD = 10


def in_columns(dossier: Dossier) -> Outcome:
    names = dossier.test_columns
    if not names:
        raise CannotCheck("The test table has nothing but ids.")
    train = dossier.optional_train_rows
    clues = list(one_hot_clues(dossier, dossier.test_rows, "the test table"))
    for name in names:
        values, known = dossier.test_rows[name], train.get_column(name, default=None)
        clues += column_clues(f"`{name}`", values, known)
        if known is not None:
            clues += _looked_up(f"`{name}`", values, known, dossier.labels)
    return weigh(
        clues,
        dossier,
        scope=f"{counted(len(names), 'column')} of {dossier.scope}",
        mend="Hide the column from both parts or, if it names a group, split by it.",
    )


def column_clues(
    name: str, values: pl.Series, train: pl.Series | None = None, covers: pl.Series | None = None
) -> Iterator[Clue]:
    yield Clue(name, Role.FEATURE, values, train, is_written=True, covers=covers)
    if values.n_unique() > MAX_CLASSES and as_numbers(values) is None:
        # Times and numbered file names are told apart by where they sort.
        for part, pieces in {**_parts(values), "the sort order": plainly(values.rank())}.items():
            yield Clue(f"{part} of {name}", Role.FEATURE, pieces, covers=covers)


def one_hot_clues(
    dossier: Dossier, rows: pl.DataFrame, source: str, covers: pl.Series | None = None
) -> Iterator[Clue]:
    """One column of one-hot answers tells only one class from the rest, so read them together."""
    names = [name for name in dossier.grader.targets if name in rows]
    if names and is_one_hot(dossier.grader):
        shares = pl.concat_list(pl.col(name).cast(pl.Float64, strict=False) for name in names)
        places = rows.select(pl.when(shares.list.max() > 0.5).then(shares.list.arg_max()))
        classes = as_classes(pl.Series(names)).gather(places.to_series())
        name = f"the class marked in {source}"
        yield Clue(name, Role.FEATURE, classes, is_written=True, covers=covers)


def _looked_up(
    name: str, values: pl.Series, train: pl.Series, labels: list[Label]
) -> Iterator[Clue]:
    """The label of a training row with the same value: a patient in both parts, say."""
    if train.n_unique() <= MAX_CLASSES or not values.is_in(train.implode()).any():
        return
    first = train.is_first_distinct() & train.is_not_null()
    for label in labels[:MAX_LABELS]:
        if label.train is not None:
            old, new = train.filter(first), label.train.filter(first)
            found = values.replace_strict(old, new, default=None, return_dtype=pl.String)
            if 2 * found.count() > len(found):
                source = f"`{label.name}` of a training row with the same {name}"
                yield Clue(source, Role.FEATURE, found, about=label.name)


def in_ids(dossier: Dossier) -> Outcome:
    if dossier.key_is_content:
        raise CannotCheck("The id is the text itself, which is checked as a column.")
    clues = []
    for values in dossier.answers.keys[dossier.rows]:
        name, text = f"the id `{values.name}`", values.cast(pl.String)
        numbers = text.str.extract(r"(\d{1,18})\D*$").cast(pl.Int64, strict=False)
        views = {"the sort order": values.rank("dense"), "the last number": numbers}
        views |= _parts(text) | _periods(numbers, "the last number")
        views["the first character"] = text.str.head(1)
        views["the last character"] = text.str.tail(1)
        # Part of a compound id, such as a place or a kind of organ, is a feature as well.
        role = Role.BOOKKEEPING if len(dossier.grader.key) == 1 else Role.FEATURE
        clues += [Clue(f"{view} of {name}", role, plainly(each)) for view, each in views.items()]
    for values, known in dossier.shared_columns:
        if values.name in dossier.grader.key:
            clues += _told_by_training_ids(dossier, values, known)
    scope = f"the ids of {dossier.scope}"
    mend = "Renumber the ids or, if they name a group, split by it."
    return weigh(clues, dossier, scope=scope, mend=mend)


def _told_by_training_ids(dossier: Dossier, ids: pl.Series, train: pl.Series) -> Iterator[Clue]:
    """An id may name a group, or have been given out one batch of a class at a time."""
    name, labels = f"`{ids.name}`", dossier.labels
    if len(dossier.grader.key) > 1:
        yield from _looked_up(name, ids, train, labels)
    elif not ids.is_in(train.implode()).any():  # renumbered ids have no neighbours
        yield from _looked_up(f"start of {name}", id_prefixes(ids), id_prefixes(train), labels)
        both = pl.concat([ids, train])
        numbers = both.cast(pl.Float64, strict=False)
        order = (both if numbers.has_nulls() else numbers).arg_sort()
        places = order.arg_sort().head(len(ids))
        for label in labels[:MAX_LABELS]:
            if label.train is not None:
                known = pl.concat([label.train.clear(len(ids)), label.train]).gather(order)
                before = known.fill_null(strategy="forward").gather(places)
                after = known.fill_null(strategy="backward").gather(places)
                # Between two batches, the neighbours differ and tell nothing.
                covers = before.eq_missing(after) if label.kind is Kind.CLASS else None
                if covers is None or 2 * covers.sum() > len(covers):
                    source = f"`{label.name}` of the training rows next in {name}"
                    yield Clue(source, Role.FEATURE, before, covers=covers, about=label.name)


def in_row_order(dossier: Dossier) -> Outcome:
    subject, orders = dossier.subject, {}
    for path in filter(None, (subject.test, subject.sample_submission)):
        # The order of the answers is private. Other checks report a table that is broken.
        with suppress(CannotCheck, UnusableData):
            table = dossier.test if path == subject.test else dossier.open(path)
            if dossier.has_key(table):
                orders[path] = dossier.by_id(table.select(dossier.grader.key))[ROW]
    clues = [
        Clue(f"{view} in {path}", Role.BOOKKEEPING, plainly(values))
        for path, rows in orders.items()
        for view, values in {"the row number": rows, **_periods(rows, "the row number")}.items()
    ]
    if not dossier.labels or not clues:
        raise CannotCheck("No public table lists the test rows by id.")
    scope = f"the order of {dossier.scope} in {' and '.join(orders)}"
    return weigh(clues, dossier, scope=scope, mend="Shuffle the test rows.")


def in_row_files(dossier: Dossier) -> Outcome:
    files = describe_test_files(dossier)
    covers = files["count"].is_not_null()
    paths = {
        "the folder of a row's file": files["folder"],
        "the extension of a row's file": files["extension"],
        "the name of a row's file": files["name"],
        **{f"{part} of a row's file name": each for part, each in _parts(files["name"]).items()},
    }
    clues = [Clue(name, Role.BOOKKEEPING, plainly(each)) for name, each in paths.items()]
    clues += [
        Clue("the number of a row's files", Role.FEATURE, plainly(files["count"]), is_written=True),
        Clue("the size of a row's files", Role.FEATURE, plainly(files["size"]), covers=covers),
    ]
    if files["text"].count():
        clues += column_clues("the text of a row's smallest file", plainly(files["text"]))
    scope = (
        f"the paths and sizes of {counted(int(files['count'].sum()), 'file')} for {dossier.scope}"
    )
    mend = "Keep test files in one folder and one format, named by id alone, with no label files."
    return weigh(clues, dossier, scope=scope, mend=mend)


def _parts(text: pl.Series) -> dict[str, pl.Series]:
    pieces = text.str.extract_all(_PIECE)
    parts = {
        "the length": text.str.len_chars(),
        **{
            f"the {place} piece": pieces.list.get(position, null_on_oob=True)
            for position, place in enumerate(_PLACES)
            if (pieces.list.len() > position + 1).any()
        },
        "the last piece": pieces.list.last(),
        "the wording, digits aside,": text.str.replace_all(r"\d+", ""),
    }
    return {name: plainly(values) for name, values in parts.items()}


def _periods(numbers: pl.Series, name: str) -> dict[str, pl.Series]:
    """Classes dealt out in turn. A shorter period shows in its multiples."""
    periods = range(_MAX_PERIOD // 2 + 1, _MAX_PERIOD + 1)
    return {f"{name} modulo {period}": numbers % period for period in periods}
