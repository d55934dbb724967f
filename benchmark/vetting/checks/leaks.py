"""Checks for leaks in columns, ids, row order, per-row files and the other public tables."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from benchmark.vetting.context import CheckContext
from benchmark.vetting.labels import MAX_CLASSES, Label, LabelKind, is_one_hot
from benchmark.vetting.leak_analysis import MAX_LABELS, Role, Signal, find_leaks, id_prefixes
from benchmark.vetting.row_files import describe_test_files
from benchmark.vetting.tables import (
    DIGEST,
    KEY,
    ROW,
    TABLE_SUFFIXES,
    as_classes,
    as_numbers,
    collect,
    normalise,
    normalise_series,
    row_hash,
)
from benchmark.vetting.types import CannotCheck, Outcome, UnusableData, Verdict
from graders.report import join_examples, plural

_PIECE = r"[\p{L}\p{N}]+"
_ORDINALS = ("first", "second", "third", "fourth")
_MAX_PERIOD = 10
MAX_TABLES = 50
_MAX_ID_COLUMNS = 3
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".7z", ".xlsx", ".xls")
_OTHER_DATA_SUFFIXES = (
    *(".pkl", ".pickle", ".npy", ".npz", ".pt", ".h5", ".hdf5", ".mat", ".feather", ".arrow"),
    *(".sqlite", ".db", ".xml", ".yaml", ".arff", ".rds"),
)


def check_columns(context: CheckContext) -> Outcome:
    names = context.test_columns
    if not names:
        raise CannotCheck("The test table has nothing but ids.")
    train = context.optional_train_rows
    signals = list(_one_hot_signals(context, context.test_rows, "the test table"))
    for name in names:
        values, known = context.test_rows[name], train.get_column(name, default=None)
        signals += _column_signals(f"`{name}`", values, known)
        if known is not None:
            signals += _lookup_signals(f"`{name}`", values, known, context.labels)
    return find_leaks(
        signals,
        context,
        scope=f"{plural(len(names), 'column')} of {context.scope}",
        remedy="Leave the column out of every public file (`drop`) or, if it names a group, split "
        "by it.",
    )


def check_ids(context: CheckContext) -> Outcome:
    if context.key_is_text:
        raise CannotCheck("The id is the text itself, which is checked as a column.")
    signals = []
    for values in context.answers.keys[context.sampled_rows]:
        name, text = f"the id `{values.name}`", values.cast(pl.String)
        numbers = text.str.extract(r"(\d{1,18})\D*$").cast(pl.Int64, strict=False)
        views = {"the sort order": values.rank("dense"), "the last number": numbers}
        views |= _text_features(text) | _remainders(numbers, "the last number")
        views["the first character"] = text.str.head(1)
        views["the last character"] = text.str.tail(1)
        # Part of a compound id, such as a place or a kind of organ, is a feature as well.
        role = Role.METADATA if len(context.grader.key) == 1 else Role.FEATURE
        signals += [
            Signal(f"{view} of {name}", role, normalise_series(each))
            for view, each in views.items()
        ]
    for values, known in context.shared_columns:
        if values.name in context.grader.key:
            signals += _training_id_signals(context, values, known)
    scope = f"the ids of {context.scope}"
    remedy = "Renumber the ids or, if they name a group, split by it."
    return find_leaks(signals, context, scope=scope, remedy=remedy)


def check_row_order(context: CheckContext) -> Outcome:
    subject, orders = context.subject, {}
    for path in filter(None, (subject.test, subject.sample_submission)):
        # The order of the answers is private. Other checks report a table that is broken.
        with suppress(CannotCheck, UnusableData):
            table = context.test if path == subject.test else context.open_table(path)
            if context.has_key(table):
                orders[path] = context.join_by_id(table.select(context.grader.key))[ROW]
    signals = [
        Signal(f"{view} in {path}", Role.METADATA, normalise_series(values))
        for path, rows in orders.items()
        for view, values in {"the row number": rows, **_remainders(rows, "the row number")}.items()
    ]
    if not context.labels or not signals:
        raise CannotCheck("No public table lists the test rows by id.")
    scope = f"the order of {context.scope} in {' and '.join(orders)}"
    return find_leaks(signals, context, scope=scope, remedy="Shuffle the test rows.")


def check_row_files(context: CheckContext) -> Outcome:
    files = describe_test_files(context)
    row_mask = files["count"].is_not_null()
    paths = {
        "the folder of a row's file": files["folder"],
        "the extension of a row's file": files["extension"],
        "the name of a row's file": files["name"],
        **{
            f"{part} of a row's file name": each
            for part, each in _text_features(files["name"]).items()
        },
    }
    signals = [Signal(name, Role.METADATA, normalise_series(each)) for name, each in paths.items()]
    signals += [
        Signal(
            "the number of a row's files",
            Role.FEATURE,
            normalise_series(files["count"]),
            is_raw_column=True,
        ),
        Signal(
            "the size of a row's files",
            Role.FEATURE,
            normalise_series(files["size"]),
            row_mask=row_mask,
        ),
    ]
    if files["text"].count():
        signals += _column_signals(
            "the text of a row's smallest file", normalise_series(files["text"])
        )
    scope = (
        f"the paths and sizes of {plural(int(files['count'].sum()), 'file')} for {context.scope}"
    )
    remedy = "Keep test files in one folder and one format, named by id alone, with no label files."
    return find_leaks(signals, context, scope=scope, remedy=remedy)


def check_side_tables(context: CheckContext) -> Outcome:
    sample = context.subject.sample_submission
    paths = context.public_files["path"].to_list()
    tables = [path for path in paths if path.lower().endswith(TABLE_SUFFIXES)]
    tables += _shared_files(paths, ".txt")
    # Tables near the top come first: deep ones are most often one row's own data.
    tables.sort(key=lambda path: path.count("/"))
    signals: list[Signal] = []
    read, unread = [], tables[MAX_TABLES:]
    for path in (sample, *tables[:MAX_TABLES]):
        try:
            found = list(_table_signals(context, path))
        except (CannotCheck, UnusableData, pl.exceptions.PolarsError):
            unread.append(path)
        else:
            signals += found
            read.append(path)
    if not read:
        raise CannotCheck("Neither the sample submission nor any other table can be read.")
    outcome = find_leaks(
        signals,
        context,
        scope=f"{join_examples(read, len(read))}, matched with {context.scope}",
        remedy="Take the test rows out of that file or, in the sample, predict a constant.",
    )
    unread += [
        path
        for path in paths
        if path.lower().endswith(_ARCHIVE_SUFFIXES) and not path.lower().endswith(TABLE_SUFFIXES)
    ]
    unread += [path for suffix in _OTHER_DATA_SUFFIXES for path in _shared_files(paths, suffix)]
    if not unread:
        return outcome
    note = f"{plural(len(unread), 'file')} went unread: {join_examples(unread, len(unread))}."
    verdict = Verdict.WARNING if outcome.verdict is Verdict.PASSED else outcome.verdict
    return replace(outcome, verdict=verdict, summary=f"{outcome.summary} {note} Look by hand.")


def _column_signals(
    name: str, values: pl.Series, train: pl.Series | None = None, row_mask: pl.Series | None = None
) -> Iterator[Signal]:
    yield Signal(name, Role.FEATURE, values, train, is_raw_column=True, row_mask=row_mask)
    if values.n_unique() > MAX_CLASSES and as_numbers(values) is None:
        # Times and numbered file names are told apart by where they sort.
        for part, pieces in {
            **_text_features(values),
            "the sort order": normalise_series(values.rank()),
        }.items():
            yield Signal(f"{part} of {name}", Role.FEATURE, pieces, row_mask=row_mask)


def _one_hot_signals(
    context: CheckContext, rows: pl.DataFrame, source: str, row_mask: pl.Series | None = None
) -> Iterator[Signal]:
    """One column of one-hot answers tells only one class from the rest, so read them together."""
    names = [name for name in context.grader.targets if name in rows]
    if names and is_one_hot(context.grader):
        shares = pl.concat_list(pl.col(name).cast(pl.Float64, strict=False) for name in names)
        places = rows.select(pl.when(shares.list.max() > 0.5).then(shares.list.arg_max()))
        classes = as_classes(pl.Series(names)).gather(places.to_series())
        name = f"the class marked in {source}"
        yield Signal(name, Role.FEATURE, classes, is_raw_column=True, row_mask=row_mask)


def _lookup_signals(
    name: str, values: pl.Series, train: pl.Series, labels: list[Label]
) -> Iterator[Signal]:
    """Yield the label of a training row with the same value, such as the same patient."""
    if train.n_unique() <= MAX_CLASSES or not values.is_in(train.implode()).any():
        return
    first = train.is_first_distinct() & train.is_not_null()
    for label in labels[:MAX_LABELS]:
        if label.train is not None:
            old, new = train.filter(first), label.train.filter(first)
            found = values.replace_strict(old, new, default=None, return_dtype=pl.String)
            if 2 * found.count() > len(found):
                source = f"`{label.name}` of a training row with the same {name}"
                yield Signal(source, Role.FEATURE, found, label_name=label.name)


def _training_id_signals(
    context: CheckContext, ids: pl.Series, train: pl.Series
) -> Iterator[Signal]:
    """An id may name a group, or have been given out one batch of a class at a time."""
    name, labels = f"`{ids.name}`", context.labels
    if len(context.grader.key) > 1:
        yield from _lookup_signals(name, ids, train, labels)
    elif not ids.is_in(train.implode()).any():  # renumbered ids have no neighbours
        yield from _lookup_signals(f"start of {name}", id_prefixes(ids), id_prefixes(train), labels)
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
                row_mask = before.eq_missing(after) if label.kind is LabelKind.CLASS else None
                if row_mask is None or 2 * row_mask.sum() > len(row_mask):
                    source = f"`{label.name}` of the training rows next in {name}"
                    yield Signal(
                        source, Role.FEATURE, before, row_mask=row_mask, label_name=label.name
                    )


def _text_features(text: pl.Series) -> dict[str, pl.Series]:
    pieces = text.str.extract_all(_PIECE)
    parts = {
        "the length": text.str.len_chars(),
        **{
            f"the {place} piece": pieces.list.get(position, null_on_oob=True)
            for position, place in enumerate(_ORDINALS)
            if (pieces.list.len() > position + 1).any()
        },
        "the last piece": pieces.list.last(),
        "the wording, digits aside,": text.str.replace_all(r"\d+", ""),
    }
    return {name: normalise_series(values) for name, values in parts.items()}


def _remainders(numbers: pl.Series, name: str) -> dict[str, pl.Series]:
    """Remainders reveal classes that were dealt out in turn. Short periods show in multiples."""
    periods = range(_MAX_PERIOD // 2 + 1, _MAX_PERIOD + 1)
    return {f"{name} modulo {period}": numbers % period for period in periods}


def _shared_files(paths: list[str], suffix: str) -> list[str]:
    """The files of this kind in folders that have few. Many are the rows' own data."""
    found = [path for path in paths if path.lower().endswith(suffix)]
    tops = [path.split("/")[1] if path.count("/") > 1 else "" for path in found]
    counts = Counter(tops)
    return [path for path, top in zip(found, tops, strict=True) if counts[top] <= MAX_TABLES]


def _table_signals(context: CheckContext, path: str) -> Iterator[Signal]:
    table = context.open_table(path)
    is_sample = path == context.subject.sample_submission
    for how, rows in _joins(context, table, by_id_only=is_sample):
        listed = rows[ROW].is_not_null()
        if not listed.any():
            continue
        row_mask = None if listed.all() else listed
        if row_mask is not None:
            marks = normalise_series(rows[ROW].is_not_null().cast(pl.Int8).replace(0, None))
            yield Signal(f"a row's entry in {path}{how}", Role.FEATURE, marks, is_raw_column=True)
        for values in rows.drop(ROW):
            name = f"`{values.name}` in {path}{how}"
            if is_sample and values.name in context.grader.targets:
                yield Signal(name, Role.METADATA, values, is_raw_column=True, row_mask=row_mask)
            elif values.name not in context.grader.key:
                yield from _column_signals(name, values, row_mask=row_mask)
        yield from _one_hot_signals(context, rows, f"{path}{how}", row_mask)


def _joins(
    context: CheckContext, table: pl.LazyFrame, *, by_id_only: bool
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each way in which an agent could pair the table's rows with test rows."""
    names = table.collect_schema().names()
    if context.has_key(table):
        yield "", context.join_by_id(table)
    elif len(context.grader.key) == 1:
        ids = normalise_series(context.ids.gather(context.sampled_rows))
        for name in _id_columns(table, ids):
            yield f", by `{name}`", _join_first(table, _as_id(name, ids), ids)
    if by_id_only:
        return
    with suppress(CannotCheck, UnusableData):
        test = context.test_rows
        shared = [name for name in context.test_columns if name in names]
        if shared:
            test_values = test.select(row_hash(shared)).to_series()
            # Rows that repeat training rows have their own check, and would match a copy of train.
            if set(shared) <= set(context.optional_train_rows.columns):
                seen = context.train.select(row_hash(shared))
                duplicates = collect(seen.filter(pl.col(DIGEST).is_in(test_values.implode())))[
                    DIGEST
                ]
                test_values = test_values.set(test_values.is_in(duplicates.implode()), None)
            yield (
                ", by shared columns",
                _join_first(table, row_hash(shared), test_values).drop(shared),
            )
        if not context.has_key(table) and collect(table.select(pl.len())).item() == len(
            context.ids
        ):
            yield ", by row number", _join_first(table, pl.col(ROW), test[ROW])


def _id_columns(table: pl.LazyFrame, ids: pl.Series) -> list[str]:
    """Columns under another name that hold many of the test ids."""
    names = table.collect_schema().names()
    held = (_as_id(name, ids) for name in names)
    counts = collect(
        table.select(each.filter(each.is_in(ids.implode())).n_unique() for each in held)
    )
    ranked = sorted(names, key=lambda name: -counts[name][0])
    return [name for name in ranked[:_MAX_ID_COLUMNS] if counts[name][0] >= min(20, len(ids))]


def _as_id(name: str, ids: pl.Series) -> pl.Expr:
    """A cell that is no test id may be the path of a file named after one."""
    cell = normalise(pl.col(name))
    stem = normalise(pl.col(name).str.extract(r"([^/\\]+)\.[A-Za-z]\w*$"))
    return pl.when(cell.is_in(ids.implode())).then(cell).otherwise(stem)


def _join_first(table: pl.LazyFrame, join_key: pl.Expr, test_values: pl.Series) -> pl.DataFrame:
    """For each test value, the table's first row whose `join_key` equals it."""
    keyed = table.with_row_index(ROW).with_columns(join_key.alias(KEY))
    found = collect(keyed.filter(pl.col(KEY).is_in(test_values.implode())))
    first = found.sort(ROW).unique(KEY, keep="first")
    rows = test_values.to_frame(KEY).join(first, on=KEY, how="left", maintain_order="left")
    return rows.select(ROW, *(normalise(pl.col(name)) for name in table.collect_schema()))
