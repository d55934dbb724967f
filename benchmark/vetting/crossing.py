"""Checks that nothing of the test set is in the training set. Every id and row is compared."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl
from scipy import stats

from benchmark.vetting.association import SIGNIFICANCE, measure
from benchmark.vetting.dossier import Dossier
from benchmark.vetting.findings import MAX_ROWS, CannotCheck, Outcome, Verdict
from benchmark.vetting.row_files import repeated_files
from benchmark.vetting.tables import DIGEST, KEY, ROW, collect, digest
from graders.report import counted

_SPLIT_AGAIN = "Split again so that each id is in one part only."


def ids_stay_apart(dossier: Dossier) -> Outcome:
    if not dossier.has_key(dossier.train):
        raise CannotCheck("The training table lacks the answers' id columns.")
    ours, theirs = dossier.ids.unique(), collect(dossier.train.select(dossier.key()))[KEY].unique()
    shared = ours.filter(ours.is_in(theirs.implode())).sort()
    if shared.is_empty():
        summary = f"None of the {len(ours):,} test ids is among the {len(theirs):,} training ids."
        return Outcome(Verdict.PASSED, summary)
    crossing = f"{len(shared):,} of the {len(ours):,} test ids are also training ids"
    if dossier.key_is_content:
        verdict = Verdict.WARNING
        summary = f"{crossing}. The id is the text itself, so these count as repeated rows."
    elif proof := _same_rows(dossier, len(theirs)) or _same_labels(dossier):
        verdict, summary = Verdict.FAILED, f"{crossing}, and {proof}. {_SPLIT_AGAIN}"
    elif (start := _counts_from(ours)) is not None and start == _counts_from(theirs):
        verdict = Verdict.PASSED
        summary = (
            f"{crossing} only because each part is numbered from {start}. Rows with the same id "
            "agree no more than by chance, so this is no leak."
        )
    else:
        verdict, summary = Verdict.FAILED, f"{crossing}. {_SPLIT_AGAIN}"
    return Outcome(verdict, summary, ("Id in both parts",), zip(shared.head(MAX_ROWS)))


def _counts_from(ids: pl.Series) -> int | None:
    """The first number, if the distinct ids are a counter with no gaps, as in 1 or `img_001`."""
    numbers = ids.str.extract(r"(\d+)").cast(pl.Int64, strict=False).sort()
    if numbers.has_nulls() or (numbers.diff() != 1).any():
        return None
    return int(numbers[0])


def _same_rows(dossier: Dossier, train_ids: int) -> str | None:
    if dossier.subject.test is None or not dossier.features or not dossier.has_key(dossier.test):
        return None
    train, test = (
        collect(table.select(dossier.key(), digest(dossier.features))).unique()
        for table in (dossier.train, dossier.test)
    )
    same = test.join(train, on=[KEY, DIGEST], how="semi").height
    twins = test.join(train, on=KEY, how="semi").join(train.group_by(DIGEST).len(), on=DIGEST)
    by_chance = twins["len"].cast(pl.Int64).sum() / train_ids
    if same and stats.poisson.sf(same - 1, by_chance) < SIGNIFICANCE:
        return f"{same:,} of them have the same features in both parts"
    return None


def _same_labels(dossier: Dossier) -> str | None:
    with suppress(CannotCheck):
        labels = [label for label in dossier.labels if label.train_columns]
        names = [name for label in labels for name in label.train_columns]
        kept = dict.fromkeys((*dossier.grader.key, *names))
        rows = dossier.by_id(dossier.train.select(*kept))
        shared = rows[ROW].is_not_null().arg_true().cast(pl.Int64).to_numpy()
        for label in labels:
            for name in label.train_columns:
                strength = measure(rows[name].gather(shared), label.of_rows(shared))
                if strength.chance * len(names) < SIGNIFICANCE:
                    return f"their `{name}` in the training table tells the answer"
    return None


def rows_stay_apart(dossier: Dossier) -> Outcome:
    repeats: list[Sequence[object]] = []
    compared, found = [], []
    has_tables = dossier.subject.train is not None and dossier.subject.test is not None
    if has_tables and dossier.features:
        count, total, repeats = _repeated_rows(dossier)
        compared.append(
            f"{counted(len(dossier.features), 'feature column')} of {total:,} test rows"
        )
        if count:
            found.append(f"{count:,} of the {total:,} test rows repeat a training row's features")
    files, copies = repeated_files(dossier)
    if files:
        compared.append(f"the bytes of {counted(files, 'test file')}")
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


def _repeated_rows(dossier: Dossier) -> tuple[int, int, list[Sequence[object]]]:
    def digests(table: pl.LazyFrame) -> pl.LazyFrame:
        name = pl.format("row {}", pl.col(ROW))
        if dossier.has_key(table):
            name = pl.format("{}, id {}", name, dossier.key().fill_null(""))
        return table.with_row_index(ROW, 2).select(ROW, name.alias(KEY), digest(dossier.features))

    test = collect(digests(dossier.test))
    twins = collect(digests(dossier.train).join(test.lazy(), on=DIGEST, how="semi"))
    first = twins.sort(ROW).unique(DIGEST, keep="first")
    pairs = test.join(first, on=DIGEST, maintain_order="left")
    return pairs.height, test.height, list(pairs.select(KEY, f"{KEY}_right").head(MAX_ROWS).rows())
