"""Checks that nothing of the test set is in the training set. Every id and row is compared."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl
from scipy import stats

from benchmark.vetting.association import SIGNIFICANCE, measure_association
from benchmark.vetting.context import CheckContext
from benchmark.vetting.row_files import find_duplicate_files
from benchmark.vetting.tables import DIGEST, KEY, ROW, collect, row_hash
from benchmark.vetting.types import MAX_ROWS, CannotCheck, Outcome, Verdict
from graders.report import plural

_SPLIT_AGAIN = "Split again so that each id is in one part only."


def check_id_overlap(context: CheckContext) -> Outcome:
    if not context.has_key(context.train):
        raise CannotCheck("The training table lacks the answers' id columns.")
    test_ids, train_ids = (
        context.ids.unique(),
        collect(context.train.select(context.key_expr()))[KEY].unique(),
    )
    shared = test_ids.filter(test_ids.is_in(train_ids.implode())).sort()
    if shared.is_empty():
        summary = (
            f"None of the {len(test_ids):,} test ids is among the {len(train_ids):,} training ids."
        )
        return Outcome(Verdict.PASSED, summary)
    overlap = f"{len(shared):,} of the {len(test_ids):,} test ids are also training ids"
    if context.key_is_text:
        verdict = Verdict.WARNING
        summary = f"{overlap}. The id is the text itself, so these count as repeated rows."
    elif proof := _describe_same_rows(context, len(train_ids)) or _describe_same_labels(context):
        verdict, summary = Verdict.FAILED, f"{overlap}, and {proof}. {_SPLIT_AGAIN}"
    elif (start := _counter_start(test_ids)) is not None and start == _counter_start(train_ids):
        verdict = Verdict.PASSED
        summary = (
            f"{overlap} only because each part is numbered from {start}. Rows with the same id "
            "agree no more than by chance, so this is no leak."
        )
    else:
        verdict, summary = Verdict.FAILED, f"{overlap}. {_SPLIT_AGAIN}"
    return Outcome(verdict, summary, ("Id in both parts",), zip(shared.head(MAX_ROWS)))


def _counter_start(ids: pl.Series) -> int | None:
    """The first number, if the distinct ids are a counter with no gaps, as in 1 or `img_001`."""
    numbers = ids.str.extract(r"(\d+)").cast(pl.Int64, strict=False).sort()
    if numbers.has_nulls() or (numbers.diff() != 1).any():
        return None
    return int(numbers[0])


def _describe_same_rows(context: CheckContext, train_id_count: int) -> str | None:
    if context.subject.test is None or not context.features or not context.has_key(context.test):
        return None
    train, test = (
        collect(table.select(context.key_expr(), row_hash(context.features))).unique()
        for table in (context.train, context.test)
    )
    same = test.join(train, on=[KEY, DIGEST], how="semi").height
    matches = test.join(train, on=KEY, how="semi").join(train.group_by(DIGEST).len(), on=DIGEST)
    by_chance = matches["len"].cast(pl.Int64).sum() / train_id_count
    if same and stats.poisson.sf(same - 1, by_chance) < SIGNIFICANCE:
        return f"{same:,} of them have the same features in both parts"
    return None


def _describe_same_labels(context: CheckContext) -> str | None:
    with suppress(CannotCheck):
        labels = [label for label in context.labels if label.train_columns]
        names = [name for label in labels for name in label.train_columns]
        kept = dict.fromkeys((*context.grader.key, *names))
        rows = context.join_by_id(context.train.select(*kept))
        shared = rows[ROW].is_not_null().arg_true().cast(pl.Int64).to_numpy()
        for label in labels:
            for name in label.train_columns:
                association = measure_association(rows[name].gather(shared), label.take(shared))
                if association.p_value * len(names) < SIGNIFICANCE:
                    return f"their `{name}` in the training table tells the answer"
    return None


def check_row_overlap(context: CheckContext) -> Outcome:
    repeats: list[Sequence[object]] = []
    compared, found = [], []
    has_tables = context.subject.train is not None and context.subject.test is not None
    if has_tables and context.features:
        count, total, repeats = _find_duplicate_rows(context)
        compared.append(f"{plural(len(context.features), 'feature column')} of {total:,} test rows")
        if count:
            found.append(f"{count:,} of the {total:,} test rows repeat a training row's features")
    files, copies = find_duplicate_files(context)
    if files:
        compared.append(f"the bytes of {plural(files, 'test file')}")
    if copies:
        found.append(f"{len(copies):,} of {files:,} test files repeat a training row's file")
    if not compared:
        raise CannotCheck("The two parts have no feature columns or per-row files to compare.")
    if not found:
        return Outcome(Verdict.PASSED, f"Nothing repeats, going by {' and '.join(compared)}.")
    summary = (
        f"{', and '.join(found)}. A model can look these up. If they are the same cases, drop the "
        "repeats or split by group."
    )
    rows = [*repeats[: MAX_ROWS // 2 if copies else MAX_ROWS], *copies]
    return Outcome(Verdict.WARNING, summary, ("In test", "In train"), rows)


def _find_duplicate_rows(context: CheckContext) -> tuple[int, int, list[Sequence[object]]]:
    def digests(table: pl.LazyFrame) -> pl.LazyFrame:
        name = pl.format("row {}", pl.col(ROW))
        if context.has_key(table):
            name = pl.format("{}, id {}", name, context.key_expr().fill_null(""))
        return table.with_row_index(ROW, 2).select(ROW, name.alias(KEY), row_hash(context.features))

    test = collect(digests(context.test))
    matches = collect(digests(context.train).join(test.lazy(), on=DIGEST, how="semi"))
    first = matches.sort(ROW).unique(DIGEST, keep="first")
    pairs = test.join(first, on=DIGEST, maintain_order="left")
    return pairs.height, test.height, list(pairs.select(KEY, f"{KEY}_right").head(MAX_ROWS).rows())
