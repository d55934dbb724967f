"""Testing what an agent can see against the labels, and deciding whether it is a leak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats

from benchmark.vetting.association import SIGNIFICANCE, count_label_copies, measure_association
from benchmark.vetting.context import CheckContext
from benchmark.vetting.labels import Label, LabelKind
from benchmark.vetting.tables import as_numbers, sample_rows
from benchmark.vetting.types import CannotCheck, Outcome, Verdict
from graders.report import plural, quoted

MAX_LABELS = 10
MAX_CELLS = 20_000_000  # signals × labels × rows; past it, fewer rows are tested
_MIN_ROWS = 2_000
_FEW_ROWS = 20  # in fewer, even a copy of a yes-or-no label could be chance
_MIN_LOWER_BOUND = 0.9
_MIN_PURITY = 0.98
_DOMINANT_CLASS_SHARE = 0.8
_MANY_ZEROS_SHARE = 0.1  # an amount, such as a claim's, that is first of all a yes or a no
_ONE_LABEL_SHARE = 0.9  # of the training rows, in groups that have one label
_SEVERITY_ORDER = {Verdict.FAILED: 0, Verdict.WARNING: 1, Verdict.PASSED: 2}


class Role(Enum):
    FEATURE = auto()  # is meant to predict the label, though not to settle it
    METADATA = auto()  # should say nothing about it


@dataclass(frozen=True)
class Signal:
    """One value for each test row that an agent can see, such as a column or part of an id."""

    name: str
    role: Role
    test: pl.Series  # normalised, row for row with the labels
    train: pl.Series | None = None
    is_raw_column: bool = False  # a column as it stands, whose gaps and copies mean something
    row_mask: pl.Series | None = None  # the rows that its source lists, if not all
    label_name: str | None = None  # the one label to test it against, if not all


@dataclass(frozen=True)
class Assessment:
    signal: str
    verdict: Verdict
    description: str
    weight: float
    p_value: float


def find_leaks(
    signals: Sequence[Signal], context: CheckContext, *, scope: str, remedy: str
) -> Outcome:
    """Test each signal against each label. `scope` and `remedy` go into the summary."""
    labels = [each for label in context.labels for each in (label, *label.tag_labels())]
    varied = [label for label in labels if label.test.n_unique() > 1]
    if not varied:
        raise CannotCheck("All test rows have the same answer.")
    if len(varied) > MAX_LABELS:
        scope += f", for {MAX_LABELS} of {len(varied):,} targets"
        named = {signal.test.name for signal in signals}
        varied.sort(key=lambda label: label.name not in named)
    varied, rows = varied[:MAX_LABELS], len(varied[0].test)
    pairs = sum(signal.label_name in (None, label.name) for signal in signals for label in varied)
    kept = sample_rows(rows, max(_MIN_ROWS, MAX_CELLS // max(pairs, 1)))
    if len(kept) < rows:
        scope += f", thinned to {len(kept):,} rows"
        signals = [_take_rows(signal, kept) for signal in signals]
        varied = [replace(label, test=label.test.gather(kept)) for label in varied]
    groups = {label.name: _find_groups(context, label, kept) for label in varied}
    times = _find_times(context)
    times = None if times is None else times[kept]
    assessments = [
        _assess(signal, label, SIGNIFICANCE / pairs, groups[label.name], times)
        for signal in signals
        for label in varied
        if signal.label_name in (None, label.name)
    ]
    assessments.sort(key=_by_severity)
    if not assessments or assessments[0].verdict is Verdict.PASSED:
        if all(label.kind is LabelKind.TEXT for label in varied):
            raise CannotCheck(
                f"No copy of the answers is in {scope}. They seldom repeat, so no subtler leak "
                "can be measured."
            )
        if rows < _FEW_ROWS:
            raise CannotCheck(f"{plural(rows, 'test row')} cannot tell a leak from chance.")
        summary = f"No leak was found in {scope}."
        return Outcome(Verdict.PASSED, summary, *_evidence_table(assessments[:5]))
    worst = assessments[0]
    suspects = [each for each in assessments if each.verdict is not Verdict.PASSED]
    others = {each.signal for each in suspects} - {worst.signal}
    more = f" The table lists {len(others):,} more." if others else ""
    unless = f"Unless that is by design, {remedy[0].lower()}{remedy[1:]}"
    advice = remedy if worst.verdict is Verdict.FAILED else unless
    summary = f"{worst.signal[0].upper()}{worst.signal[1:]} {worst.description}.{more} {advice}"
    return Outcome(worst.verdict, summary, *_evidence_table(suspects))


def id_prefixes(ids: pl.Series) -> pl.Series:
    """Each id without its last piece: `P017` for `P017_3`."""
    return ids.str.extract(r"^(.+)[_./ -]")


def _find_groups(
    context: CheckContext, label: Label, rows: NDArray[np.int64]
) -> NDArray[np.int64] | None:
    """The index of each group's first row, if the split was by groups that have one label."""
    if label.train is None:
        return None
    candidates = list(context.shared_columns)
    candidates += [
        (id_prefixes(test), id_prefixes(train))
        for test, train in candidates
        if test.name in context.grader.key
    ]
    found = [test for test, train in candidates if _is_grouping(test, train, label.train)]
    if not found:
        return None
    return np.flatnonzero(min(found, key=pl.Series.n_unique).gather(rows).is_first_distinct())


def _find_times(context: CheckContext) -> NDArray[np.float64] | None:
    """The test rows' ranks in time, if they continue the training rows' series."""
    for test, train in context.shared_columns:
        if test.has_nulls() or 2 * test.n_unique() < len(test) or not train.count():
            continue
        both = pl.concat([test, train.drop_nulls()])
        if not both.str.contains(r"^\d{4}[-/]\d\d").all():
            if test.name in context.grader.key or as_numbers(both) is None:
                continue  # test ids often just come after the training ids
            both = both.cast(pl.Float64, strict=False)
        places = both.rank().to_numpy().astype(np.float64)
        if places[: len(test)].min() > places[len(test) :].max():
            return places[: len(test)]
    return None


def _rises_with(values: pl.Series, times: NDArray[np.float64]) -> bool:
    numbers = as_numbers(values)
    return numbers is not None and bool((np.diff(numbers[np.lexsort((numbers, times))]) >= 0).all())


def _is_grouping(test: pl.Series, train: pl.Series, known: pl.Series) -> bool:
    if test.has_nulls() or 2 * test.n_unique() > len(test) or train.n_unique() <= test.n_unique():
        return False
    if test.is_in(train.implode()).any():
        return False
    rows = pl.DataFrame({"group": train, "label": known})
    has_one_label = (pl.col("label").n_unique() == 1) & (pl.len() > 1)
    share = rows.select(has_one_label.over("group").mean()).item()
    return bool(share >= _ONE_LABEL_SHARE)


# The explained shares at which a signal warns and fails.
_THRESHOLDS = {
    (Role.FEATURE, LabelKind.CLASS): (0.85, 0.95),
    (Role.FEATURE, LabelKind.NUMBER): (0.95, 0.99),
    (Role.METADATA, LabelKind.CLASS): (0.05, 0.5),
    # Rows that trace a curve or a trip follow their order closely, and honestly.
    (Role.METADATA, LabelKind.NUMBER): (0.05, 0.95),
}


def _take_rows(signal: Signal, rows: NDArray[np.int64]) -> Signal:
    row_mask = None if signal.row_mask is None else signal.row_mask.gather(rows)
    return replace(signal, test=signal.test.gather(rows), row_mask=row_mask)


def _by_severity(assessment: Assessment) -> tuple[int, float]:
    return _SEVERITY_ORDER[assessment.verdict], -assessment.weight


def _evidence_table(assessments: Sequence[Assessment]) -> tuple[Sequence[str], list[Sequence[str]]]:
    return ("What", "Finding", "p at most", "Verdict"), [
        (each.signal, each.description, f"{max(each.p_value, 1e-99):.1g}", each.verdict)
        for each in assessments
    ]


def _assess(
    signal: Signal,
    label: Label,
    alpha: float,
    groups: NDArray[np.int64] | None,
    times: NDArray[np.float64] | None,
) -> Assessment:
    """The most severe assessment. A failure that a split by group or time explains only warns."""
    assessment = min(_assessments(signal, label, alpha), key=_by_severity)
    if (
        assessment.verdict is not Verdict.FAILED
        or count_label_copies(signal.test, label)[1] < alpha
    ):
        return assessment
    if times is not None and label.kind is LabelKind.NUMBER and _rises_with(signal.test, times):
        caveat = "that may be a trend in time"
    elif groups is not None and not _fails_by_groups(signal, label, alpha, groups):
        caveat = f"the test rows are only {plural(len(groups), 'group')}"
    else:
        return assessment
    return replace(
        assessment, verdict=Verdict.WARNING, description=f"{assessment.description}, but {caveat}"
    )


def _fails_by_groups(signal: Signal, label: Label, alpha: float, groups: NDArray[np.int64]) -> bool:
    """Test again with one row a group, since whatever identifies a group gives its label."""
    per_group = _assessments(
        _take_rows(signal, groups), replace(label, test=label.test.gather(groups)), alpha
    )
    return _train_agrees(signal, label) or any(each.verdict is Verdict.FAILED for each in per_group)


def _assessments(signal: Signal, label: Label, alpha: float) -> Iterator[Assessment]:
    if signal.is_raw_column:
        same, p_value = count_label_copies(signal.test, label)
        if p_value < alpha:
            description = f"holds `{label.name}` itself in {same:,} rows"
            yield Assessment(signal.name, Verdict.FAILED, description, 2, p_value)
        if label.kind is LabelKind.CLASS:
            yield from _assess_missingness(signal, label, alpha)
        elif label.kind is LabelKind.NUMBER and label.test.eq("0").sum() > _MANY_ZEROS_SHARE * len(
            label.test
        ):
            is_zero = label.to_binary(f"{label.name} is 0", lambda values: values == "0")
            yield from _assess_missingness(signal, is_zero, alpha)
    if signal.row_mask is not None:
        rows = np.flatnonzero(signal.row_mask)
        signal, label = _take_rows(signal, rows), label.take(rows)
    yield _assess_association(signal, label, alpha)


def _assess_association(signal: Signal, label: Label, alpha: float) -> Assessment:
    association, verdict = measure_association(signal.test, label), Verdict.PASSED
    description = f"explains {association.explained:.1%} of `{label.name}`"
    if label.kind is not LabelKind.TEXT and association.p_value < alpha:
        warns, fails = _THRESHOLDS[signal.role, label.kind]
        if association.explained >= fails and _is_conclusive(
            signal, label, association.lower_bound
        ):
            verdict = Verdict.FAILED
        elif association.explained >= warns:
            verdict = Verdict.WARNING
    elif association.explained >= 0.005:
        description += ", which may be chance"
    return Assessment(signal.name, verdict, description, association.explained, association.p_value)


def _is_conclusive(signal: Signal, label: Label, lower_bound: float) -> bool:
    """An honest feature can be flawless on a few rows, so ask for many, or for train to agree."""
    return (
        signal.role is Role.METADATA
        or lower_bound >= _MIN_LOWER_BOUND
        or _train_agrees(signal, label)
    )


def _train_agrees(signal: Signal, label: Label) -> bool:
    if signal.train is None or label.train is None or label.kind is LabelKind.TEXT:
        return False
    fails = _THRESHOLDS[signal.role, label.kind][1]
    both = Label(label.name, label.kind, pl.concat([label.test, label.train]))
    pooled = measure_association(pl.concat([signal.test, signal.train]), both)
    return pooled.explained >= fails and pooled.lower_bound >= _MIN_LOWER_BOUND


def _assess_missingness(signal: Signal, label: Label, alpha: float) -> Iterator[Assessment]:
    """Find a signal that is filled in, or left empty, for only one class, even on few rows."""
    blank, worst_verdict = None, Verdict.FAILED
    if not signal.test.has_nulls():
        counts = signal.test.alias("value").value_counts().sort("count", "value")
        blank, count = counts.row(-1)
        if 2 * count < len(signal.test) or count == len(signal.test):
            return
        # Among names, the usual value is a placeholder. A zero or a category may be honest.
        if as_numbers(signal.test) is not None or 2 * counts.height <= len(signal.test) - count + 4:
            worst_verdict = Verdict.WARNING
    for is_filled in (True, False):
        subset = signal.test.ne_missing(blank) == is_filled
        inside = label.test.filter(subset).drop_nulls()
        if inside.is_empty():
            continue
        value = inside.mode().sort()[0]
        hits, share = int((inside == value).sum()), (label.test == value).sum() / label.test.count()
        if not _is_pure(hits, len(inside), share):
            continue
        known, usual = None, share
        if signal.train is not None and label.train is not None:
            known = label.train.filter(signal.train.ne_missing(blank) == is_filled) == value
            usual = max(share, (label.train == value).sum() / max(label.train.count(), 1))
        p_value = min(1.0, _purity_p_value(hits, len(inside), usual, known) * len(label.classes))
        if p_value < alpha / 2:
            state = {
                True: "filled in" if blank is None else f"other than {quoted(blank)}",
                False: "empty" if blank is None else quoted(blank),
            }[is_filled]
            description = (
                f"is {state} in {len(inside):,} rows, and {hits:,} of them have `{label.name}` = "
                f"{quoted(value)}, against {share:.0%} of all rows"
            )
            # That a row is of the class which nearly all rows have is no great secret.
            verdict = worst_verdict if usual <= _DOMINANT_CLASS_SHARE else Verdict.WARNING
            yield Assessment(signal.name, verdict, description, 2 - share, p_value)


def _is_pure(hits: int, rows: int, share: float) -> bool:
    """Whether there are next to no exceptions, and far fewer than the class's share implies."""
    return 1 - hits / rows <= (1 - _MIN_PURITY) * min(1, 2 * (1 - share))


def _purity_p_value(hits: int, rows: int, share: float, in_train: pl.Series | None) -> float:
    """The training rows add to the evidence if they agree, and otherwise raise the bar."""
    if in_train is not None and (known := in_train.count()):
        agreeing = int(in_train.sum())
        if _is_pure(agreeing, known, share):
            hits, rows = hits + agreeing, rows + known
        else:
            share = max(share, stats.beta.isf(0.05, agreeing + 1, known - agreeing))
    return float(stats.binom.sf(hits - 1, rows, share))
