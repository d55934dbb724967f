"""A competition's files, each read once for all the checks."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmark.vetting.labels import Label, find_labels
from benchmark.vetting.tables import (
    KEY,
    ROW,
    collect,
    is_prose,
    normalise,
    normalise_series,
    open_table,
    sample_rows,
)
from benchmark.vetting.types import CannotCheck, Subject, UnusableData
from graders import Evaluation, Grader, GradingFault, evaluate
from graders.answers import Answers, load_answers, order_answers, resolve_targets
from graders.reading.trusted import read_trusted_table
from graders.report import Report

MAX_PUBLIC_FILES = 3_000_000
MAX_TEST_ROWS = 20_000
MAX_TRAIN_ROWS = 50_000
MAX_TRAIN_CELLS = 5_000_000


class CheckContext:
    """What each check is given. `labels` and `test_rows` hold the same sample, in one order."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self._loaded: tuple[Grader, Answers] | None = None

    def load_answers(self) -> tuple[Grader, Answers]:
        """Load the answers or raise `GradingFault`, which one check reports for all the others."""
        if self._loaded is None:
            path = self.subject.prepared / self.subject.answers
            grader = resolve_targets(self.subject.grader, path)
            answers = load_answers(grader, path)
            order_answers(grader, answers, path)
            self._loaded = grader, answers
        return self._loaded

    @cached_property
    def _grader_and_answers(self) -> tuple[Grader, Answers]:
        try:
            return self.load_answers()
        except GradingFault:
            raise CannotCheck("The answers cannot be read; their own check says why.") from None

    @property
    def grader(self) -> Grader:
        return self._grader_and_answers[0]

    @property
    def answers(self) -> Answers:
        return self._grader_and_answers[1]

    @cached_property
    def raw_answers(self) -> pl.DataFrame:
        """The answers' columns that stand for targets, as the file spells them."""
        names = list(self.grader.answer_kinds)[: len(self.grader.targets)]
        if self.grader.answer_reader:
            truth = self.answers.truth.select(*names)
            return pl.DataFrame([values for values in truth if not values.dtype.is_nested()])
        path = self.subject.prepared / self.subject.answers
        wanted = dict.fromkeys((*self.grader.key, *self.grader.answer_kinds), str)
        return read_trusted_table(path, wanted, Report()).frame.select(*names)

    @cached_property
    def sample_evaluation(self) -> Evaluation:
        subject = self.subject
        paths = (subject.prepared / subject.sample_submission, subject.prepared / subject.answers)
        return evaluate(subject.grader, *paths)

    @property
    def sample_score(self) -> float | None:
        with suppress(GradingFault):
            return self.sample_evaluation.score
        return None

    def medal_table(self, name: str, score: float) -> tuple[list[str], list[tuple[str, float]]]:
        """A table of this score among the medal lines, best first."""
        lines = self.subject.thresholds
        rows = [(name, score), ("Gold", lines.gold), ("Silver", lines.silver)]
        rows += [("Bronze", lines.bronze), ("Median", lines.median)]
        return ["What", "Score"], sorted(
            rows, key=lambda r: r[1], reverse=not lines.lower_is_better
        )

    def open_table(self, relative: str) -> pl.LazyFrame:
        targets = (*self.grader.targets, *self.grader.answer_kinds)
        return open_table(self.subject.prepared / relative, self.grader.key, targets)

    @cached_property
    def train(self) -> pl.LazyFrame:
        if self.subject.train is None:
            raise CannotCheck("The competition has no training table.")
        return self.open_table(self.subject.train)

    @cached_property
    def test(self) -> pl.LazyFrame:
        if self.subject.test is None:
            raise CannotCheck("The competition has no test table.")
        return self.open_table(self.subject.test)

    @cached_property
    def public_files(self) -> pl.DataFrame:
        """The `path` and `size` of each public file but the three named tables."""
        subject = self.subject
        named = [Path(path).as_posix() for path in (subject.train, subject.test) if path]
        named.append(Path(subject.sample_submission).as_posix())
        return _list_public_files(subject.prepared).filter(~pl.col("path").is_in(named))

    def has_key(self, table: pl.LazyFrame) -> bool:
        return set(self.grader.key) <= set(table.collect_schema())

    def key_expr(self) -> pl.Expr:
        """A row's id as one text, equal wherever the grader would take it as equal."""
        parts = (
            normalise(pl.col(name)) if name in self.grader.numeric_key else pl.col(name)
            for name in self.grader.key
        )
        return pl.concat_str(parts, separator=" / ").alias(KEY)

    @cached_property
    def ids(self) -> pl.Series:
        """The id of every row of the answers."""
        return self.answers.keys.select(self.key_expr()).to_series()

    @cached_property
    def key_is_text(self) -> bool:
        """Whether the id is the very text to be classified, as in detecting-insults."""
        return any(map(is_prose, self.answers.keys))

    @cached_property
    def sampled_rows(self) -> NDArray[np.int64]:
        return sample_rows(len(self.ids), MAX_TEST_ROWS)

    @property
    def scope(self) -> str:
        total = len(self.ids)
        sampled = (
            f"a sample of {len(self.sampled_rows):,} of " if len(self.sampled_rows) < total else ""
        )
        return f"{sampled}the {total:,} test rows"

    def join_by_id(self, table: pl.LazyFrame) -> pl.DataFrame:
        """The table's row numbers and normalised cells for the sampled rows, or null."""
        occurrence = pl.int_range(pl.len()).over(KEY).alias("\0turn")
        wanted = self.ids.to_frame().with_columns(occurrence)[self.sampled_rows]
        numbered = table.with_row_index(ROW).with_columns(self.key_expr())
        found = collect(numbered.join(wanted.lazy(), on=KEY, how="semi")).sort(ROW)
        on = wanted.columns
        matched = wanted.join(
            found.with_columns(occurrence), on=on, how="left", maintain_order="left"
        )
        return matched.select(ROW, *(normalise(pl.col(name)) for name in table.collect_schema()))

    @cached_property
    def test_rows(self) -> pl.DataFrame:
        if not self.has_key(self.test):
            raise CannotCheck(
                "The test table lacks the answers' id columns, so its rows cannot be matched."
            )
        rows = self.join_by_id(self.test)
        if not rows[ROW].count():
            raise UnusableData("No id of the answers is in the test table. Prepare the data again.")
        return rows

    @cached_property
    def _raw_train_rows(self) -> pl.DataFrame:
        names = self.train.collect_schema().names()
        limit = min(MAX_TRAIN_ROWS, MAX_TRAIN_CELLS // max(len(names), 1))
        rows = pl.Series(sample_rows(collect(self.train.select(pl.len())).item(), limit))
        wanted = pl.col(ROW).is_in(rows.cast(pl.UInt32).implode())
        return collect(self.train.with_row_index(ROW).filter(wanted)).drop(ROW)

    @cached_property
    def train_rows(self) -> pl.DataFrame:
        """A sample of the training rows, normalised."""
        sample = self._raw_train_rows
        return sample.select(normalise(pl.col(name)) for name in sample.columns)

    @cached_property
    def optional_train_rows(self) -> pl.DataFrame:
        """The same sample, or no rows if the table is unusable, which other checks report."""
        with suppress(CannotCheck, UnusableData):
            return self.train_rows
        return pl.DataFrame()

    @cached_property
    def test_columns(self) -> list[str]:
        """The test table's columns, without the id unless that is the text to classify."""
        names = self.test.collect_schema().names()
        return [name for name in names if self.key_is_text or name not in self.grader.key]

    @cached_property
    def features(self) -> list[str]:
        """The columns that both parts have, without the labels."""
        labels = {*self.grader.targets, *self.grader.answer_kinds}
        labels -= set(list(self.grader.answer_kinds)[len(self.grader.targets) :])
        in_train = self.train.collect_schema()
        return [name for name in self.test_columns if name in in_train and name not in labels]

    @cached_property
    def labels(self) -> list[Label]:
        if not self.raw_answers.width:
            raise CannotCheck("The answers are not one value a row, so nothing compares with them.")
        answers = self.raw_answers[self.sampled_rows]
        in_test = set(self.grader.key)
        with suppress(CannotCheck, UnusableData):
            in_test.update(self.test_columns)
        train = self._raw_train_rows if self.optional_train_rows.width else pl.DataFrame()
        train_only = [name for name in train.columns if name not in in_test]
        return find_labels(self.grader, answers, train, train_only)

    @cached_property
    def shared_columns(self) -> list[tuple[pl.Series, pl.Series]]:
        """The test and training cells of each id column and feature that both parts have."""
        train = self.optional_train_rows
        columns = [normalise_series(values) for values in self.answers.keys[self.sampled_rows]]
        with suppress(CannotCheck, UnusableData):
            columns += self.test_rows.select(self.test_columns).get_columns()
        return [(values, train[values.name]) for values in columns if values.name in train]


def _list_public_files(prepared: Path) -> pl.DataFrame:
    """List the files that agents are given, sorted, with sizes. Links are not followed."""
    paths, sizes, folders = [], [], ["public"]
    while folders:
        folder = folders.pop()
        with os.scandir(prepared / folder) as entries:
            for entry in entries:
                if not entry.name.isprintable():
                    continue  # no table can name it, and polars holds only UTF-8
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}/{entry.name}")
                elif entry.is_file(follow_symlinks=False):
                    paths.append(f"{folder}/{entry.name}")
                    sizes.append(entry.stat().st_size)
                if len(paths) > MAX_PUBLIC_FILES:
                    raise CannotCheck(f"There are more than {MAX_PUBLIC_FILES:,} public files.")
    schema = pl.Schema({"path": pl.String, "size": pl.Int64})
    return pl.DataFrame({"path": paths, "size": sizes}, schema).sort("path")
